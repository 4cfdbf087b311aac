"""The tiny backbone's stem and head with the batch last.

XLA's library is quick only where a matrix product's result has long rows, so each is turned that way. A
product over only a few terms is as quick as a loop, which needs neither windows nor a transposition.
"""

from functools import partial

import keras
import numpy as np
import tensorflow as tf

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.private import optimization_barrier
from cbam_cli.training.fast.xla_layout import row_major, transposed, unrolls

MOST_FILTERS_TO_REPACK = 32


def stem(layer: keras.layers.Conv2D, images: Tensor) -> Tensor:
    """A convolution of channels-last uint8 images, with valid padding, a bias and a ReLU."""
    batch, *shape = images.shape
    # Without the barrier, XLA would augment the images inside their transposition.
    columns = transposed(tf.reshape(optimization_barrier(images), [batch, -1]))
    pixels = tf.transpose(tf.reshape(columns, [*shape, batch]), [2, 0, 1, 3])
    shifts = partial(under_taps, size=layer.kernel_size[0], stride=layer.strides[0])
    windows = _windows(shifts(pixels))

    @tf.custom_gradient
    def convolved(taps: Tensor) -> Tensor:
        if unrolls(taps.shape[0]):
            output = _unrolled(taps, shifts(optimization_barrier(_scaled(pixels))))
        else:
            product = tf.reshape(transposed(taps) @ windows, [-1, *layer.output.shape[1:3], batch])
            output = tf.nn.relu(optimization_barrier(product))
        return output, lambda upstream: _by_taps(windows, tf.where(output > 0, upstream, 0.0))

    # The bias is one more tap, which sees white. That spares its gradient a pass over the map.
    return convolved(
        tf.concat([tf.reshape(layer.kernel, [-1, layer.filters]), tf.expand_dims(layer.bias, 0)], 0)
    )


def under_taps(maps: Tensor, size: int, stride: int) -> list[Tensor]:
    """What each position of a square kernel sees, without padding."""
    height, width = (side - size + 1 for side in maps.shape[1:3])
    return [maps[:, i : i + height : stride, j : j + width : stride] for i, j in np.ndindex(size, size)]


def _windows(shifts: list[Tensor]) -> Tensor:
    """A row for each tap. Bytes are moved, and become floats only in their final place."""
    stacked = tf.concat([*shifts, tf.fill([1, *shifts[0].shape[1:]], np.uint8(255))], axis=0)
    return _scaled(optimization_barrier(tf.reshape(stacked, [stacked.shape[0], -1])))


def _unrolled(taps: Tensor, shifts: list[Tensor]) -> Tensor:
    *weights, bias = tf.unstack(tf.reshape(taps, [*taps.shape, 1, 1, 1]))
    maps = [channel for shift in shifts for channel in tf.unstack(shift)]
    return optimization_barrier(tf.nn.relu(tf.add_n([*map(tf.multiply, weights, maps, strict=True)]) + bias))


def _by_taps(windows: Tensor, upstream: Tensor) -> Tensor:
    filters = upstream.shape[0]
    upstream = tf.reshape(optimization_barrier(upstream), [filters, -1])
    # XLA repacks a product's second operand, which pays only if that fills a vector or two.
    if filters <= MOST_FILTERS_TO_REPACK:
        return tf.matmul(windows, upstream, transpose_b=True)
    return transposed(tf.matmul(upstream, windows, transpose_b=True))


def _scaled(pixels: Tensor) -> Tensor:
    return tf.cast(pixels, "float32") / 255


@tf.custom_gradient
def head(kernel: Tensor, features: Tensor) -> Tensor:
    """The kernel has a row for each class, and the features a column for each image."""

    def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
        upstream = row_major(upstream)
        if unrolls(kernel.shape[0]):
            terms = map(tf.multiply, tf.unstack(tf.expand_dims(kernel, 2)), tf.unstack(upstream), strict=True)
            by_features = optimization_barrier(tf.add_n([*terms]))
        else:
            by_features = transposed(kernel) @ upstream
        return tf.matmul(upstream, features, transpose_b=True), by_features

    return kernel @ features, gradients
