"""The tiny backbone as (channels, height, width, batch), which XLA compiles well for a CPU.

With the batch last, every pooling and gate runs over contiguous rows, and convolutions become matrix
products, which are several times faster than XLA's own convolution when there are few channels.
"""

from itertools import pairwise

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from cbam_cli.layers.attention import Attention
from cbam_cli.layers.layout import Tensor
from cbam_cli.models.building import HEAD
from cbam_cli.models.private import optimization_barrier
from cbam_cli.models.starting_weights import named_layers
from cbam_cli.training.fast.xla_layout import XlaLayout, computed_once

ELEMENTWISE = (keras.activations.linear, keras.activations.relu, keras.activations.sigmoid)
MOST_FILTERS_TO_REPACK = 32


class BatchLast(XlaLayout):
    channels, rows, columns = 0, 1, 2
    most_slices = 32  # more take long to compile

    def dense(self, layer: keras.layers.Dense, features: Tensor) -> Tensor:
        product = tf.matmul(layer.kernel, tf.reshape(features, [features.shape[0], -1]), transpose_a=True)
        return _finished(layer, tf.reshape(product, [-1, *features.shape[1:]]))

    def conv(self, layer: keras.layers.Conv2D, features: Tensor) -> Tensor:
        if layer.padding == "same":
            return _finished(layer, _banded_conv(layer, features))
        return layer.activation(_windowed_conv(layer, features))

    def norm(self, layer: keras.layers.BatchNormalization, features: Tensor, training: bool) -> Tensor:
        return tf.transpose(layer(tf.transpose(features, [1, 2, 3, 0]), training=training), [3, 0, 1, 2])


BATCH_LAST = BatchLast()


def supports(model: keras.Model) -> bool:
    """Whether `forward` does all that this model does. If not, the model takes the ordinary path."""
    _, stem, *blocks, flatten, head = model.layers
    is_chain = all(after.input is before.output for before, after in pairwise(model.layers))
    ends = _is_plain_conv(stem, "valid") and type(flatten) is keras.layers.Flatten and _is_part(head)
    return (
        is_chain and ends and len(model.operations) == len(model.layers) and all(map(supports_block, blocks))
    )


def supports_block(block: keras.layers.Layer) -> bool:
    parts = [block, *(layer for _, layer in named_layers(block))]
    return isinstance(block, Attention) and all(map(_is_part, parts))


def _is_part(layer: keras.layers.Layer) -> bool:
    if layer.compute_dtype != "float32" or layer.activity_regularizer:
        return False
    if isinstance(layer, Attention):
        return bool(vars(type(layer)).get("any_layout"))  # not inherited: a subclass may do anything
    if type(layer) is keras.layers.BatchNormalization:
        return layer.axis in (-1, 3)
    if type(layer) is keras.layers.Dense:
        return layer.activation in ELEMENTWISE
    return _is_plain_conv(layer, "same") and layer.filters == 1 and layer.strides == (1, 1)


def _is_plain_conv(layer: keras.layers.Layer, padding: str) -> bool:
    if type(layer) is not keras.layers.Conv2D or layer.activation not in ELEMENTWISE:
        return False
    is_square = len(set(layer.kernel_size)) == len(set(layer.strides)) == 1 and layer.kernel_size[0] % 2 == 1
    return is_square and (layer.padding, layer.dilation_rate, layer.groups) == (padding, (1, 1), 1)


def forward(model: keras.Model, pixels: Tensor, training: bool) -> Tensor:
    """The logits of a chain of layers. The head's kernel must have its rows in `head_rows` order."""
    batch = pixels.shape[0]
    features = tf.cast(optimization_barrier(tf.transpose(pixels, [3, 1, 2, 0])), "float32") / 255
    for layer in model.layers[1:]:
        if isinstance(layer, Attention):
            features = layer.attend(features, BATCH_LAST, training)
        elif isinstance(layer, keras.layers.Conv2D):
            features = BATCH_LAST.conv(layer, features)
        elif isinstance(layer, keras.layers.Flatten):
            features = tf.reshape(features, [-1, 1, 1, batch])
        else:
            features = BATCH_LAST.dense(layer, features)
    return tf.transpose(features[:, 0, 0])


def head_rows(model: keras.Model) -> dict[int, NDArray[np.intp]]:
    """Keras flattens with channels last and we with channels first; reordering the kernel once is free."""
    shape = model.get_layer("flatten").input.shape[1:]
    rows = np.arange(np.prod(shape)).reshape(shape).transpose(2, 0, 1).ravel()
    return {id(model.get_layer(HEAD).kernel): rows}


def _finished(layer: keras.layers.Layer, output: Tensor) -> Tensor:
    return layer.activation(output + tf.reshape(layer.bias, [-1, 1, 1, 1]) if layer.use_bias else output)


def _windowed_conv(layer: keras.layers.Conv2D, features: Tensor) -> Tensor:
    """Valid padding: the kernel times a stack of shifted slices. Its input's gradient would be slow."""
    size, stride = layer.kernel_size[0], layer.strides[0]
    height, width = (side - size + 1 for side in features.shape[1:3])
    features = computed_once(features)
    slices = [features[:, i : i + height : stride, j : j + width : stride] for i, j in np.ndindex(size, size)]
    kernel = tf.reshape(layer.kernel, [-1, layer.filters])
    if layer.use_bias:  # as one more tap, which spares its gradient a pass over the map
        kernel = tf.concat([kernel, tf.expand_dims(layer.bias, 0)], axis=0)
        slices.append(tf.ones_like(slices[0][:1]))
    windows = tf.reshape(tf.concat(slices, axis=0), [kernel.shape[0], -1])
    return computed_once(tf.reshape(_filtered(kernel, windows), [-1, *slices[0].shape[1:]]))


@tf.custom_gradient
def _filtered(kernel: Tensor, windows: Tensor) -> Tensor:
    def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
        # XLA repacks a product's second operand, which pays only if that fills a vector or two.
        if kernel.shape[1] <= MOST_FILTERS_TO_REPACK:
            by_kernel = tf.matmul(windows, upstream, transpose_b=True)
        else:
            by_kernel = _transposed(tf.matmul(upstream, windows, transpose_b=True))
        return by_kernel, kernel @ upstream

    return _transposed(kernel) @ windows, gradients


def _transposed(matrix: Tensor) -> Tensor:
    """Flat at the barrier, or XLA skips the transposition and then falls back on a slower product."""
    return tf.reshape(optimization_barrier(tf.reshape(tf.transpose(matrix), [-1])), matrix.shape[::-1])


def _banded_conv(layer: keras.layers.Conv2D, features: Tensor) -> Tensor:
    """Same padding, one filter: a banded matrix sums down the rows, and shifted slices along them."""
    size = layer.kernel_size[0]
    channels, height, width, batch = features.shape
    # [tap, output, input] is 1 where that tap of that output reads that input.
    shifts = np.stack([np.eye(height, k=tap - size // 2, dtype=np.float32) for tap in range(size)])
    down = tf.einsum("ijc,ioh->joch", tf.reshape(layer.kernel, [size, size, channels]), shifts)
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
