"""The tiny backbone as (channels, height, width, batch), which XLA compiles well for a CPU.

With the batch last, every pooling and gate runs over contiguous rows, and convolutions become loops and
matrix products, which are several times faster than XLA's own convolution with few channels.
"""

from itertools import pairwise

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from cbam_cli.layers.attention import Attention
from cbam_cli.layers.layout import Tensor
from cbam_cli.models.starting_weights import named_layers
from cbam_cli.training.fast import stem_and_head
from cbam_cli.training.fast.gate_convolution import banded, shifted
from cbam_cli.training.fast.xla_layout import XlaLayout, computed_once, unrolls

ELEMENTWISE = (keras.activations.linear, keras.activations.relu, keras.activations.sigmoid)


class BatchLast(XlaLayout):
    channels, rows, columns = 0, 1, 2
    most_slices = 32  # more take long to compile

    def dense(self, layer: keras.layers.Dense, features: Tensor) -> Tensor:
        product = tf.matmul(layer.kernel, tf.reshape(features, [features.shape[0], -1]), transpose_a=True)
        return finished(layer, tf.reshape(product, [-1, *features.shape[1:]]))

    def conv(self, layer: keras.layers.Conv2D, features: Tensor) -> Tensor:
        convolve = shifted if unrolls(int(np.prod(layer.kernel.shape))) else banded
        return finished(layer, convolve(tf.convert_to_tensor(layer.kernel), computed_once(features)))

    def norm(self, layer: keras.layers.BatchNormalization, features: Tensor, training: bool) -> Tensor:
        return tf.transpose(layer(tf.transpose(features, [1, 2, 3, 0]), training=training), [3, 0, 1, 2])


BATCH_LAST = BatchLast()


def supports(model: keras.Model) -> bool:
    """Whether `forward` does all that this model does. If not, the model takes the ordinary path."""
    _, stem, *blocks, flatten, head = model.layers
    is_chain = all(after.input is before.output for before, after in pairwise(model.layers))
    has_stem = _is_plain_conv(stem, "valid") and stem.use_bias and stem.activation is keras.activations.relu
    ends = has_stem and type(flatten) is keras.layers.Flatten and _is_part(head)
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
    """The logits of a chain of layers. The head's kernel must be in our order: see `orders`."""
    _, stem, *blocks, _, head = model.layers
    features = stem_and_head.stem(stem, pixels)
    for block in blocks:
        features = block.attend(features, BATCH_LAST, training)
    batch = pixels.shape[0]
    logits = stem_and_head.head(tf.reshape(head.kernel, [head.units, -1]), tf.reshape(features, [-1, batch]))
    # Were the bias added anew for the loss, XLA would copy all the weights to keep it through their update.
    return tf.transpose(computed_once(finished(head, tf.reshape(logits, [-1, 1, 1, batch])))[:, 0, 0])


def orders(model: keras.Model) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where Keras, and where a checkpoint, keeps each of our trainable weights, counted through them all.

    Only the head's kernel moves. Ours is (classes, channels, height, width), and Keras's is (height, width,
    channels, classes). A checkpoint's is (channels, height, width, classes).
    """
    *_, flatten, head = model.layers
    height, width, channels = flatten.input.shape[1:]
    in_keras, in_checkpoint = [], []
    start = 0
    for weight in model.trainable_weights:
        places = start + np.arange(np.prod(weight.shape))
        start += len(places)
        is_head = weight is head.kernel
        in_keras.append(
            places.reshape(height, width, channels, -1).transpose(3, 2, 0, 1) if is_head else places
        )
        in_checkpoint.append(places.reshape(-1, head.units).T if is_head else places)
    return np.concatenate(in_keras, axis=None), np.concatenate(in_checkpoint, axis=None)


def finished(layer: keras.layers.Layer, output: Tensor) -> Tensor:
    return layer.activation(output + tf.reshape(layer.bias, [-1, 1, 1, 1]) if layer.use_bias else output)
