"""Sets variants against a baseline: one group of rows for each set of scored images."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from cbam_cli.analysis.data_titles import data_titles
from cbam_cli.analysis.families import default_baselines
from cbam_cli.analysis.jackknife import Jackknife
from cbam_cli.analysis.labels import labels, missed_revisions
from cbam_cli.analysis.question import Question
from cbam_cli.analysis.rows import Row, row_named
from cbam_cli.analysis.statistics import FEWEST_SEEDS, difference
from cbam_cli.analysis.verdicts import Contrast, judge
from cbam_cli.errors import InputError
from cbam_cli.runs.variants import Variant

# In cross-validation the images also decide what is learnt, which a jackknife of the answers cannot see.
# This multiple of its variance is what kept the coverage in `python -m benchmarks folds_coverage`.
FOLDS_WIDENING = 2


@dataclass
class Group:
    """The variants that were scored on the same images."""

    data: str  # their title
    question: Question
    everyone: list[Row]
    requested: Row | None  # the baseline that was asked for
    rows: list[Row] = field(default_factory=list)  # those with scores
    left_out: list[tuple[Row, str]] = field(default_factory=list)


def labelled(variants: Iterable[Variant], question: Question) -> list[Group]:
    """Needs no finished run, so that a bad baseline is refused before anything trains."""
    variants = list(variants)
    by_images: dict[Any, list[Variant]] = {}
    for variant in variants:
        source, data = variant.spec.source, variant.spec.config.data
        held_out = data.validation if question.split == "validation" else None
        by_images.setdefault((source.digest, source.splits.get(question.split), held_out), []).append(variant)
    groups, missed = [], missed_revisions(variants)
    titles = data_titles([members[0].spec for members in by_images.values()], question.split)
    for title, members in zip(titles, by_images.values(), strict=True):
        described = zip(members, labels(members, missed), strict=True)
        rows = [Row(each, *texts, missed.get(each, []), question) for each, texts in described]
        requested = row_named(rows, question.baseline, "the baseline") if question.baseline else None
        groups.append(Group(title, question, rows, requested))
    if question.baseline and not (question.baseline_may_be_absent or any(each.requested for each in groups)):
        choices = ", ".join(row.label for group in groups for row in group.everyone)
        raise InputError(f"the baseline {question.baseline!r} is not among the variants: {choices}")
    return groups


def compared(variants: Iterable[Variant], question: Question) -> list[Group]:
    groups = labelled(variants, question)
    for group in groups:
        for row in (row for row in group.everyone if row.runs):
            if why := row.why_left_out:
                group.left_out.append((row, why))
            else:
                group.rows.append(row)
        _judge(group)
    return groups


def _judge(group: Group) -> None:
    question, jackknife, contrasts = group.question, Jackknife(), {}
    baselines = default_baselines(group.rows)
    for row in group.rows:
        baseline = row.baseline = (
            group.requested if group.requested in group.rows and group.requested else baselines[row]
        )
        row.covers_images = row.has_predictions and baseline.has_predictions
        if baseline is row:
            continue
        deviations = None
        if min(len(row.runs), len(baseline.runs)) >= FEWEST_SEEDS:
            deviations = jackknife.deviations(baseline, row)
            row.covers_images = deviations is not None
        widening = FOLDS_WIDENING if row.spec.config.data.folds else 1
        contrasts[row] = Contrast(
            *difference(baseline.scores, row.scores, deviations, widening),
            row.has_failed,
            baseline.has_failed,
        )
    judgements = judge(list(contrasts.values()), question.margin / 100, question.measure.better == "lower")
    for row, judgement in zip(contrasts, judgements, strict=True):
        row.judgement = judgement
