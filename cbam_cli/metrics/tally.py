"""The counts that every metric is a formula of."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbam_cli.metrics import METRICS

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.int64]


def log_probabilities(logits: Floats) -> Floats:
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


class Tally:
    """Of one model's answers on one set of images. `hits`, `actual` and `predicted` are by class."""

    count: int
    right: Any
    hits: Any
    actual: Any
    predicted: Any

    def __init__(self, logits: Floats, labels: Integers) -> None:
        self._logits, self._labels, self.count = logits, labels, len(labels)
        guesses = logits.argmax(axis=1)
        self.hits, self.actual, self.predicted = (
            np.bincount(each, minlength=logits.shape[1])
            for each in (labels[guesses == labels], labels, guesses)
        )
        self.right = self.hits.sum()

    @cached_property
    def loss(self) -> Any:
        return -log_probabilities(self._logits)[np.arange(self.count), self._labels].sum()

    @staticmethod
    def class_mean(numerators: Any, denominators: Any) -> Any:
        """Over the classes for which the ratio is defined."""
        defined = denominators > 0
        return np.mean(numerators[defined] / denominators[defined])

    def scores(self) -> dict[str, float]:
        return {name: float(metric.function(self)) for name, metric in METRICS.items()}

    def class_accuracies(self) -> list[float | None]:
        pairs = zip(self.hits.tolist(), self.actual.tolist(), strict=True)
        return [hits / count if count else None for hits, count in pairs]
