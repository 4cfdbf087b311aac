"""What inspection finds, as plain arrays. Workers make these, and figures are drawn from them."""

from dataclasses import dataclass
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
    confusion: NDArray[np.int64]  # (true class, guessed class)
    samples: GateSamples  # an example of each class, then the worst mistakes
    example_count: int
    guesses: NDArray[np.int64]
    gates: list[GateFinding]
    accuracy_without_gates: float

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())
