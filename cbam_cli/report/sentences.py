"""The sentence under a table: what was shown, what was not, and what would settle the rest."""

from cbam_cli.analysis.comparison import Group
from cbam_cli.analysis.families import other_differences
from cbam_cli.analysis.rows import Row
from cbam_cli.text.words import listed

ON_THESE_IMAGES = "on these images"
CLAIMS = ("better", "worse", "equivalent")


def summary(group: Group) -> str:
    tested = [row for row in group.rows if row.baseline is not row]
    if len(group.rows) < 2:
        return "There is one variant, so nothing was compared." if group.rows else "No run could be scored."
    if not tested:
        return "No two rows differ in attention alone, so nothing was compared. See --baseline."
    if all(row.judgement.verdict == "untested" for row in tested):
        return "Nothing was shown: a test needs three or more seeds of each variant, and scores that vary."
    baselines = {row.baseline.label for row in tested}
    against = f"the baseline ({min(baselines)})" if len(baselines) == 1 else "the matching baselines"
    shown = "; ".join(_clauses(group, ("better", "worse"))) or "no variant was shown to be better or worse"
    sentences = [f"Against {against}, {shown}."]
    if rest := _clauses(group, ("equivalent", "unclear", "untested")):
        sentences.append(f"So far, {'; '.join(rest)}.")
    return " ".join([*sentences, *confounds(tested)])


def verdict_text(row: Row, advises: bool = True) -> str:
    judgement = row.judgement
    if judgement.advice and advises:
        needs = {
            "seeds": f"{judgement.seeds_needed} seeds",
            "images": "more images",
            "failures": "failed seeds",
        }
        return f"unclear ({needs[judgement.advice]})"
    if judgement.verdict in CLAIMS and not row.covers_images:
        return f"{judgement.verdict} {ON_THESE_IMAGES}"
    return judgement.verdict


def _clauses(group: Group, verdicts: tuple[str, ...]) -> list[str]:
    alike: dict[tuple[int, str, bool], list[Row]] = {}
    for row in group.rows:
        if row.judgement.verdict in verdicts:
            is_limited = row.judgement.verdict in CLAIMS and not row.covers_images
            alike.setdefault(
                (verdicts.index(row.judgement.verdict), row.judgement.advice or "", is_limited), []
            ).append(row)
    clauses = []
    for (_, _, is_limited), rows in sorted(alike.items()):
        names, verdict = [row.label for row in rows], rows[0].judgement.verdict
        subject = (
            f"{len(names)} variants are"
            if len(names) > 3
            else f"{listed(names)} {'are' if len(names) > 1 else 'is'}"
        )
        words = [subject, verdict]
        if verdict == "equivalent":
            margin = group.question.margin
            words.append(
                f"within ±{margin:g} points" if group.question.measure.unit else f"within ±{margin / 100:g}"
            )
        if verdict == "unclear":
            words.append(f"({_advice(rows)})")
        clauses.append(" ".join([*words, ON_THESE_IMAGES] if is_limited else words))
    return clauses


def _advice(rows: list[Row]) -> str:
    if rows[0].judgement.advice == "failures":
        return "seeds failed, and the survivors alone would flatter; mend the failures first"
    if rows[0].judgement.advice == "seeds":
        seeds = max(row.judgement.seeds_needed or 0 for row in rows)
        return f"to settle that, run one study of {seeds:,} fresh seeds"
    what = f"more {rows[0].question.split} images, cross-validation with data.folds"
    if rows[0].spec.config.data.folds:
        what = "more images"
    count = f"{rows[0].test_size:,} images"
    return f"more seeds cannot settle that on {count}; it needs {what}, or a wider --margin"


def confounds(rows: list[Row]) -> list[str]:
    by_keys: dict[str, list[str]] = {}
    for row in rows:
        if keys := other_differences(row, row.baseline):
            by_keys.setdefault(listed(keys), []).append(row.label)
    return [
        f"{some(labels)} also {'differ' if len(labels) > 1 else 'differs'} from the baseline in {keys}, "
        "so that is no test of attention alone."
        for keys, labels in by_keys.items()
    ]


def some(labels: list[str]) -> str:
    return listed(labels) if len(labels) <= 3 else f"{len(labels):,} rows"
