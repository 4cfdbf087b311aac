"""Sums over a channels-last map, inside XLA's loops. XLA's own reduction first writes out its whole input."""

import numpy as np
import tensorflow as tf

from cbam_cli.layers.layout import Axes, Tensor
from cbam_cli.models.private import optimization_barrier
from cbam_cli.system.machine import AVX2_FLOATS

MOST_SLICES = 4  # more can fall in one set of the cache, and push each other out
FEW_CHANNELS = range(AVX2_FLOATS, 64 + 1, AVX2_FLOATS)


def total(values: Tensor, axis: Axes) -> Tensor:
    """Keeps the axes."""
    axes, last = np.atleast_1d(axis).tolist(), values.shape.rank - 1
    if axes == [last] and values.shape[last] in FEW_CHANNELS:
        return _over_channels(values)
    if axes and last not in axes:
        count = max(each for each in range(1, MOST_SLICES + 1) if values.shape[axes[0]] % each == 0)
        values = _slices_added(values, count, axes[0])
    return tf.reduce_sum(values, axes, keepdims=True)


def _over_channels(values: Tensor) -> Tensor:
    """XLA's reduction also pays for each position, which is most of its time with few channels."""
    vectors = _slices_added(values, values.shape[-1] // AVX2_FLOATS, -1)
    lanes = tf.unstack(optimization_barrier(tf.reshape(vectors, [-1, AVX2_FLOATS])), axis=1)
    return tf.reshape(optimization_barrier(tf.add_n(lanes)), [*values.shape[:-1], 1])


def _slices_added(values: Tensor, count: int, axis: int) -> Tensor:
    return optimization_barrier(tf.add_n(tf.split(values, count, axis)))
