"""The gradient of a wide convolution's input, as another forward convolution.

oneDNN's own kernel for it is up to fifteen times slower than its forward one when there are many channels.
"""

from collections.abc import Callable
from functools import partial

import keras
import tensorflow as tf

from cbam_cli.layers.layout import Tensor

FEWEST_FILTERS = 256


def speed_wide_convolutions(model: keras.Model) -> None:
    """Changes how the layers compute, and not what they compute or how they are saved."""
    for layer in model.layers:
        if type(layer) is keras.layers.Conv2D and layer.filters >= FEWEST_FILTERS and _is_ordinary(layer):
            layer.convolution_op = partial(_convolution, layer)


def _is_ordinary(layer: keras.layers.Conv2D) -> bool:
    is_dense = layer.groups == 1 and layer.dilation_rate == (1, 1)
    return bool(is_dense and layer.data_format == "channels_last" and layer.compute_dtype == "float32")


def _convolution(layer: keras.layers.Conv2D, inputs: Tensor, kernel: Tensor) -> Tensor:
    form = {"strides": [1, *layer.strides, 1], "padding": layer.padding.upper()}

    @tf.custom_gradient
    def convolve(inputs: Tensor, kernel: Tensor) -> tuple[Tensor, Callable[[Tensor], tuple[Tensor, Tensor]]]:
        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
            by_kernel = tf.raw_ops.Conv2DBackpropFilter(
                input=inputs, filter_sizes=kernel.shape, out_backprop=upstream, **form
            )
            mirrored = tf.transpose(tf.reverse(kernel, [0, 1]), [0, 1, 3, 2])
            return tf.nn.conv2d(_spread(layer, upstream, inputs.shape), mirrored, 1, "VALID"), by_kernel

        return tf.nn.conv2d(inputs, kernel, **form), gradients

    return convolve(inputs, tf.convert_to_tensor(kernel))


def _spread(layer: keras.layers.Conv2D, upstream: Tensor, input_shape: tf.TensorShape) -> Tensor:
    """Each output's gradient at the last input that it read, with zeros between and around them."""
    _, height, width, filters = upstream.shape
    down, across = layer.strides
    if (down, across) != (1, 1):
        gaps = [[0, 0], [0, 0], [0, down - 1], [0, 0], [0, (across - 1) * filters]]
        padded = tf.pad(tf.reshape(upstream, [-1, height, 1, width, filters]), gaps)
        upstream = tf.reshape(padded, [-1, height * down, width * across, filters])
    margins = []
    for axis, (window, stride) in enumerate(zip(layer.kernel_size, layer.strides, strict=True), 1):
        length, spread = input_shape[axis], upstream.shape[axis]
        padding = max(0, spread - stride + window - length) // 2
        margins.append([window - 1 - padding, max(0, length + padding - spread)])
    ends = [input_shape[axis] + window - 1 for axis, window in enumerate(layer.kernel_size, 1)]
    return tf.pad(upstream, [[0, 0], *margins, [0, 0]])[:, : ends[0], : ends[1]]
