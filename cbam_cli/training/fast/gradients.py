"""A convolution's two gradients on a CPU, each by the quickest way for its shapes, which must be known."""

import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view

from cbam_cli.layers.layout import Tensor
from cbam_cli.system import machine

Strides = tuple[int, int]
MOST_VECTORS_TO_PAIR = 2  # of channels; with more, the multiplications by 0 take what pairing saves


def conv2d(inputs: Tensor, kernel: Tensor, strides: Strides, padding: str) -> Tensor:
    """As `tf.nn.conv2d`."""

    @tf.custom_gradient
    def convolved(inputs: Tensor, kernel: Tensor) -> Tensor:
        def gradients(upstream: Tensor) -> list[Tensor]:
            return [by(inputs, kernel, upstream, strides, padding) for by in (by_input, by_kernel)]

        return tf.nn.conv2d(inputs, kernel, strides, padding), gradients

    return convolved(inputs, tf.convert_to_tensor(kernel))


def by_input(
    inputs: Tensor, kernel: Tensor, upstream: Tensor, strides: Strides = (1, 1), padding: str = "SAME"
) -> Tensor:
    """oneDNN is slow to stride along a row of few channels. So each pair of columns is taken for one."""
    shape = batch, height, width, channels = inputs.shape
    is_narrow = channels <= MOST_VECTORS_TO_PAIR * machine.vector_floats()
    if is_narrow and (kernel.shape[1], strides[1], width % 2) == (3, 2, 0):
        shape, strides = (batch, height, width // 2, 2 * channels), (strides[0], 1)
        padded = tf.pad(kernel, [[0, 0], [0, 1], [0, 0], [0, 0]])
        kernel = tf.reshape(padded, [kernel.shape[0], 2, 2 * channels, -1])
    gradient = tf.raw_ops.Conv2DBackpropInput(
        input_sizes=shape, filter=kernel, out_backprop=upstream, strides=[1, *strides, 1], padding=padding
    )
    return tf.reshape(gradient, inputs.shape)


def by_kernel(
    inputs: Tensor, kernel: Tensor, upstream: Tensor, strides: Strides = (1, 1), padding: str = "SAME"
) -> Tensor:
    """On short rows, oneDNN takes up to nine times as long as one matrix product."""
    length, channels = upstream.shape[2], kernel.shape[2]
    # On longer rows, or with fewer channels, gathering the windows takes what the product saves.
    is_short = (length <= 16 and channels >= 128) or (length <= 8 and channels >= 32 and strides[1] > 1)
    if not is_short:
        return tf.raw_ops.Conv2DBackpropFilter(
            input=inputs,
            filter_sizes=kernel.shape,
            out_backprop=upstream,
            strides=[1, *strides, 1],
            padding=padding,
        )
    with tf.control_dependencies([upstream]):  # or they are gathered early, and held all the while
        windows = unfolded(inputs, kernel.shape[:2], strides, upstream.shape[1:3])
    upstream = tf.reshape(upstream, [-1, kernel.shape[3]])
    product = tf.matmul(tf.reshape(windows, [upstream.shape[0], -1]), upstream, transpose_a=True)
    return tf.reshape(product, kernel.shape)


def unfolded(inputs: Tensor, size: tuple[int, int], strides: Strides, counts: tuple[int, int]) -> Tensor:
    """As (image, position of the output × tap, channel)."""
    batch, *sides, channels = inputs.shape
    missing = np.maximum(0, np.subtract(counts, 1) * strides + size - sides)
    padded = tf.pad(inputs, [[0, 0], *([each // 2, each - each // 2] for each in missing), [0, 0]])
    places = np.arange(np.prod(sides + missing)).reshape(sides + missing)
    taps = sliding_window_view(places, size)[:: strides[0], :: strides[1]]
    return tf.gather(tf.reshape(padded, [batch, -1, channels]), taps.ravel(), axis=1)
