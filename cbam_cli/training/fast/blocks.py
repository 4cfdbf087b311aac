"""Attention blocks and the last pooling on channels-last maps, in the forms that a CPU computes fastest."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import keras
import tensorflow as tf

from cbam_cli.layers.attention import Attention
from cbam_cli.layers.layout import Layout, Tensor
from cbam_cli.training.fast.batch_last import biased_and_activated, supports_block
from cbam_cli.training.fast.gate_convolution import banded
from cbam_cli.training.fast.halved_layout import Halved
from cbam_cli.training.fast.low_precision import as_stored, widened
from cbam_cli.training.fast.xla_layout import XlaLayout

HEAD_LAYERS = (keras.layers.GlobalAveragePooling2D, keras.layers.Flatten, keras.layers.Dense)
SWAP = (3, 1, 2, 0)  # between channels last and the batch last, either way


class Banded(XlaLayout):
    def conv(self, layer: keras.layers.Conv2D, features: Tensor) -> Tensor:
        """XLA's convolution is slow with a lone filter."""
        if features.shape[3] > 2:
            return layer(features)
        convolved = banded(layer.kernel, tf.transpose(features, SWAP))
        return tf.transpose(biased_and_activated(layer, convolved), SWAP)


def is_head(model: keras.Model) -> bool:
    """Whether it has only blocks and a classifier, as after a frozen network. XLA is quickest for that."""
    return all(type(layer) in HEAD_LAYERS or supports_block(layer) for layer in model.layers[1:])


@contextmanager
def fast_blocks(model: keras.Model, use_xla: bool) -> Iterator[None]:
    """For tracing."""
    layout = Banded() if use_xla else Halved()
    calls = {layer: partial(_attended, layer, layout) for layer in model.layers if supports_block(layer)}
    calls |= {layer: partial(_pooled, layout) for layer in model.layers if _is_pooling(layer) and not use_xla}
    for layer, call in calls.items():
        layer.call, layer.autocast = call, False
    try:
        yield
    finally:
        for layer in calls:
            del layer.call
            layer.autocast = True


def _attended(block: Attention, layout: Layout, features: Tensor, training: bool = False) -> Tensor:
    return as_stored(block.attend(widened(features), layout, training))


def _is_pooling(layer: keras.layers.Layer) -> bool:
    if type(layer) is not keras.layers.GlobalAveragePooling2D or layer.keepdims:
        return False
    return (layer.data_format, layer.compute_dtype) == ("channels_last", "float32")


def _pooled(layout: Layout, features: Tensor) -> Tensor:
    """Each core pools its own half of the batch."""
    return tf.squeeze(layout.mean(widened(features), (1, 2)), (1, 2))
