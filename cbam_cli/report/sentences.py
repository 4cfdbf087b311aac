"""The sentences under a table: what was shown, what was not, and what the reader should know."""

from cbam_cli.analysis.comparison import Group
from cbam_cli.analysis.labels import shared_settings
from cbam_cli.analysis.question import Question
from cbam_cli.analysis.rows import Row
from cbam_cli.runs.identity import REVISIONS
from cbam_cli.runs.records import DataRecord
from cbam_cli.text.words import listed, percent, plural

MOST_SEEDS = 1_000  # that it makes sense to advise
UNEQUAL_CLASSES = 1.3  # the largest class over the smallest; MNIST's is 1.27
INACTIVE_HINT = (
    "A channel gate does this when its hidden units are dead; a lower attention.reduction adds more."
)


def summary(group: Group) -> str:
    by_verdict: dict[str, list[Row]] = {}
    for row in group.rows:
        by_verdict.setdefault(row.judgement.verdict, []).append(row)
    if group.baseline is None or len(group.rows) == 1:
        return "There is one variant, so nothing was compared." if group.rows else "No run could be scored."
    if by_verdict.keys() == {"baseline", "untested"}:
        return "Nothing was shown: a test needs three or more seeds of each variant, and scores that vary."

    def subject(verdict: str) -> str:
        names = [row.label for row in by_verdict[verdict]]
        if len(names) > 3:
            return f"{len(names)} variants are"
        return f"{listed(names)} {'are' if len(names) > 1 else 'is'}"

    claims = [f"{subject(verdict)} {verdict}" for verdict in ("better", "worse") if verdict in by_verdict]
    shown = "; ".join(claims) or "no variant was shown to be better or worse"
    first = f"Against the baseline ({group.baseline.label}), {shown}."
    rest = []
    if "equivalent" in by_verdict:
        margin = group.question.margin
        within = f"{margin:g} points" if group.question.measure.unit else f"{margin / 100:g}"
        rest.append(f"{subject('equivalent')} equivalent to it within ±{within}")
    if "unclear" in by_verdict:
        seeds = max(row.judgement.seeds_needed or 0 for row in by_verdict["unclear"])
        hint = f"to narrow that to half the margin, run one study of {seeds:,} fresh seeds"
        if seeds > MOST_SEEDS:
            hint = "too noisy for this margin; try a wider --margin, or more data"
        rest.append(f"{subject('unclear')} unclear ({hint})")
    if "untested" in by_verdict:
        rest.append(f"{subject('untested')} untested")
    return f"{first} On these seeds, {'; '.join(rest)}." if rest else first


def notes(group: Group) -> list[str]:
    shared = " ".join(shared_settings([row.spec for row in group.everyone]))
    found = [
        f"Every row has {shared}." if shared and group.rows else None,
        _method(group),
        _partly_paired(group),
        guessing(group.rows[0].result.data, group.question) if group.rows else None,
        _copies(group),
        _inactive(group),
        _mixed(group),
        *_outdated(group),
    ]
    if group.question.baseline and group.baseline and group.baseline is not group.requested:
        found.append(
            f"The baseline is {group.baseline.label}, as {group.question.baseline} has no scores here."
        )
    found += [f"Left out: {row.label!r} {why}." for row, why in group.left_out]
    for row in group.everyone:
        seeds_by_error: dict[str | None, list[str]] = {}
        for seed, error in row.variant.failures.items():
            seeds_by_error.setdefault(error, []).append(str(seed))
        for error, seeds in seeds_by_error.items():
            which = f"{row.label}, seed {', '.join(seeds)}"
            found.append(f"Failed: {which}: {error}" if error else f"Unfinished: {which}.")
    return [note for note in found if note]


def _method(group: Group) -> str | None:
    tests = {row.label: row.judgement.test for row in group.rows if row.judgement.test}
    if not tests:
        return None
    unpaired = [label for label, test in tests.items() if not test.paired]
    pairing = "paired on shared seeds" + (f" (Welch's for {', '.join(unpaired)})" if unpaired else "")
    return (
        f"Intervals are 95% t intervals, {pairing}. They are per row, and cover seed noise on this "
        f"{group.question.split} set only; p is Holm-adjusted over {plural(len(tests), 'row')}."
    )


def _partly_paired(group: Group) -> str | None:
    paired = [row for row in group.rows if row.judgement.test and row.judgement.test.paired]
    labels = [
        row.label for row in paired if group.baseline and row.scores.keys() != group.baseline.scores.keys()
    ]
    if not labels:
        return None
    return f"The means use every seed, but the differences of {', '.join(labels)} only the shared ones."


def best_guess(counts: list[int]) -> tuple[int, float]:
    """The class that it pays most to guess for every image, and the accuracy of that."""
    return counts.index(max(counts)), max(counts) / sum(counts)


def guessing(data: DataRecord, question: Question) -> str | None:
    trained, scored = (data.class_counts[split] for split in ("train", question.split))
    if all(max(counts) <= UNEQUAL_CLASSES * min(counts) for counts in (trained, scored)):
        return None
    (largest, share), present = best_guess(scored), sum(count > 0 for count in scored)
    others = {"balanced_accuracy": 1 / present, "macro_f1": 2 * share / (1 + share) / present}
    metric = question.metric if question.metric in others else "accuracy"
    score = f"{percent(others.get(metric, share))}% {Question(metric, question.split).title}"
    return f"The classes are unequal: always guessing the largest, {data.classes[largest]}, scores {score}."


def _copies(group: Group) -> str | None:
    results = {row.label: row.result for row in group.rows if row.spec.config.data.path}
    if unchecked := [label for label, result in results.items() if result.data.dropped is None]:
        return f"Copies across splits were not sought in {_some(unchecked)}. `cbam check` finds them."
    if dropped := max((result.data.dropped or 0 for result in results.values()), default=0):
        return dropped_copies(dropped)
    return None


def dropped_copies(count: int) -> str:
    return f"Dropped {plural(count, 'image')} for being copies of scored ones; see `cbam check`."


def _some(labels: list[str]) -> str:
    return listed(labels) if len(labels) <= 3 else plural(len(labels), "row")


def _inactive(group: Group) -> str | None:
    runs = [run.result for row in group.rows for run in row.runs if run.result.inactive]
    if not runs:
        return None
    gates = ", ".join(dict.fromkeys(gate for result in runs for gate in result.inactive))
    return (
        f"Inactive: in {plural(len(runs), 'run')}, a gate ({gates}) ends up the same for every image. "
        f"Such runs stay in the means. {INACTIVE_HINT}"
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
                f"Outdated: {_some(labels)} trained before {revision.summary}. Its config now trains anew."
            )
    return notes
