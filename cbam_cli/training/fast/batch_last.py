"""The tiny backbone as (channels, height, width, batch), which XLA compiles well for a CPU.

With the batch last, every pooling and gate runs over contiguous rows, and convolutions become loops and
matrix products, which are several times faster than XLA's own convolution with few channels.
"""

from itertools import pairwise

import keras
import numpy as np
import tensorflow as tf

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
        return biased_and_activated(layer, tf.reshape(product, [-1, *features.shape[1:]]))

    def conv(self, layer: keras.layers.Conv2D, features: Tensor) -> Tensor:
        convolve = shifted if unrolls(int(np.prod(layer.kernel.shape))) else banded
        return biased_and_activated(
            layer, convolve(tf.convert_to_tensor(layer.kernel), computed_once(features))
        )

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
    """The logits of a chain of layers. The head's kernel must be in the order `head_order.OURS`."""
    _, stem, *blocks, _, head = model.layers
    features = stem_and_head.stem(stem, pixels)
    for block in blocks:
        features = block.attend(features, BATCH_LAST, training)
    batch = pixels.shape[0]
    logits = stem_and_head.head(tf.reshape(head.kernel, [head.units, -1]), tf.reshape(features, [-1, batch]))
    logits = biased_and_activated(head, tf.reshape(logits, [-1, 1, 1, batch]))
    # Were the bias added anew for the loss, XLA would copy all the weights to keep it through their update.
    return tf.transpose(computed_once(logits)[:, 0, 0])


def biased_and_activated(layer: keras.layers.Layer, output: Tensor) -> Tensor:
    return layer.activation(output + tf.reshape(layer.bias, [-1, 1, 1, 1]) if layer.use_bias else output)
