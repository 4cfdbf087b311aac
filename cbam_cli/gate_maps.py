"""What a model's gates did, as plain arrays. Workers make these, and figures are drawn from them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class GateMap:
    name: str
    values: NDArray[Any]  # (images, height, width), or (images, channels)
    grid: tuple[
        float, float, float, float
    ]  # the first position's row and column in pixels, and the two steps

    @property
    def is_spatial(self) -> bool:
        return self.values.ndim == 3


@dataclass(frozen=True)
class GateSamples:
    images: NDArray[np.uint8]
    labels: NDArray[np.int64]
    maps: list[GateMap]

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {
            f"values{index}": each.values.astype("float16") for index, each in enumerate(self.maps)
        }
        names, grids = np.array([each.name for each in self.maps], str), [each.grid for each in self.maps]
        np.savez_compressed(path, images=self.images, labels=self.labels, names=names, grids=grids, **arrays)

    @classmethod
    def load(cls, path: Path) -> "GateSamples":
        with np.load(path, allow_pickle=False) as stored:
            maps = [
                GateMap(str(name), stored[f"values{index}"].astype("float32"), tuple(grid))
                for index, (name, grid) in enumerate(zip(stored["names"], stored["grids"], strict=True))
            ]
            return cls(stored["images"], stored["labels"], maps)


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
    layers: list[tuple[str, str, tuple[int, ...], int]]  # name, kind, output shape and parameters
    confusion: NDArray[np.int64]  # (true class, guessed class)
    samples: GateSamples  # an example of each class, then the worst mistakes
    example_count: int
    guesses: NDArray[np.int64]
    gates: list[GateFinding]
    accuracy_without_gates: float

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())
