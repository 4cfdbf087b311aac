"""A variant as a table sees it: with a label, and its scores for one question."""

import statistics
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from cbam_cli.analysis.question import Question
from cbam_cli.analysis.statistics import Judgement, sd
from cbam_cli.errors import InputError
from cbam_cli.runs.records import Epoch, Result, Spec, StoredRun
from cbam_cli.runs.variants import Variant


@dataclass(eq=False)
class Row:
    variant: Variant
    label: str
    details: str  # for a named row, the settings that its label does not show
    missed_revisions: list[str]  # the changes that its runs were trained before
    question: Question
    judgement: Judgement = field(default_factory=lambda: Judgement("baseline"))

    @property
    def spec(self) -> Spec:
        return self.variant.spec

    @cached_property
    def runs(self) -> list[StoredRun]:
        return [self.variant.runs[seed] for seed in sorted(self.variant.runs)]

    @property
    def result(self) -> Result:
        """Any one run's, for what all seeds share."""
        return self.runs[0].result

    @property
    def why_left_out(self) -> str | None:
        question = self.question
        for run in self.runs:
            if why := question.why_unanswerable(len(run.result.history), run.result.has_validation):
                return why
        if len(self.scores) < len(self.runs):
            return f"was stored without its {question.title}; `cbam train --force` measures it"
        return None

    @cached_property
    def histories(self) -> list[list[Epoch]]:
        return [run.result.history[: self.question.epoch] for run in self.runs]

    @cached_property
    def scores(self) -> dict[int, float]:
        """By seed."""
        found = (history[-1].score(self.question.split, self.question.metric) for history in self.histories)
        pairs = zip(sorted(self.variant.runs), found, strict=True)
        return {seed: score for seed, score in pairs if score is not None}

    @property
    def mean(self) -> float:
        return statistics.fmean(self.scores.values())

    @property
    def sd(self) -> float | None:
        return sd(list(self.scores.values())) if len(self.scores) > 1 else None

    @property
    def train_accuracy(self) -> float:
        return statistics.fmean(history[-1].train_accuracy for history in self.histories)

    @property
    def train_seconds(self) -> float:
        return statistics.fmean(run.result.train_seconds(self.question.epoch) for run in self.runs)

    @property
    def inactive_count(self) -> int:
        return sum(bool(run.result.inactive) for run in self.runs)

    @property
    def config(self) -> dict[str, Any]:
        return {key: value for key, value in self.spec.config.document().items() if key != "seed"}


def row_named(rows: list[Row], wanted: str, role: str) -> Row | None:
    """By label or id; failing that by name; failing that by the start of a label or an id."""
    for matches in (
        [row for row in rows if wanted in (row.label, row.spec.id)],
        [row for row in rows if wanted in row.variant.aliases],
        [row for row in rows if f"{row.label} ".lower().startswith(f"{wanted} ".lower())],
        [row for row in rows if len(wanted) >= 4 and row.spec.digest.startswith(wanted)],
    ):
        if len(matches) > 1:
            choices = ", ".join(
                f"{row.label} (id {row.spec.id}, {row.spec.source.name})" for row in matches[:20]
            )
            raise InputError(f"{role} {wanted!r} could be any of: {choices}. Give a whole label, or an id")
        if matches:
            return matches[0]
    return None
