"""A spatial gate's convolution with the batch last: one filter, and same padding."""

import numpy as np
import tensorflow as tf

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.private import optimization_barrier
from cbam_cli.training.fast.stem_and_head import under_taps


@tf.custom_gradient
def shifted(kernel: Tensor, features: Tensor) -> Tensor:
    """A weighted sum of shifted maps. It needs XLA, and suits a kernel with few weights."""
    size, channels = kernel.shape[0], features.shape[0]
    taps = tf.unstack(tf.reshape(kernel, [size * size, channels, 1, 1, 1]))

    def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
        shifts = _shifts(upstream, size)[::-1]
        windows = tf.reshape(tf.concat(shifts, axis=0), [size * size, -1])
        by_kernel = tf.matmul(windows, tf.reshape(features, [channels, -1]), transpose_b=True)
        by_features = optimization_barrier(tf.add_n([*map(tf.multiply, taps, shifts, strict=True)]))
        return tf.reshape(by_kernel, kernel.shape), by_features

    by_channel = tf.add_n([*map(tf.multiply, taps, _shifts(features, size), strict=True)])
    return tf.add_n(tf.split(by_channel, channels)), gradients


def _shifts(features: Tensor, size: int) -> list[Tensor]:
    margin = [size // 2] * 2
    padded = optimization_barrier(tf.pad(features, [[0, 0], margin, margin, [0, 0]]))
    return under_taps(padded, size, stride=1)


def banded(kernel: Tensor, features: Tensor) -> Tensor:
    """A banded matrix sums down the rows, and shifted slices along them."""
    size = kernel.shape[0]
    channels, height, width, batch = features.shape
    # [tap, output, input] is 1 where that tap of that output reads that input.
    shifts = np.stack([np.eye(height, k=tap - size // 2, dtype=np.float32) for tap in range(size)])
    down = tf.einsum("ijc,ioh->joch", tf.reshape(kernel, [size, size, channels]), shifts)
    by_tap = tf.reshape(down, [size * height, -1]) @ tf.reshape(features, [channels * height, -1])
    return _summed_along(tf.reshape(by_tap, [size, height, width, batch]))


@tf.custom_gradient
def _summed_along(by_tap: Tensor) -> Tensor:
    """Each tap's map, shifted along the rows by that tap's offset."""
    size, _, width, _ = by_tap.shape
    margins = [[0, 0], [0, 0], [size // 2, size // 2], [0, 0]]

    def gradient(upstream: Tensor) -> Tensor:
        padded = tf.pad(upstream, margins)
        return tf.concat([padded[:, :, tap : tap + width] for tap in reversed(range(size))], axis=0)

    padded = tf.pad(by_tap, margins)
    return tf.add_n([padded[tap : tap + 1, :, tap : tap + width] for tap in range(size)]), gradient
