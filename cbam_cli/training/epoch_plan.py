"""What an epoch will do, drawn beforehand from the seed and the epoch's number alone."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cbam_cli.config.schema import Train
from cbam_cli.data.dataset import Integers, Subset
from cbam_cli.randomness import stream

MOST_DEGREES = 15
MOST_ZOOM = 1.15


class EpochPlan(NamedTuple):
    order: Integers  # of the images
    shifts: Integers  # (down, right) for each image
    flips: NDArray[np.bool_]  # likewise
    angles: NDArray[np.float32]
    zooms: NDArray[np.float32]
    rates: NDArray[np.float32]  # the learning rate of each step
    class_weights: NDArray[np.float32]


def plan_epoch(settings: Train, split: Subset, classes: int, seed: int, epoch: int) -> EpochPlan:
    count = len(split)
    shifts, flips = np.zeros((count, 2), np.int64), np.zeros((count, 2), bool)
    angles, zooms = np.zeros(count), np.ones(count)
    if "shift" in settings.augment:
        reach = np.maximum(1, np.array(split.images.shape[1:3]) // 10)
        shifts = stream(seed, "shift", epoch).randint(-reach, reach + 1, (count, 2), np.int64)
    if "flip" in settings.augment:
        flips[:, 1] = stream(seed, "flip", epoch).rand(count) < 0.5
    if "flip-vertical" in settings.augment:
        flips[:, 0] = stream(seed, "flip-vertical", epoch).rand(count) < 0.5
    if "rotate" in settings.augment:
        angles = np.radians(stream(seed, "rotate", epoch).uniform(-MOST_DEGREES, MOST_DEGREES, count))
    if "zoom" in settings.augment:
        zooms = MOST_ZOOM ** stream(seed, "zoom", epoch).uniform(-1, 1, count)

    steps = math.ceil(count / settings.batch_size)
    rates = np.full(steps, settings.learning_rate)
    if settings.schedule == "cosine":
        done = ((epoch - 1) * steps + np.arange(steps)) / (settings.epochs * steps)
        rates *= (1 + np.cos(np.pi * done)) / 2

    weights = np.ones(classes)
    if settings.class_weight == "balanced":
        counts = np.bincount(split.labels, minlength=classes)
        weights = count / (np.count_nonzero(counts) * np.maximum(counts, 1))

    order = stream(seed, "order", epoch).permutation(count).astype(np.int64)
    return EpochPlan(
        order, shifts, flips, *(each.astype(np.float32) for each in (angles, zooms, rates, weights))
    )
