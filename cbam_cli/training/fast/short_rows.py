"""A kernel's gradient as one matrix product. oneDNN's own takes up to nine times as long on short rows."""

import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view

from cbam_cli.layers.layout import Tensor

LONGEST_ROW = 16  # in strides; with longer ones, gathering the windows takes what the product saves
FEWEST_CHANNELS = 128  # likewise with fewer


def conv2d(inputs: Tensor, kernel: Tensor, strides: tuple[int, int], padding: str) -> Tensor:
    """As `tf.nn.conv2d`, for shapes that are known."""
    if inputs.shape[2] // strides[1] > LONGEST_ROW or inputs.shape[3] < FEWEST_CHANNELS:
        return tf.nn.conv2d(inputs, kernel, strides, padding)
    outputs = tf.nn.conv2d(inputs, tf.stop_gradient(kernel), strides, padding)

    def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
        with tf.control_dependencies([upstream]):  # or they are gathered early, and held all the while
            windows = _windows(inputs, kernel.shape[:2], strides, outputs.shape[1:3])
        product = tf.matmul(windows, tf.reshape(upstream, [-1, kernel.shape[3]]), transpose_a=True)
        return upstream, tf.reshape(product, kernel.shape)

    return tf.custom_gradient(lambda outputs, _: (outputs, gradients))(outputs, kernel)


def _windows(
    inputs: Tensor, size: tuple[int, int], strides: tuple[int, int], counts: tuple[int, int]
) -> Tensor:
    """A row for each position of the output."""
    batch, *sides, channels = inputs.shape
    missing = np.maximum(0, np.subtract(counts, 1) * strides + size - sides)
    padded = tf.pad(inputs, [[0, 0], *([each // 2, each - each // 2] for each in missing), [0, 0]])
    places = np.arange(np.prod(sides + missing)).reshape(sides + missing)
    taps = sliding_window_view(places, size)[:: strides[0], :: strides[1]]
    windows = tf.gather(tf.reshape(padded, [batch, -1, channels]), taps.ravel(), axis=1)
    return tf.reshape(windows, [-1, size[0] * size[1] * channels])
