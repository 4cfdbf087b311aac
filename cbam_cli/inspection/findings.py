"""What inspection finds, as plain arrays. Workers make these, and figures are drawn from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

Grid = tuple[float, float, float, float]  # the first position's row and column, in pixels, and the two steps


@dataclass(frozen=True)
class GateMap:
    name: str
    values: NDArray[Any]  # (images, height, width), or (images, channels)
    grid: Grid

    @property
    def is_spatial(self) -> bool:
        return self.values.ndim == 3


@dataclass(frozen=True)
class GateSamples:
    images: NDArray[np.uint8]
    labels: NDArray[np.int64]
    maps: list[GateMap]
    grad_cam: GateMap | None = None


@dataclass(frozen=True)
class LayerFinding:
    name: str
    kind: str
    shape: tuple[int, ...]  # of its output
    parameters: int


@dataclass(frozen=True)
class GateFinding:
    name: str
    mean: float
    spread: float
    inactive: bool
    knocked_out_accuracy: float
    by_class: NDArray[Any] | None  # (classes, channels), for a gate without positions


@dataclass(frozen=True)
class Examination:
    layers: list[LayerFinding]
    answers: NDArray[np.int64]  # for each test image, its class and the one that was guessed
    samples: GateSamples  # an example of each class, then the worst mistakes
    example_count: int
    guesses: NDArray[np.int64]
    gates: list[GateFinding]
    accuracy_without_gates: float

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.answers[:, 0] == self.answers[:, 1]))


def merged(folds: Sequence[Examination]) -> Examination:
    """Figures over all the folds' test images. The layers and the pictures of gates are the first fold's."""
    sizes = [len(each.answers) for each in folds]

    def mean(values: Iterable[float]) -> float:
        return float(np.average(list(values), weights=sizes))

    gates, by_name = [], [{gate.name: gate for gate in each.gates} for each in folds]
    for first in folds[0].gates:
        if all(first.name in each for each in by_name):
            same = [each[first.name] for each in by_name]
            figures = {
                key: mean(getattr(each, key) for each in same)
                for key in ("mean", "spread", "knocked_out_accuracy")
            }
            gates.append(
                GateFinding(
                    first.name,
                    inactive=any(each.inactive for each in same),
                    by_class=first.by_class,
                    **figures,
                )
            )
    answers = np.concatenate([each.answers for each in folds])
    without_gates = mean(each.accuracy_without_gates for each in folds)
    return replace(folds[0], answers=answers, gates=gates, accuracy_without_gates=without_gates)
