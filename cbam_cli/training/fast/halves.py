"""Carries a batch through a network as two halves, so that two cores can work on it.

Each operation has one thread, so that its sums have one order whatever the number of cores.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import keras
import tensorflow as tf

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.private import has_onednn
from cbam_cli.training.fast import flags
from cbam_cli.training.fast.loops import inlined, kept

BY_IMAGE = (keras.layers.ReLU, keras.layers.Add, keras.layers.ZeroPadding2D, keras.layers.MaxPooling2D)


def can_keep_halves() -> bool:
    """The loops were tuned on x86, and `winograd_rows` needs oneDNN's gradients of a grouped convolution."""
    return flags.is_x86() and has_onednn()


def joined(halves: Sequence[Tensor]) -> Tensor:
    """An ordinary tensor, which is computed only if some layer reads it rather than its halves."""
    whole = tf.concat(halves, axis=0)
    whole.halves = halves
    return whole


def is_halved(features: Tensor) -> bool:
    return hasattr(features, "halves")


def halves_of(features: Tensor) -> Sequence[Tensor]:
    sizes = [features.shape[0] // 2, (features.shape[0] + 1) // 2]
    return list(features.halves if is_halved(features) else tf.split(features, sizes))


def by_halves(function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
    """For a function that treats each image alone. If any input is in halves, so is the output."""
    if any(map(is_halved, inputs)) and len({each.shape[0] for each in inputs}) == 1:
        return joined([*map(function, *map(halves_of, inputs), strict=True)])
    return function(*inputs)


@contextmanager
def halves_kept(model: keras.Model) -> Iterator[None]:
    """For tracing."""
    layers = [layer for layer in model.layers if type(layer) in BY_IMAGE]
    for layer in layers:
        layer.call = partial(_called, layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.call


def _called(layer: keras.layers.Layer, inputs: Tensor | Sequence[Tensor]) -> Tensor:
    is_relu = type(layer) is keras.layers.ReLU and not (layer.negative_slope or layer.threshold)
    if is_relu and (rectified := getattr(inputs, "rectified", None)):  # as `halved_norm` offers
        return rectified(layer.max_value)
    if is_relu and layer.max_value is None and (summands := getattr(inputs, "summands", None)):
        return by_halves(_rectified_sum, *summands)

    def call(*parts: Tensor) -> Tensor:
        return type(layer).call(layer, tf.nest.pack_sequence_as(inputs, parts))

    terms = tf.nest.flatten(inputs)
    outputs = by_halves(call, *terms)
    are_alike = all((each.shape, each.dtype) == (outputs.shape, outputs.dtype) for each in terms)
    if type(layer) is keras.layers.Add and is_halved(outputs) and are_alike:
        outputs.summands = terms  # for a ReLU that follows, which then takes no further pass
    return outputs


@tf.custom_gradient
def _rectified_sum(*terms: Tensor) -> Tensor:
    output = kept(_relu_of_sum(*terms))  # or each unit's loops would redo all the earlier sums
    return output, lambda upstream: [tf.raw_ops.ReluGrad(gradients=upstream, features=output)] * len(terms)


@inlined
def _relu_of_sum(*terms: Tensor) -> Tensor:
    return tf.nn.relu(tf.add_n(terms))
