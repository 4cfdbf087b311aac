"""The tiny backbone's stem and head with the batch last, as matrix products.

XLA's library is quick only where a product's result has long rows, so each product is turned that way.
"""

import keras
import numpy as np
import tensorflow as tf

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.private import optimization_barrier
from cbam_cli.training.fast.xla_layout import computed_once, row_major, transposed

MOST_FILTERS_TO_REPACK = 32
MOST_CLASSES_TO_UNROLL = 16


def stem(layer: keras.layers.Conv2D, pixels: Tensor) -> Tensor:
    """Valid padding: the kernel times a stack of shifted slices of channels-last uint8 images."""
    (batch, *shape), size, stride = pixels.shape, layer.kernel_size[0], layer.strides[0]
    height, width = (side - size + 1 for side in shape[:2])
    # Bytes are moved, and become floats only in their final place.
    pixels = tf.reshape(transposed(tf.reshape(pixels, [batch, -1])), [*shape, batch])
    pixels = tf.transpose(pixels, [2, 0, 1, 3])
    slices = [pixels[:, i : i + height : stride, j : j + width : stride] for i, j in np.ndindex(size, size)]
    kernel = tf.reshape(layer.kernel, [-1, layer.filters])
    if layer.use_bias:  # as one more tap, of white, which spares its gradient a pass over the map
        kernel = tf.concat([kernel, tf.expand_dims(layer.bias, 0)], axis=0)
        slices.append(tf.fill([1, *slices[0].shape[1:]], np.uint8(255)))
    windows = optimization_barrier(tf.reshape(tf.concat(slices, axis=0), [kernel.shape[0], -1]))
    filtered = _filtered(kernel, tf.cast(windows, "float32") / 255)
    return layer.activation(computed_once(tf.reshape(filtered, [-1, *slices[0].shape[1:]])))


def _filtered(kernel: Tensor, windows: Tensor) -> Tensor:
    @tf.custom_gradient
    def product(kernel: Tensor) -> Tensor:
        def gradient(upstream: Tensor) -> Tensor:
            # XLA repacks a product's second operand, which pays only if that fills a vector or two.
            if kernel.shape[1] <= MOST_FILTERS_TO_REPACK:
                return tf.matmul(windows, upstream, transpose_b=True)
            return transposed(tf.matmul(upstream, windows, transpose_b=True))

        return transposed(kernel) @ windows, gradient

    return product(kernel)


@tf.custom_gradient
def head(kernel: Tensor, features: Tensor) -> Tensor:
    """The kernel has a row for each class, and the features a column for each image."""

    def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
        upstream = row_major(upstream)
        if kernel.shape[0] <= MOST_CLASSES_TO_UNROLL:  # a loop is then as quick, and needs no transposition
            terms = map(tf.multiply, tf.unstack(tf.expand_dims(kernel, 2)), tf.unstack(upstream))
            by_features = optimization_barrier(tf.add_n([*terms]))
        else:
            by_features = transposed(kernel) @ upstream
        return tf.matmul(upstream, features, transpose_b=True), by_features

    return kernel @ features, gradients
