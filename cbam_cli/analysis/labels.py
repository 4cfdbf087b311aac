"""Names a table's rows from their settings, so that no difference between two rows goes unshown."""

from collections import Counter
from collections.abc import Collection, Sequence

from cbam_cli.plugins.sections import PAPER
from cbam_cli.runs.identity import DATA_REVISIONS, fingerprint, revisions_for
from cbam_cli.runs.records import Spec
from cbam_cli.runs.variants import Variant
from cbam_cli.text.words import setting_text


def labels(variants: Sequence[Variant], outdated: Collection[Variant]) -> list[tuple[str, str]]:
    """Each row's label, and for a named row the settings that its label does not show."""
    differing = _differing([each.spec for each in variants])
    namesakes: dict[str, list[Spec]] = {}
    for variant in variants:
        if variant.name:
            namesakes.setdefault(variant.name, []).append(variant.spec)
    apart = {name: _differing(specs) for name, specs in namesakes.items()}

    groupings = {variant.spec.source.splits.get("units") for variant in variants}
    found = []
    for variant in variants:
        spec, name = variant.spec, variant.name
        label = " ".join([spec.block_label, *_terms(spec, differing - _implied(spec))])
        details = ""
        if name:
            details = "" if label.lower() == name.lower() else label
            label = " ".join([name, *_terms(spec, apart[name])])
        if len(groupings) > 1 and spec.config.data.columns.get("group", "").lower() == "none":
            label += " (ungrouped)"
        if variant in outdated:
            label += " (outdated)"
        if variant.origin:
            label += f" (in {variant.origin})"
        found.append((label, details))
    # Equal settings are still different runs after a plug-in is edited.
    counts = Counter(label for label, _ in found)
    return [
        (f"{label} ({variant.spec.id})" if counts[label] > 1 else label, details)
        for (label, details), variant in zip(found, variants, strict=True)
    ]


def missed_revisions(variants: Sequence[Variant]) -> dict[Variant, list[str]]:
    """For each outdated variant. Those that turn on data or a plug-in show in newer runs like it."""

    def likenesses(spec: Spec) -> dict[str, set[str]]:
        """What it shares with other variants, and those of its revisions that they would then share."""
        data = {key: value for key, value in spec.settings.items() if key.startswith("data.")}
        return {
            fingerprint([spec.source.digest, spec.settings, sorted(spec.plugins.values())]): set(
                spec.revisions
            ),
            fingerprint([spec.source.digest, data]): set(spec.revisions) & DATA_REVISIONS.keys(),
        }

    shared: dict[str, set[str]] = {}
    likes = {variant: likenesses(variant.spec) for variant in variants}
    for key, revisions in (pair for each in likes.values() for pair in each.items()):
        shared.setdefault(key, set()).update(revisions)
    missed = {}
    for variant, keys in likes.items():
        due = variant.data_revisions.union(revisions_for(variant.spec.config), *(shared[key] for key in keys))
        missed[variant] = sorted(due - set(variant.spec.revisions))
    return {variant: names for variant, names in missed.items() if names}


def shared_settings(specs: Sequence[Spec]) -> list[str]:
    """What all rows have in common that is not the default, and that no label shows."""
    implied = set.intersection(*map(_implied, specs))
    return _terms(specs[0], specs[0].settings.keys() - _differing(specs) - implied - {"study.tune"})


def family_terms(family: Sequence[Spec], everyone: Sequence[Spec]) -> list[str]:
    """The terms in a family's labels that are the same in all its rows, and are not of attention."""
    differing = _differing(everyone)
    keys = [key for key in family[0].settings if key in differing]
    shared = {key for key in keys if not key.startswith("attention.") and key != "data.name"} - _differing(
        family
    )
    return [term for key, term in zip(keys, _terms(family[0], differing), strict=True) if key in shared]


def _implied(spec: Spec) -> set[str]:
    """The keys whose values the block's label or the table's title gives away."""
    keys = ["block"]
    if spec.config.attention.block == "cbam":
        keys += PAPER if spec.block_label == "CBAM" else ["pooling", "spatial"]
    return {"data.name", *(f"attention.{key}" for key in keys)}


def _differing(specs: Sequence[Spec]) -> set[str]:
    keys = {key for spec in specs for key in spec.settings}
    if all("study.tune" in spec.settings for spec in specs):
        keys.remove("study.tune")  # the table has a column for that
    return {
        key for key in keys if any(each.settings.get(key) != specs[0].settings.get(key) for each in specs)
    }


def _terms(spec: Spec, keys: set[str]) -> list[str]:
    """`key=value` for those of `keys` that are not at their default."""
    fields = Counter(key.rpartition(".")[2] for key in keys)
    terms = []
    for key, value in spec.settings.items():
        if key in keys:
            field = key.rpartition(".")[2]
            terms.append(setting_text(field if fields[field] == 1 else key, value))
    return terms
