"""What is in a data set, and what is wrong with it."""

from dataclasses import dataclass, replace

import numpy as np

from cbam_cli.config.schema import Data
from cbam_cli.data.copies import copy_sets
from cbam_cli.data.copy_counts import CopyCounts
from cbam_cli.data.dataset import Dataset, Integers, Pixels
from cbam_cli.data.fingerprints import fingerprints
from cbam_cli.data.groups import groups_of
from cbam_cli.data.images import decode, fitted, viewable
from cbam_cli.data.loading import load
from cbam_cli.data.scales import quantised_alone
from cbam_cli.data.source import Source
from cbam_cli.data.splits import partitioned, partitions_of
from cbam_cli.errors import InputError
from cbam_cli.events import Listener

PREVIEW = 96


@dataclass(frozen=True)
class Pair:
    first: int  # rows of the data set
    second: int
    crosses_splits: bool
    labels_differ: bool


class Audit:
    """Counts are of the splits before any copy leaves them."""

    def __init__(self, data: Data, listener: Listener) -> None:
        self.data, self.source = data, Source.of(data)
        self._files = self.source.files() if self.source.path else None
        # Files are compared at their own size, so their pixels need not be kept.
        keeps_pixels = not self._files or self._files.kind != "images"
        self.dataset = load(
            self.source if keeps_pixels else replace(self.source, size=(3, 3)),
            listener,
            self._files,
            is_audit=True,
        )
        self.problems = list(self.dataset.findings.unreadable.values())  # why training would be refused
        try:
            self.groups = groups_of(self.dataset, data)
            self.rows = partitioned(self.dataset, data, is_audit=True).rows
        except InputError as error:
            raise InputError("\n".join([*self.problems[:20], f"{self.source.title}: {error}"])) from None
        try:
            self.dropped = partitions_of(self.dataset, data, 0)[0].dropped
        except InputError as error:
            self.dropped = 0
            self.problems.append(str(error))
        self._split_of = np.full(len(self.dataset.everything), "", object)
        for split, rows in self.rows.items():
            self._split_of[rows] = split
        self.sets = _copy_sets(self.dataset)
        self.copies = CopyCounts.of(self.sets, self.dataset.everything.labels, self.rows)

    def pairs(self) -> list[Pair]:
        """Each copy with the first of its set: those with different labels first, then the leaks."""
        labels, splits = self.dataset.everything.labels, self._split_of
        pairs = [
            Pair(first, row, splits[first] != splits[row], bool(labels[first] != labels[row]))
            for row, first in enumerate(self.sets.tolist())
            if row != first
        ]
        return sorted(pairs, key=lambda pair: (not pair.labels_differ, not pair.crosses_splits))

    def split_of(self, row: int) -> str:
        return str(self._split_of[row]) or "unused"

    def class_of(self, row: int) -> str:
        return self.dataset.classes[int(self.dataset.everything.labels[row])]

    def preview(self, row: int) -> Pixels:
        pixels = self.dataset.everything.images[row]
        if self._files and self.dataset.names:
            name = self.dataset.names[row]
            pixels = quantised_alone(
                name, decode(name, self._files.read(name)).values, self.dataset.pixel_range
            )
        shrink = min(1, PREVIEW / max(pixels.shape[:2]))
        height, width = (max(1, round(side * shrink)) for side in pixels.shape[:2])
        return fitted(viewable(pixels), (height, width))


def _copy_sets(dataset: Dataset) -> Integers:
    """A named set is trained on as it was published, but an audit still looks."""
    return copy_sets(fingerprints(dataset.everything.images)) if dataset.copies is None else dataset.copies
