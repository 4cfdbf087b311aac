"""Summaries of gates: whether they vary at all, and small pictures of them."""

import numpy as np

from cbam_cli.data.dataset import Integers, Pixels
from cbam_cli.gate_maps import GateMap
from cbam_cli.training.inference import Floats, Inference
from cbam_cli.training.measures import grids

INACTIVE_BELOW = 1e-6


class GateStatistics:
    """Of each element of one gate, across images."""

    def __init__(self, first: Floats) -> None:
        self.count = 0
        self._origin = first[
            0
        ].copy()  # sums are taken from here, so that a constant gate has exactly no spread
        self._low, self._high = np.zeros_like(self._origin), np.zeros_like(self._origin)
        self._sum, self._squares = np.zeros(self._origin.shape), np.zeros(self._origin.shape)

    def add(self, gate: Floats) -> None:
        offsets = gate - self._origin
        self.count += len(gate)
        self._low, self._high = np.minimum(self._low, offsets.min(0)), np.maximum(self._high, offsets.max(0))
        self._sum += offsets.sum(0)
        self._squares += np.square(offsets).sum(0)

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


def watched(inference: Inference, images: Pixels) -> tuple[Floats, dict[str, GateStatistics]]:
    """The logits and each gate's statistics, from one pass."""
    batches, statistics = [], {}
    for logits, gates in inference.batches(images):
        batches.append(logits)
        for name, gate in gates.items():
            if name not in statistics:
                statistics[name] = GateStatistics(gate)
            statistics[name].add(gate)
    return np.concatenate(batches), statistics


def gate_maps(inference: Inference, images: Pixels) -> list[GateMap]:
    """A gate with positions is averaged over its channels, and spread over its block's grid."""
    maps: dict[str, list[Floats]] = {}
    for _, gates in inference.batches(images):
        for name, gate in gates.items():
            if gate.shape[1:3] == (1, 1):
                picture = gate[:, 0, 0]
            else:
                picture = np.broadcast_to(
                    gate.mean(axis=3), (len(gate), *inference.blocks[name].output.shape[1:3])
                )
            maps.setdefault(name, []).append(picture)
    places = grids(inference.network.model) if maps else {}
    return [
        GateMap(name, np.concatenate(each), places[inference.blocks[name].name])
        for name, each in maps.items()
    ]


def sample_rows(labels: Integers, most: int = 10) -> Integers:
    """The first image of each class: the same images for every run on these data."""
    return np.unique(labels, return_index=True)[1][:most]
