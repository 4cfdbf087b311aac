"""A variant as a table sees it: with a label, and its scores for one question."""

import itertools
import statistics
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cbam_cli.analysis.question import Question
from cbam_cli.analysis.statistics import sd
from cbam_cli.analysis.verdicts import Judgement
from cbam_cli.config.schema import Settings
from cbam_cli.errors import InputError
from cbam_cli.runs.prediction_file import prediction_file
from cbam_cli.runs.records import Epoch, Result, Spec, StoredRun
from cbam_cli.runs.variants import Variant

if TYPE_CHECKING:
    from cbam_cli.runs.predictions import StoredAnswers


@dataclass(eq=False)
class Row:
    variant: Variant
    label: str
    details: str  # for a named row, the settings that its label does not show
    missed_revisions: list[str]  # the changes that its runs were trained before
    question: Question
    judgement: Judgement = field(default_factory=lambda: Judgement("baseline"))
    baseline: Row = field(init=False, repr=False)
    covers_images: bool = False  # whether its interval does, or would
    problems: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.baseline = self

    @property
    def spec(self) -> Spec:
        return self.variant.spec

    def asking(self, metric: str) -> Row:
        """The same runs under another metric, and with no verdict."""
        return replace(self, question=replace(self.question, metric=metric), judgement=Judgement("untested"))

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
            if why := question.why_unanswerable(
                run.result.config, len(run.result.history), run.result.has_validation
            ):
                return why
        if len(self.scores) < len(self.runs):
            return f"has no {question.title}: it is undefined here, or needs the predictions"
        return None

    @cached_property
    def histories(self) -> list[list[Epoch]]:
        return [run.result.history[: self.question.epoch] for run in self.runs]

    @property
    def _judged_epochs(self) -> list[Epoch]:
        if self.question.epoch:
            return [history[-1] for history in self.histories]
        return [run.result.final for run in self.runs]

    @cached_property
    def scores(self) -> dict[int, float]:
        """By seed."""
        split, metric = self.question.split, self.question.metric
        found = [epoch.score(split, metric) for epoch in self._judged_epochs]
        if None in found and (answers := self.answers()):  # the metric is newer than the run
            found = [
                each.tally().scores().get(metric) if score is None else score
                for score, each in zip(found, answers, strict=True)
            ]
        pairs = zip(sorted(self.variant.runs), found, strict=True)
        return {seed: score for seed, score in pairs if score is not None}

    @property
    def has_predictions(self) -> bool:
        return bool(self._prediction_files)

    def answers(self) -> list[StoredAnswers] | None:
        """Each run's, for this question. None unless all have them."""
        if not self.has_predictions:
            return None
        from cbam_cli.runs.predictions import StoredAnswers

        pairs, question = zip(self._prediction_files, self.runs, strict=True), self.question
        try:
            answers = [StoredAnswers(path, run, question.split, question.epoch) for path, run in pairs]
        except InputError as error:
            self.problems.append(str(error))
            return None
        return answers if all(each.has_epoch for each in answers) else None

    @cached_property
    def _prediction_files(self) -> list[Path]:
        """Each run's, or none."""
        files = list(itertools.takewhile(bool, map(prediction_file, self.runs)))
        return [file for file in files if file] if len(files) == len(self.runs) else []

    @property
    def test_size(self) -> int:
        return sum(self.result.data.class_counts[self.question.split])

    @property
    def has_failed(self) -> bool:
        return any(self.variant.failures.values())

    @cached_property
    def tuned(self) -> Settings:
        """The candidate that was chosen most often, over the seeds and folds."""
        chosen = [trial.settings for run in self.runs for trial in run.result.trials if trial.chosen]
        counts = Counter(map(repr, chosen))
        return max(chosen, key=lambda settings: counts[repr(settings)], default={})

    @property
    def tuned_at_edge(self) -> list[str]:
        """The keys for which a value beyond the list might have been chosen."""
        lists = self.spec.config.study.tune
        numbers = {
            key: value
            for key, value in self.tuned.items()
            if value and {*map(type, lists[key])} <= {int, float}
        }
        return [key for key, value in numbers.items() if value in (min(lists[key]), max(lists[key]))]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.scores.values())

    @property
    def sd(self) -> float | None:
        return sd(list(self.scores.values())) if len(self.scores) > 1 else None

    @property
    def train_accuracy(self) -> float:
        return statistics.fmean(epoch.train_accuracy for epoch in self._judged_epochs)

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
    """By label or id; then by name, or by what a name stands for; then by the start of one of those."""
    for matches in (
        [row for row in rows if wanted in (row.label, row.spec.id)],
        [row for row in rows if wanted in row.variant.aliases],
        [row for row in rows if wanted == row.details],
        [row for row in rows if f"{row.label} ".lower().startswith(f"{wanted} ".lower())],
        [row for row in rows if f"{row.details} ".lower().startswith(f"{wanted} ".lower())],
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
