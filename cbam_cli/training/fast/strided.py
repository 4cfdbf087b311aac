"""Stride-2 convolutions as matrix products, with loops to unfold their windows and to fold them back.

Under AVX2, oneDNN's strided kernels take a third as long again as the products, or more.
"""

import math
from collections.abc import Sequence

import tensorflow as tf

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.private import optimization_barrier
from cbam_cli.system.machine import AVX2_FLOATS
from cbam_cli.training.fast.gradients import unfolded
from cbam_cli.training.fast.loops import compiled, deferred

MOST_VALUES = 2**22  # of a batch; with more, its windows fall out of the cache


def suits(shape: Sequence[int]) -> bool:
    _, height, width, channels = shape
    return height % 2 == width % 2 == channels % AVX2_FLOATS == 0 and math.prod(shape) <= MOST_VALUES


def convolve(maps: Tensor, kernel: Tensor) -> Tensor:
    """With a 1×1 or 3×3 kernel and `same` padding, for a shape that `suits`."""
    (batch, height, width, _), (size, *_, filters) = maps.shape, kernel.shape

    @tf.custom_gradient
    def as_windows(maps: Tensor) -> Tensor:
        windows = compiled(unfolded)(maps, (size, size), (2, 2), (height // 2, width // 2))
        return windows, lambda upstream: _folded(upstream, size, maps.shape)

    matrix = tf.reshape(kernel, [-1, filters])
    # Inside the loop, reshaping the windows would stop it from using vectors.
    product = tf.reshape(as_windows(maps), [-1, matrix.shape[0]]) @ matrix
    return tf.reshape(product, [batch, height // 2, width // 2, -1])


@deferred
def _folded(windows: Tensor, size: int, shape: tf.TensorShape) -> Tensor:
    """The transpose of unfolding."""
    batch, height, width, channels = shape
    taps = tf.reshape(windows, [batch, height // 2, width // 2, size, size, channels])
    taps = tf.transpose(taps, [0, 1, 3, 2, 4, 5])  # as (image, row, its tap, column, its tap, channel)
    if size == 1:
        pairs = tf.pad(taps, [[0, 0], [0, 0], [0, 1], [0, 0], [0, 1], [0, 0]])
    else:
        pairs = (
            taps[:, :, :2, :, :2]
            + _to_next(taps[:, :, :2, :-1, 2:], down=0, across=1)
            + _to_next(taps[:, :-1, 2:, :, :2], down=1, across=0)
            + _to_next(taps[:, :-1, 2:, :-1, 2:], down=1, across=1)
        )
    return tf.reshape(optimization_barrier(pairs), shape)


def _to_next(third: Tensor, down: int, across: int) -> Tensor:
    """A window's third tap is at the same position as the next window's first."""
    return tf.pad(third, [[0, 0], [down, 0], [0, down], [across, 0], [0, across], [0, 0]])
