"""Changes a batch of images on the device, as an epoch's plan says."""

import tensorflow as tf

from cbam_cli.layers.layout import Tensor


def augmented(pixels: Tensor, shifts: Tensor, flips: Tensor) -> Tensor:
    """Moves and mirrors each image, and fills with black."""
    _, height, width, _ = pixels.shape
    rows = tf.range(height, dtype="int64") - shifts[:, :1]
    columns = tf.range(width, dtype="int64") - shifts[:, 1:]
    columns = tf.where(flips[:, None], width - 1 - columns, columns)
    pixels = tf.pad(pixels, [[0, 0], [1, 1], [1, 1], [0, 0]])
    pixels = tf.gather(pixels, tf.clip_by_value(rows, -1, height) + 1, axis=1, batch_dims=1)
    return tf.gather(pixels, tf.clip_by_value(columns, -1, width) + 1, axis=2, batch_dims=1)
