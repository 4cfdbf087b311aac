"""Summaries of gates: whether they vary at all, and small pictures of them."""

from typing import NamedTuple

import keras
import numpy as np

from cbam_cli.data.dataset import Images, Integers, Subset
from cbam_cli.inspection.findings import GateMap
from cbam_cli.inspection.gate_reader import GateReader
from cbam_cli.inspection.receptive_fields import grid_of
from cbam_cli.metrics.tally import Floats, log_probabilities

INACTIVE_BELOW = 1e-6


class GateStatistics:
    """Of each element of one gate, across images."""

    def __init__(self, first: Floats, classes: int = 0) -> None:
        self.count = 0
        self._origin = first.copy()  # sums are taken from here, so that a constant gate has exactly no spread
        self._low, self._high = np.zeros_like(first), np.zeros_like(first)
        self._sum, self._squares = np.zeros(first.shape), np.zeros(first.shape)
        self._class_counts = np.zeros(classes)
        self._class_sums = np.zeros((classes, first.shape[2])) if first.shape[:2] == (1, 1) else None

    def add(self, gate: Floats, labels: Integers | None = None) -> None:
        offsets = gate - self._origin
        self.count += len(gate)
        self._low, self._high = np.minimum(self._low, offsets.min(0)), np.maximum(self._high, offsets.max(0))
        self._sum += offsets.sum(0)
        self._squares += np.square(offsets).sum(0)
        if labels is not None and self._class_sums is not None:
            np.add.at(self._class_sums, labels, gate[:, 0, 0])
            np.add.at(self._class_counts, labels, 1)

    @property
    def mean(self) -> Floats:
        return np.asarray(self._origin + self._sum / self.count, np.float32)

    @property
    def spread(self) -> float:
        """The standard deviation across images, averaged over the elements."""
        variance = self._squares / self.count - np.square(self._sum / self.count)
        return float(np.sqrt(np.maximum(variance, 0)).mean())

    @property
    def inactive(self) -> bool:
        return bool((self._high - self._low).max() < INACTIVE_BELOW)

    @property
    def by_class(self) -> Floats | None:
        """The mean of each class and channel, for a gate without positions."""
        if self._class_sums is None:
            return None
        return np.asarray(
            self._class_sums / np.where(self._class_counts, self._class_counts, np.nan)[:, None]
        )


class Watched(NamedTuple):
    guesses: Integers
    chances: Floats  # the log probability of each image's true class
    statistics: dict[str, GateStatistics]


def watched(reader: GateReader, split: Subset, classes: int) -> Watched:
    """In one pass. The logits are not kept, as there may be thousands of classes."""
    guesses, chances, statistics, start = [], [], {}, 0
    for logits, gates in reader.batches(split.images):
        labels = split.labels[start : start + len(logits)]
        guesses.append(logits.argmax(axis=1))
        chances.append(log_probabilities(logits)[np.arange(len(labels)), labels])
        for name, gate in gates.items():
            if name not in statistics:
                statistics[name] = GateStatistics(gate[0], classes)
            statistics[name].add(gate, labels)
        start += len(labels)
    return Watched(np.concatenate(guesses), np.concatenate(chances), statistics)


def inactive_gates(reader: GateReader, images: Images) -> list[str]:
    """Stops as soon as every gate has varied, which is mostly within the first batch."""
    constant: dict[str, GateStatistics] = {}
    for index, (_, gates) in enumerate(reader.batches(images)):
        if index == 0:
            constant = {name: GateStatistics(gate[0]) for name, gate in gates.items()}
        for name, statistics in constant.items():
            statistics.add(gates[name])
        constant = {name: statistics for name, statistics in constant.items() if statistics.inactive}
        if not constant:
            break
    return list(constant)


def gate_maps(reader: GateReader, images: Images, model: keras.Model) -> list[GateMap]:
    """A gate with positions is averaged over its channels, and spread over its block's grid.

    `model` starts from pixels, where the reader may have only its later part.
    """
    maps: dict[str, list[Floats]] = {}
    for _, gates in reader.batches(images):
        for name, gate in gates.items():
            if gate.shape[1:3] == (1, 1):
                picture = gate[:, 0, 0]
            else:
                positions = reader.blocks[name].output.shape[1:3]
                picture = np.broadcast_to(gate.mean(axis=3), (len(gate), *positions))
            maps.setdefault(name, []).append(picture)
    return [
        GateMap(name, np.concatenate(each), grid_of(model, reader.blocks[name].output))
        for name, each in maps.items()
    ]


def sample_rows(labels: Integers, most: int = 10) -> Integers:
    """The first images of each class: the same for every run on these data."""
    classes = np.unique(labels)[:most]
    return np.concatenate([np.flatnonzero(labels == each)[: max(1, 8 // len(classes))] for each in classes])
