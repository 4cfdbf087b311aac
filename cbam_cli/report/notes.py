"""The notes under a table: its method, and what else the reader should know."""

from cbam_cli.analysis.comparison import Group
from cbam_cli.analysis.labels import shared_settings
from cbam_cli.report.run_notes import dropped_copies, guessing, inactive_gates
from cbam_cli.report.sentences import some
from cbam_cli.runs.identity import REVISIONS
from cbam_cli.text.words import plural, setting_text


def notes(group: Group) -> list[str]:
    shared = " ".join(shared_settings([row.spec for row in group.everyone]))
    found = [
        f"Every row has {shared}." if shared and group.rows else None,
        _folds(group),
        *_tuning(group),
        _method(group),
        _partly_paired(group),
        guessing(group.rows[0].result.data, group.question) if group.rows else None,
        _copies(group),
        _inactive(group),
        _mixed(group),
        *_outdated(group),
    ]
    if group.question.baseline and group.rows and group.requested not in group.rows:
        found.append(
            f"The baseline is {group.rows[0].baseline.label}: {group.question.baseline} has no scores."
        )
    found += [f"{problem}." for problem in dict.fromkeys(each for row in group.rows for each in row.problems)]
    found += [f"Left out: {row.label!r} {why}." for row, why in group.left_out]
    for row in group.everyone:
        seeds_by_error: dict[str | None, list[str]] = {}
        for seed, error in row.variant.failures.items():
            seeds_by_error.setdefault(error, []).append(str(seed))
        for error, seeds in seeds_by_error.items():
            which = f"{row.label}, seed {', '.join(seeds)}"
            found.append(f"Failed: {which}: {error}" if error else f"Unfinished: {which}.")
    return [note for note in found if note]


def _folds(group: Group) -> str | None:
    if not (group.rows and group.rows[0].spec.config.data.folds):
        return None
    return (
        "Cross-validated: a seed's score is over every image, each from the model that did not train on it."
    )


def _tuning(group: Group) -> list[str]:
    rows = [row for row in group.rows if row.tuned]
    if not rows:
        return []
    lists = {key: values for row in rows for key, values in row.spec.config.study.tune.items()}
    among = "; ".join(setting_text(key, values) for key, values in lists.items())
    found = [f"Tuned: each run chose on validation images among {among}. The table has the commonest choice."]
    for key in lists:
        for end, pick in (("lowest", min), ("highest", max)):
            if labels := [
                row.label
                for row in rows
                if key in row.tuned_at_edge and row.tuned[key] == pick(row.spec.config.study.tune[key])
            ]:
                which = f"{plural(len(labels), 'row')} ({some(labels)})"
                found.append(
                    f"At the list's edge: {which} chose the {end} {key}. A wider list may do better."
                )
    return found


def _method(group: Group) -> str | None:
    rows = [row for row in group.rows if row.judgement.test]
    if not rows:
        return None
    unpaired = [row.label for row in rows if row.judgement.test and not row.judgement.test.paired]
    pairing = "paired on shared seeds" + (f" (Welch's for {', '.join(unpaired)})" if unpaired else "")
    limited = [row.label for row in rows if not row.covers_images]
    covers = f"the seeds and the choice of the {rows[0].test_size:,} {group.question.split} images"
    if len(limited) == len(rows):
        covers = "the seeds alone, as there are no predictions for each image"
    elif limited:
        covers += f" (the seeds alone for {some(limited)}, without predictions for each image)"
    return (
        f"Intervals are 95%, per row, and {pairing}. They cover {covers}; "
        f"p is Holm-adjusted over {plural(len(rows), 'row')}."
    )


def _partly_paired(group: Group) -> str | None:
    paired = [row for row in group.rows if row.judgement.test and row.judgement.test.paired]
    labels = [row.label for row in paired if row.scores.keys() != row.baseline.scores.keys()]
    if not labels:
        return None
    return f"The means use every seed, but the differences of {', '.join(labels)} only the shared ones."


def _copies(group: Group) -> str | None:
    results = {row.label: row.result for row in group.rows if row.spec.config.data.path}
    if unchecked := [label for label, result in results.items() if result.data.dropped is None]:
        return f"Copies across splits were not sought in {some(unchecked)}. `cbam check` finds them."
    if dropped := max((result.data.dropped or 0 for result in results.values()), default=0):
        return dropped_copies(dropped)
    return None


def _inactive(group: Group) -> str | None:
    runs = [run.result for row in group.rows for run in row.runs if run.result.inactive]
    if not runs:
        return None
    gates = [gate for result in runs for gate in result.inactive]
    return (
        f"Inactive: in {plural(len(runs), 'run')}, {inactive_gates(gates, runs)} Such runs stay in the means."
    )


def _mixed(group: Group) -> str | None:
    results = [run.result for row in group.rows for run in row.runs]
    kinds = {"devices": {f"{each.device.partition(':')[0]} ({each.hardware})" for each in results}}
    for result in results:
        for package, version in result.versions.items():
            kinds.setdefault(f"{package} versions", set()).add(version)
    mixed = [f"{kind}: {', '.join(sorted(values))}" for kind, values in kinds.items() if len(values) > 1]
    return f"These runs mix {'; '.join(mixed)}." if mixed else None


def _outdated(group: Group) -> list[str]:
    notes = []
    for name, revision in REVISIONS.items():
        if labels := [row.label for row in group.rows if name in row.missed_revisions]:
            notes.append(
                f"Outdated: {some(labels)} trained before {revision.summary}. Its config now trains anew."
            )
    return notes
