"""Labelled images in memory: all that were read, and the splits that a run makes of them."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from cbam_cli.errors import InputError
from cbam_cli.system import machine

Pixels = NDArray[np.uint8]
Integers = NDArray[np.int64]
PixelRange = tuple[float, float]  # the values that become 0 and 255
COPIES = 3  # the command, its worker and TensorFlow each hold the images


@dataclass(frozen=True)
class Split:
    images: Pixels  # (count, height, width, channels)
    labels: Integers  # indices into the data set's classes

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Integers) -> "Split":
        is_stretch = len(rows) and (np.diff(rows) == 1).all()  # which needs no copy
        chosen = slice(rows[0], rows[-1] + 1) if is_stretch else rows
        return Split(self.images[chosen], self.labels[chosen])


@dataclass
class Findings:
    """What reading the data showed."""

    sizes: Counter[tuple[int, int]] = field(default_factory=Counter)
    depths: Counter[str] = field(default_factory=Counter)
    remarks: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)  # what is wrong with each such file
    revisions: set[str] = field(default_factory=set)  # those that changed how these data are read


@dataclass(frozen=True)
class Dataset:
    classes: list[str]
    everything: Split
    given: dict[str, Integers]  # the rows of each split that the data came with, or of UNSPLIT
    digest: str = ""
    names: list[str] | None = None  # each image's file
    groups: list[str] | None = None  # each image's, from a table's column
    copies: Integers | None = None  # for each image, the first in its set of copies; None if not looked for
    pixel_range: PixelRange | None = None  # None if the pixels were 0 to 255, or 0 to 1
    findings: Findings = field(default_factory=Findings)

    @classmethod
    def joined(cls, classes: list[str], splits: dict[str, Split]) -> "Dataset":
        ends = np.cumsum([len(split) for split in splits.values()])
        given = {
            name: np.arange(end - len(splits[name]), end) for name, end in zip(splits, ends, strict=True)
        }
        parts = ([split.images for split in splits.values()], [split.labels for split in splits.values()])
        return cls(classes, Split(np.concatenate(parts[0]), np.concatenate(parts[1])), given)

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.everything.images.shape[1:]

    def split(self, name: str) -> Split:
        return self.everything.take(self.given[name])

    def name_of(self, row: int) -> str:
        """Its file; or in arrays, its place in the split that it came in."""
        if self.names:
            return self.names[row]
        split = next(name for name, rows in self.given.items() if rows[0] <= row <= rows[-1])
        return f"{split}[{row - self.given[split][0]}]"

    def class_counts(self, rows: Integers) -> list[int]:
        counts: list[int] = np.bincount(self.everything.labels[rows], minlength=len(self.classes)).tolist()
        return counts


def require_memory(source: object, nbytes: int) -> None:
    usable = machine.usable_memory()
    if nbytes * COPIES > usable:
        raise InputError(
            f"{source}: training on {nbytes / 1e9:,.1f} GB of images needs {COPIES} times that in memory, "
            f"and {usable / 1e9:,.1f} GB is free. Use fewer images, or a smaller data.size"
        )
