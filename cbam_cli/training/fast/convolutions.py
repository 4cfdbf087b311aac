"""Chooses how each convolution is computed."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

import keras
import tensorflow as tf

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.building import BLOCK_NAME
from cbam_cli.models.starting_weights import named_layers
from cbam_cli.system import machine
from cbam_cli.training.fast import first_layer, gradients, strided, winograd, winograd_rows, winograd_tiles
from cbam_cli.training.fast.halves import halves_kept, halves_of, joined
from cbam_cli.training.fast.low_precision import without_casts

KINDS = (keras.layers.Conv2D, keras.layers.DepthwiseConv2D)
Form = tuple[tuple[int, int], tuple[int, int], str]  # a kernel's size, strides and padding
PLAIN_3X3 = ((3, 3), (1, 1), "same")
STRIDED = (((3, 3), (2, 2), "same"), ((1, 1), (2, 2), "same"))
FEWEST_VALUES_TO_HALVE = 2**15  # of an input; below that, waking a second core takes as long
FEWEST_VALUES_TO_KEEP_HALVED = 2**17  # of an output; below that, calling XLA takes what it saves


@dataclass(frozen=True)
class Plan:
    on_cpu: bool
    training: bool = False
    precision: str = "float32"
    keeps_halves: bool = False  # for the next layers, which then compile loops for them


@contextmanager
def fast_convolutions(model: keras.Model, plan: Plan) -> Iterator[None]:
    """For tracing. It changes how the layers compute and, but for the precision, not what they compute."""
    layers = {each: path for path, each in named_layers(model) if type(each) in KINDS and _is_ordinary(each)}
    for layer, path in layers.items():
        its_plan = replace(plan, precision="float32") if BLOCK_NAME.match(path) else plan
        layer.call = partial(_convolved, layer, its_plan)
    try:
        with halves_kept(model), without_casts(model) if plan.precision == "bfloat16" else nullcontext():
            yield
    finally:
        for layer in layers:
            del layer.call


def _is_ordinary(layer: keras.layers.Layer) -> bool:
    is_dense = getattr(layer, "groups", 1) == 1 and layer.dilation_rate == (1, 1)
    return is_dense and (layer.data_format, layer.compute_dtype) == ("channels_last", "float32")


def _convolved(layer: keras.layers.Layer, plan: Plan, inputs: Tensor) -> Tensor:
    stock = partial(type(layer).call, layer)
    if not inputs.shape.is_fully_defined():  # as a plug-in's may be
        return stock(tf.cast(inputs, "float32"))
    values, has_several = inputs.shape.num_elements(), inputs.shape[0] >= 4  # two for each half
    is_worth_halving = plan.on_cpu and plan.training and has_several and values >= FEWEST_VALUES_TO_HALVE
    parts = halves_of(inputs) if is_worth_halving else [inputs]
    is_large = math.prod(layer.compute_output_shape(inputs.shape)) >= FEWEST_VALUES_TO_KEEP_HALVED
    plan = replace(plan, keeps_halves=plan.keeps_halves and is_worth_halving and is_large)
    if type(layer) is keras.layers.Conv2D:
        outputs = [_finished(layer, each) for each in _products(layer, plan, inputs, parts)]
    else:
        outputs = [*map(stock, parts)]
    return joined(outputs) if plan.keeps_halves and len(outputs) == 2 else tf.concat(outputs, axis=0)


def _products(
    layer: keras.layers.Conv2D, plan: Plan, inputs: Tensor, parts: Sequence[Tensor]
) -> list[Tensor]:
    """One for each part of the inputs, or one for the whole."""
    form = (layer.kernel_size, layer.strides, layer.padding)
    if plan.on_cpu and plan.precision == "float32":
        if plan.keeps_halves and (products := _between_loops(form, inputs.shape, parts, layer.kernel)):
            return products
        if form == PLAIN_3X3 and (side := winograd.best_side(inputs.shape, layer.filters)):
            return [winograd.convolve(inputs, layer.kernel, side)]
    kernel = tf.cast(layer.kernel, plan.precision)
    if plan.keeps_halves and form == PLAIN_3X3 and inputs.shape[3] <= first_layer.MOST_CHANNELS:
        return [first_layer.convolve(tf.cast(part, plan.precision), kernel) for part in parts]
    conv2d = gradients.conv2d if plan.on_cpu and plan.training else tf.nn.conv2d
    return [
        direct(tf.cast(part, plan.precision), kernel, layer.strides, layer.padding, conv2d) for part in parts
    ]


def _between_loops(form: Form, shape: Sequence[int], parts: Sequence[Tensor], kernel: Tensor) -> list[Tensor]:
    """The parts' products by a method that has loops of its own. Empty if none would be quicker."""
    if machine.vector_floats() == machine.AVX512_FLOATS:
        if form == PLAIN_3X3 and (rows := winograd_rows.best_side(shape, kernel.shape[3])):
            return winograd_rows.convolve(parts, kernel, rows)
    elif form == PLAIN_3X3 and (rows := winograd_tiles.best_side(shape, kernel.shape[3])):
        return winograd_tiles.convolve(parts, kernel, rows)
    elif form in STRIDED and strided.suits(shape):
        return [strided.convolve(part, kernel) for part in parts]
    return []


def _finished(layer: keras.layers.Conv2D, product: Tensor) -> Tensor:
    if layer.autocast or layer.use_bias:  # or else `without_casts` keeps its map rounded
        product = tf.cast(product, "float32")
    return layer.activation(tf.nn.bias_add(product, layer.bias) if layer.use_bias else product)


def direct(
    inputs: Tensor,
    kernel: Tensor,
    strides: tuple[int, int],
    padding: str,
    conv2d: Callable[..., Tensor] = tf.nn.conv2d,
) -> Tensor:
    if inputs.shape[0] == 1:  # under AVX2, oneDNN takes hundreds of times as long over a lone image
        return direct(tf.concat([inputs, inputs], axis=0), kernel, strides, padding, conv2d)[:1]
    sides, windows = inputs.shape[1:3], kernel.shape[:2]
    # oneDNN 3.14 overruns a buffer in the gradient of a strided 1×1 kernel, if a vector is part full.
    if windows == (1, 1) and inputs.shape[3] % machine.AVX512_FLOATS:
        return conv2d(inputs[:, :: strides[0], :: strides[1]], kernel, (1, 1), "VALID")
    if padding == "valid" or (sides[0] >= windows[0] and sides[1] >= windows[1]):
        return conv2d(inputs, kernel, strides, padding.upper())
    # It takes a hundred times as long over a kernel that is larger than its map, unless we pad for it.
    taps, margins = [], []
    for side, window, stride in zip(sides, windows, strides, strict=True):
        travel = (side - 1) // stride * stride
        before = max(0, travel + window - side) // 2
        first, end = max(0, before - travel), min(window, before + side)  # the others meet only padding
        taps.append(slice(first, end))
        margins.append([before - first, max(0, travel + end - before - side)])
    return conv2d(tf.pad(inputs, [[0, 0], *margins, [0, 0]]), kernel[tuple(taps)], strides, "VALID")
