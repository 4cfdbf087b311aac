"""Labelled images: all that were read, and the splits that a run makes of them."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cbam_cli.errors import InputError
from cbam_cli.system import cache, machine

Pixels = NDArray[np.uint8]
Integers = NDArray[np.int64]
PixelRange = tuple[float, float]  # the values that become 0 and 255
COPIES = 3  # of what is not in the cache: the file, the command's images and its worker's


class Images(Protocol):
    """An array, or whatever stands for one that may be too large for memory."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, rows: Integers, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Rows:
    """Some of the images, which stay where they are until they are read."""

    source: Images
    rows: Integers

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.rows), *self.source.shape[1:])

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Integers, /) -> NDArray[Any]:
        return np.asarray(self.source[self.rows[rows]])


@dataclass(frozen=True)
class Subset:
    images: Images  # (count, height, width, channels)
    labels: Integers  # indices into the data set's classes

    def __len__(self) -> int:
        return len(self.labels)

    def subset(self, rows: Integers) -> Subset:
        return Subset(Rows(self.images, rows), self.labels[rows])

    def take(self, rows: Integers) -> Split:
        return Split(np.asarray(self.images[rows]), self.labels[rows])


@dataclass(frozen=True)
class Split(Subset):
    images: Pixels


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
    def joined(cls, classes: list[str], splits: dict[str, Split]) -> Dataset:
        given = stretches({name: len(split) for name, split in splits.items()})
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


def stretches(sizes: dict[str, int]) -> dict[str, Integers]:
    """The rows of splits that lie end to end."""
    ends = np.cumsum(list(sizes.values()))
    return {name: np.arange(end - sizes[name], end) for name, end in zip(sizes, ends, strict=True)}


def room_for_images(source: object, shape: tuple[int, ...]) -> Pixels:
    """Zeros to fill: a draft in the cache, or else an array in memory."""
    if (draft := cache.draft(shape, np.uint8)) is not None:
        return draft
    hint = (
        f"Lower data.size, or give {cache.path_for().parent} more room (CBAM_CACHE_GB, and a disk to match)"
    )
    require_memory(source, math.prod(shape), hint)
    return np.zeros(shape, np.uint8)


def require_memory(
    source: object, nbytes: int, hint: str = "Save them as image files, which need not fit in memory"
) -> None:
    usable = machine.usable_memory()
    if nbytes * COPIES > usable:
        raise InputError(
            f"{source}: {nbytes / 1e9:,.1f} GB of images need {COPIES} times that in memory, "
            f"and {usable / 1e9:,.1f} GB is free. {hint}"
        )
