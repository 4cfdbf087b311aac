"""Like against like: rows that differ only in attention form a family, with a baseline of its own."""

from collections.abc import Sequence

from cbam_cli.analysis.rows import Row
from cbam_cli.config.schema import Settings
from cbam_cli.runs.identity import fingerprint


def default_baselines(rows: Sequence[Row]) -> dict[Row, Row]:
    """Each row's family's row without attention, or else its first."""
    is_sweep = len({fingerprint(_settings(row, of_attention=True)) for row in rows}) == 1
    families: dict[str, list[Row]] = {}
    for row in rows:
        families.setdefault("" if is_sweep else fingerprint(_settings(row, of_attention=False)), []).append(
            row
        )
    baselines = {}
    for family in families.values():
        firsts: dict[tuple[str, ...], Row] = {}
        for row in sorted(family, key=lambda row: row.spec.block_label != "none"):
            firsts.setdefault(tuple(row.missed_revisions), row)
        for row in family:
            baselines[row] = like = firsts[tuple(row.missed_revisions)]
            # An outdated row may meet a current one without attention, if its revisions did not touch that.
            current = firsts.get((), like)
            is_untouched = set(current.spec.revisions).isdisjoint(row.missed_revisions)
            if is_untouched and current.spec.block_label == "none" != like.spec.block_label:
                baselines[row] = current
    return baselines


def other_differences(row: Row, baseline: Row) -> list[str]:
    """The keys beside attention's in which two rows differ, if their attention differs too."""
    if _settings(row, of_attention=True) == _settings(baseline, of_attention=True):
        return []
    ours, theirs = (_settings(each, of_attention=False) for each in (row, baseline))
    return sorted(key for key in ours.keys() | theirs.keys() if ours.get(key) != theirs.get(key))


def _settings(row: Row, of_attention: bool) -> Settings:
    spec = row.spec
    settings = {
        key: value for key, value in spec.settings.items() if key != "study.tune"
    } | spec.config.study.tune
    # These differ without any setting: a table may gain a group column, and a plug-in may be edited.
    settings |= {"groups": spec.source.splits.get("units"), "backbone code": spec.backbone_plugin}
    if row.question.epoch and "train.schedule" not in settings:
        settings.pop("train.epochs", None)  # how long a run went on afterwards is no matter
    return {key: value for key, value in settings.items() if key.startswith("attention.") == of_attention}
