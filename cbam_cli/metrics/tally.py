"""The counts that every metric is a formula of, and so every metric's jackknife too."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbam_cli.metrics import METRICS, Metric

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.int64]


def log_probabilities(logits: Floats) -> Floats:
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


class Tally:
    """Of one model's answers on one set of images. Counts by class have the class as their first axis.

    With `units`, which numbers each image's unit from 0, every count has a last axis too: its value with
    each unit left out. A count is made only if a formula asks for it, and so are the logits.
    """

    def __init__(
        self,
        labels: Integers,
        guesses: Integers,
        classes: int,
        logits: Callable[[], Floats],
        units: Integers | None = None,
    ) -> None:
        self._labels, self.guesses, self._classes = labels, guesses, classes
        self._logits, self._units = logits, units

    @classmethod
    def of(cls, logits: Floats, labels: Integers, units: Integers | None = None) -> Tally:
        return cls(labels, logits.argmax(axis=1), logits.shape[1], lambda: logits, units)

    @cached_property
    def count(self) -> Any:
        return self._total(np.ones(len(self._labels)))

    @cached_property
    def right(self) -> Any:
        return self._total(self.guesses == self._labels)

    @cached_property
    def loss(self) -> Any:
        return self._total(-self._log_probabilities[np.arange(len(self._labels)), self._labels])

    @cached_property
    def hits(self) -> Any:
        return self._by_class(self._labels, self.guesses == self._labels)

    @cached_property
    def actual(self) -> Any:
        return self._by_class(self._labels)

    @cached_property
    def predicted(self) -> Any:
        return self._by_class(self.guesses)

    @cached_property
    def ordered_pairs(self) -> Any:
        """Pairs of an image in the class and one outside, that its probability ranks rightly. A tie is ½."""
        counts = []
        for index, scores in enumerate(np.exp(self._log_probabilities.T, order="C")):
            is_member = self._labels == index
            pairs = _ordered_pairs(scores, is_member)
            total: Any = pairs.sum() / 2
            if self._units is not None:
                total -= np.bincount(self._units, pairs)
                if len(total) < len(scores):  # a pair within one unit has now been taken away twice
                    total += np.bincount(self._units, _ordered_pairs(scores, is_member, self._units)) / 2
            counts.append(total)
        return np.array(counts)

    @staticmethod
    def class_mean(numerators: Any, denominators: Any, counted: Any = None) -> Any:
        """Over the classes whose ratio is defined; or over those `counted`, with 0 where it is not."""
        is_defined = denominators > 0
        ratios = np.divide(numerators, denominators, out=np.zeros(is_defined.shape), where=is_defined)
        with np.errstate(invalid="ignore"):
            return ratios.sum(axis=0) / (is_defined if counted is None else counted > 0).sum(axis=0)

    def scores(self) -> dict[str, float]:
        """Without those that are undefined, as AUROC is on images of one class."""
        values = {name: float(metric.function(self)) for name, metric in METRICS.items()}
        return {name: value for name, value in values.items() if not np.isnan(value)}

    def deviations(self, metric: Metric) -> Floats:
        """The jackknife's, scaled so that the dot product of two is the covariance of their scores."""
        values = metric.function(self)
        values = values - np.mean(values, where=~np.isnan(values))
        return np.asarray(np.where(np.isnan(values), 0, values) * np.sqrt(1 - 1 / len(values)))

    def class_scores(self) -> dict[str, Floats]:
        """Each class against the rest; NaN if undefined. Precision is 0 for a class that is never guessed."""
        others, is_met = self.count - self.actual, self.actual + self.predicted > 0
        with np.errstate(invalid="ignore"):
            return {
                "accuracy": 1 - (self.actual + self.predicted - 2 * self.hits) / self.count,
                "precision": self.hits / np.maximum(self.predicted, is_met),
                "recall": self.hits / self.actual,
                "specificity": (others - self.predicted + self.hits) / others,
                "F1": 2 * self.hits / (self.actual + self.predicted),
                "AUROC": self.ordered_pairs / (self.actual * others),
            }

    def class_accuracies(self) -> list[float | None]:
        pairs = zip(self.hits.tolist(), self.actual.tolist(), strict=True)
        return [hits / count if count else None for hits, count in pairs]

    @cached_property
    def _log_probabilities(self) -> Floats:
        return log_probabilities(self._logits())

    def _total(self, values: NDArray[Any]) -> Any:
        return values.sum() if self._units is None else values.sum() - np.bincount(self._units, values)

    def _by_class(self, classes: Integers, values: NDArray[Any] | None = None) -> Any:
        totals = np.bincount(classes, values, self._classes)
        if self._units is None:
            return totals
        count = self._units.max() + 1
        parts = np.bincount(classes * count + self._units, values, self._classes * count)
        return totals[:, None] - parts.reshape(self._classes, count)


def _ordered_pairs(scores: Floats, is_member: NDArray[np.bool_], units: Integers | None = None) -> Floats:
    """How many rightly ranked pairs each image is in; with `units`, only those within its own."""
    order = np.argsort(scores) if units is None else np.lexsort((scores, units))
    is_member = is_member[order]
    starts_unit = np.zeros(len(order), bool) if units is None else np.diff(units[order], prepend=-1) != 0
    tie = np.cumsum((np.diff(scores[order], prepend=-1) != 0) | starts_unit) - 1
    members = np.bincount(tie, is_member)
    others = np.bincount(tie) - members
    others_below, members_above = (
        np.cumsum(others) - others / 2,
        members.sum() - np.cumsum(members) + members / 2,
    )
    pairs = np.where(is_member, others_below[tie], members_above[tie])
    if units is not None:
        unit = units[order]
        members, others = np.bincount(unit, is_member), np.bincount(unit, ~is_member)
        pairs -= np.where(
            is_member, (np.cumsum(others) - others)[unit], (members.sum() - np.cumsum(members))[unit]
        )
    unsorted = np.empty(len(order))
    unsorted[order] = pairs
    return unsorted
