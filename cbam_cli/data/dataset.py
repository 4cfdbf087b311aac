"""Labelled images in memory."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cbam_cli.errors import InputError
from cbam_cli.system import machine

Pixels = NDArray[np.uint8]
Integers = NDArray[np.int64]
COPIES = 3  # the command, its worker and TensorFlow each hold the images


@dataclass(frozen=True)
class Split:
    images: Pixels  # (count, height, width, 1 or 3)
    labels: Integers  # indices into the data set's classes

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Integers) -> "Split":
        return Split(self.images[rows], self.labels[rows])


@dataclass(frozen=True)
class Dataset:
    classes: list[str]
    train: Split
    test: Split
    validation: Split | None = None
    made_split: dict[str, list[str]] = field(default_factory=dict)  # each split's files, if we chose them

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.train.images.shape[1:]

    @property
    def splits(self) -> dict[str, Split]:
        held_out = {"validation": self.validation} if self.validation else {}
        return {"train": self.train, **held_out, "test": self.test}

    def class_counts(self) -> dict[str, list[int]]:
        return {
            name: np.bincount(each.labels, minlength=len(self.classes)).tolist()
            for name, each in self.splits.items()
        }

    @property
    def nbytes(self) -> int:
        return sum(split.images.nbytes for split in self.splits.values())


def require_memory(source: object, nbytes: int) -> None:
    usable = machine.usable_memory()
    if nbytes * COPIES > usable:
        raise InputError(
            f"{source}: training on {nbytes / 1e9:,.1f} GB of images needs {COPIES} times that in memory, "
            f"and {usable / 1e9:,.1f} GB is free. Use fewer images, or a smaller data.size"
        )
