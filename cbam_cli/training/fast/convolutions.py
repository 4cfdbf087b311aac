"""Chooses how each convolution is computed."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

import keras
import tensorflow as tf

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.building import BLOCK_NAME
from cbam_cli.models.starting_weights import named_layers
from cbam_cli.training.fast import winograd
from cbam_cli.training.fast.low_precision import without_casts

KINDS = (keras.layers.Conv2D, keras.layers.DepthwiseConv2D)
WIDEST_VECTOR = 16  # floats
FEWEST_VALUES_TO_HALVE = 2**15  # of an input; below that, waking a second core takes as long


@contextmanager
def fast_convolutions(
    model: keras.Model, on_cpu: bool, training: bool = False, precision: str = "float32"
) -> Iterator[None]:
    """For tracing. It changes how the layers compute and, but for the precision, not what they compute."""
    layers = {each: path for path, each in named_layers(model) if type(each) in KINDS and _is_ordinary(each)}
    for layer, path in layers.items():
        layer.call = partial(
            _convolved, layer, on_cpu, training, "float32" if BLOCK_NAME.match(path) else precision
        )
    try:
        with without_casts(model) if precision == "bfloat16" else nullcontext():
            yield
    finally:
        for layer in layers:
            del layer.call


def _is_ordinary(layer: keras.layers.Layer) -> bool:
    is_dense = getattr(layer, "groups", 1) == 1 and layer.dilation_rate == (1, 1)
    return is_dense and (layer.data_format, layer.compute_dtype) == ("channels_last", "float32")


def _convolved(
    layer: keras.layers.Layer, on_cpu: bool, training: bool, precision: str, inputs: Tensor
) -> Tensor:
    stock = partial(type(layer).call, layer)
    if not inputs.shape.is_fully_defined():  # as a plug-in's may be
        return stock(tf.cast(inputs, "float32"))
    # Each operation has one thread, so that its sums have one order. Half a batch each lets two cores work.
    batch, parts = inputs.shape[0], [inputs]
    if on_cpu and training and batch > 1 and inputs.shape.num_elements() >= FEWEST_VALUES_TO_HALVE:
        parts = tf.split(inputs, [batch // 2, batch - batch // 2])
    if type(layer) is not keras.layers.Conv2D:
        return tf.concat([stock(part) for part in parts], axis=0)

    is_3x3 = (layer.kernel_size, layer.strides, layer.padding) == ((3, 3), (1, 1), "same")
    if (
        on_cpu
        and is_3x3
        and precision == "float32"
        and (side := winograd.best_side(inputs.shape, layer.filters))
    ):
        output = winograd.convolve(inputs, layer.kernel, side)
    else:
        kernel = tf.cast(layer.kernel, precision)
        outputs = [_direct(tf.cast(part, precision), kernel, layer.strides, layer.padding) for part in parts]
        output = tf.concat(outputs, axis=0)
    if layer.autocast or layer.use_bias:  # or else `without_casts` keeps its map rounded
        output = tf.cast(output, "float32")
    return layer.activation(tf.nn.bias_add(output, layer.bias) if layer.use_bias else output)


def _direct(inputs: Tensor, kernel: Tensor, strides: tuple[int, int], padding: str) -> Tensor:
    sides, windows = inputs.shape[1:3], kernel.shape[:2]
    # oneDNN 3.14 overruns a buffer in the gradient of a strided 1×1 kernel, if a vector is part full.
    if windows == (1, 1) and inputs.shape[3] % WIDEST_VECTOR:
        return tf.nn.conv2d(inputs[:, :: strides[0], :: strides[1]], kernel, 1, "VALID")
    if padding == "valid" or (sides[0] >= windows[0] and sides[1] >= windows[1]):
        return tf.nn.conv2d(inputs, kernel, strides, padding.upper())
    # It takes a hundred times as long over a kernel that is larger than its map, unless we pad for it.
    taps, margins = [], []
    for side, window, stride in zip(sides, windows, strides, strict=True):
        travel = (side - 1) // stride * stride
        before = max(0, travel + window - side) // 2
        first, end = max(0, before - travel), min(window, before + side)  # the others meet only padding
        taps.append(slice(first, end))
        margins.append([before - first, max(0, travel + end - before - side)])
    return tf.nn.conv2d(tf.pad(inputs, [[0, 0], *margins, [0, 0]]), kernel[tuple(taps)], strides, "VALID")
