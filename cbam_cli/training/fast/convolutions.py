"""Chooses how each convolution is computed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import keras
import tensorflow as tf

from cbam_cli.layers.layout import Tensor
from cbam_cli.training.fast import winograd

KINDS = (keras.layers.Conv2D, keras.layers.DepthwiseConv2D)
FEWEST_VALUES_TO_HALVE = 2**15  # of an input; below that, waking a second core takes as long


@contextmanager
def fast_convolutions(
    model: keras.Model, on_cpu: bool, training: bool = False, precision: str = "float32"
) -> Iterator[None]:
    """For tracing. It changes how the layers compute and, but for the precision, not what they compute."""
    layers = [each for each in model.layers if type(each) in KINDS and _is_ordinary(each)]
    for layer in layers:
        layer.call = partial(_convolved, layer, on_cpu, training, precision)
    try:
        yield
    finally:
        for layer in layers:
            del layer.call


def _is_ordinary(layer: keras.layers.Layer) -> bool:
    is_bare = not layer.use_bias and layer.activation is keras.activations.linear  # as before a norm
    is_dense = getattr(layer, "groups", 1) == 1 and layer.dilation_rate == (1, 1)
    return is_bare and is_dense and (layer.data_format, layer.compute_dtype) == ("channels_last", "float32")


def _convolved(
    layer: keras.layers.Layer, on_cpu: bool, training: bool, precision: str, inputs: Tensor
) -> Tensor:
    if not inputs.shape.is_fully_defined():  # as a plug-in's may be
        return type(layer).call(layer, inputs)
    is_full = type(layer) is keras.layers.Conv2D
    is_3x3 = is_full and (layer.kernel_size, layer.strides, layer.padding) == ((3, 3), (1, 1), "same")
    if (
        on_cpu
        and is_3x3
        and precision == "float32"
        and (side := winograd.best_side(inputs.shape, layer.filters))
    ):
        return winograd.convolve(inputs, layer.kernel, side)
    # Each operation has one thread, so that its sums have one order. Half a batch each lets two cores work.
    is_halved = (
        on_cpu and training and inputs.shape[0] > 1 and inputs.shape.num_elements() >= FEWEST_VALUES_TO_HALVE
    )
    half = inputs.shape[0] // 2
    parts = tf.split(inputs, [half, inputs.shape[0] - half]) if is_halved else [inputs]
    if not is_full:
        return tf.concat([type(layer).call(layer, part) for part in parts], axis=0)
    kernel = tf.cast(layer.kernel, precision)
    outputs = [
        tf.nn.conv2d(tf.cast(part, precision), kernel, layer.strides, layer.padding.upper()) for part in parts
    ]
    return tf.concat([tf.cast(each, "float32") for each in outputs], axis=0)
