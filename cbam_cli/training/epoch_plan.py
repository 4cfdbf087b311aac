"""What an epoch will do, drawn beforehand from the seed and the epoch's number alone."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from cbam_cli.config.schema import Train
from cbam_cli.data.dataset import Split
from cbam_cli.layers.layout import Tensor
from cbam_cli.randomness import stream

MOST_DEGREES = 15
MOST_ZOOM = 1.15


class EpochPlan(NamedTuple):
    order: Tensor  # of the images; int64, since TensorFlow keeps int32 tensors off a GPU
    shifts: Tensor  # (down, right) for each image
    flips: Tensor  # likewise
    angles: Tensor
    zooms: Tensor
    rates: Tensor  # the learning rate of each step
    class_weights: Tensor


def plan_epoch(settings: Train, split: Split, classes: int, seed: int, epoch: int) -> EpochPlan:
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
    floats = [each.astype("float32") for each in (angles, zooms, rates, weights)]
    return EpochPlan(*map(tf.constant, (order, shifts, flips, *floats)))
