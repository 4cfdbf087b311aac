"""Sets variants against a baseline: one group of rows for each data set."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cbam_cli.analysis.labels import labels
from cbam_cli.analysis.statistics import Judgement, judge, sd
from cbam_cli.errors import InputError
from cbam_cli.store.records import Record, Run


@dataclass(frozen=True)
class Question:
    metric: str = "accuracy"
    split: str = "test"
    epoch: int | None = None
    margin: float = 0.25  # points
    baseline: str | None = None
    baseline_may_be_absent: bool = False  # a study's own, when --where has narrowed the study

    @property
    def score_key(self) -> str:
        return f"{self.split}_{self.metric}"

    def obstacle(self, epochs: int, has_validation: bool) -> str | None:
        """Why such a run cannot answer this question."""
        if self.split == "validation" and not has_validation:
            return "has no validation split; set data.validation"
        if self.epoch and self.epoch > epochs:
            return f"ends at epoch {epochs}, before --epoch {self.epoch}"
        if self.epoch and self.epoch < epochs and has_validation and self.split == "test":
            return "meets the test set only after its last epoch; add --split validation"
        return None


@dataclass(frozen=True)
class Failure:
    seed: int
    error: str | None  # None if the run was interrupted, or is still going


@dataclass
class Entry:
    """One computation, with what is known of its seeds."""

    heading: Record
    name: str | None = None
    aliases: set[str] = field(default_factory=set)  # the names of all the variants that collapsed into it
    runs: dict[int, Run] = field(default_factory=dict)
    failures: dict[int, Failure] = field(default_factory=dict)


@dataclass
class Row:
    entry: Entry
    label: str
    details: str
    question: Question
    judgement: Judgement = field(default_factory=lambda: Judgement("baseline"))

    @property
    def runs(self) -> list[Run]:
        return [self.entry.runs[seed] for seed in sorted(self.entry.runs)]

    @property
    def record(self) -> Record:
        """Any one run's, for what all seeds share."""
        return next(iter(self.entry.runs.values())).record

    @property
    def obstacle(self) -> str | None:
        history = self.record["history"]
        return self.question.obstacle(len(history), "validation_loss" in history[0])

    @property
    def failures(self) -> list[Failure]:
        return [
            failure for seed, failure in sorted(self.entry.failures.items()) if seed not in self.entry.runs
        ]

    @property
    def histories(self) -> list[list[dict[str, float]]]:
        return [run.record["history"][: self.question.epoch] for run in self.runs]

    @property
    def scores(self) -> dict[int, float]:
        values = [history[-1][self.question.score_key] for history in self.histories]
        return dict(zip(sorted(self.entry.runs), values, strict=True))

    def as_json(self) -> dict[str, Any]:
        scores, judgement, test = list(self.scores.values()), self.judgement, self.judgement.test
        return {
            "id": self.record["id"],
            "variant": self.label,
            "data": self.record["source"]["name"],
            "config": {key: value for key, value in self.entry.heading["config"].items() if key != "seed"},
            "runs": len(scores),
            "seeds": list(self.scores),
            "scores": scores,
            "mean": statistics.fmean(scores),
            "sd": sd(scores) if len(scores) > 1 else None,
            "train_accuracy": statistics.fmean(history[-1]["train_accuracy"] for history in self.histories),
            "train_seconds": statistics.fmean(
                sum(row["seconds"] for row in history) for history in self.histories
            ),
            "parameters": self.record["parameters"],
            "multiply_adds": self.record["multiply_adds"],
            "inactive": sum(bool(run.record["inactive"]) for run in self.runs),
            "difference": judgement.difference,
            "ci_low": test and test.low,
            "ci_high": test and test.high,
            "p_adjusted": judgement.p_adjusted,
            "test": test and ("paired" if test.paired else "welch"),
            "verdict": judgement.verdict,
            "seeds_needed": judgement.seeds_needed,
        }


@dataclass
class Group:
    """The variants that were scored on the same images."""

    question: Question
    everyone: list[Row]
    requested: Row | None  # the baseline that was asked for
    rows: list[Row] = field(default_factory=list)  # those with scores
    left_out: list[tuple[Row, str]] = field(default_factory=list)
    baseline: Row | None = None

    @property
    def data(self) -> str:
        return str(self.everyone[0].entry.heading["source"]["name"])


def labelled(entries: Sequence[Entry], question: Question) -> list[Group]:
    """Needs no finished run, so that a bad baseline is refused before anything trains."""
    by_data: dict[Any, list[Entry]] = {}
    for entry in entries:
        held_out = (
            entry.heading["config"]["data"].get("validation") if question.split == "validation" else None
        )
        by_data.setdefault((entry.heading["source"]["digest"], held_out), []).append(entry)
    groups = []
    for members in by_data.values():
        texts = labels([each.heading for each in members], [each.name for each in members])
        rows = [Row(entry, *text, question) for entry, text in zip(members, texts, strict=True)]
        groups.append(Group(question, rows, _named(rows, question.baseline) if question.baseline else None))
    if question.baseline and not (question.baseline_may_be_absent or any(each.requested for each in groups)):
        choices = ", ".join(row.label for group in groups for row in group.everyone)
        raise InputError(f"the baseline {question.baseline!r} is not among the variants: {choices}")
    return groups


def compared(entries: Sequence[Entry], question: Question) -> list[Group]:
    groups = labelled(entries, question)
    for group in groups:
        for row in (row for row in group.everyone if row.entry.runs):
            if obstacle := row.obstacle:
                group.left_out.append((row, obstacle))
            else:
                group.rows.append(row)
        requested = [row for row in group.rows if row is group.requested]
        plain = [row for row in group.rows if row.record["block_label"] == "none"]
        group.baseline = next(iter(requested or plain or group.rows), None)
        if group.baseline:
            others = [row for row in group.rows if row is not group.baseline]
            scores = [row.scores for row in others]
            judgements = judge(
                group.baseline.scores, scores, question.margin / 100, question.metric == "loss"
            )
            for row, judgement in zip(others, judgements, strict=True):
                row.judgement = judgement
    return groups


def _named(rows: list[Row], wanted: str) -> Row | None:
    """By label or id; failing that by name; failing that by the start of a label or an id."""
    for matches in (
        [row for row in rows if wanted in (row.label, row.entry.heading["id"])],
        [row for row in rows if wanted in row.entry.aliases],
        [row for row in rows if f"{row.label} ".lower().startswith(f"{wanted} ".lower())],
        [row for row in rows if len(wanted) >= 4 and row.entry.heading["id"].startswith(wanted)],
    ):
        if len(matches) > 1:
            choices = ", ".join(f"{row.label} (id {row.entry.heading['id']})" for row in matches)
            raise InputError(
                f"the baseline {wanted!r} could be any of: {choices}. Give a whole label, or an id"
            )
        if matches:
            return matches[0]
    return None
