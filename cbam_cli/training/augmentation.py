"""Changes a batch of images on the device, as an epoch's plan says. What comes into view is black."""

import tensorflow as tf

from cbam_cli.layers.layout import Tensor


def moved(pixels: Tensor, shifts: Tensor, flips: Tensor) -> Tensor:
    """`shifts` and `flips` are (down, across) for each image."""
    padded = tf.pad(pixels, [[0, 0], [1, 1], [1, 1], [0, 0]])
    for axis in (1, 2):
        length = pixels.shape[axis]
        sources = tf.range(length, dtype="int64") - shifts[:, axis - 1 : axis]
        sources = tf.where(flips[:, axis - 1 : axis], length - 1 - sources, sources)
        padded = tf.gather(padded, tf.clip_by_value(sources, -1, length) + 1, axis=axis, batch_dims=1)
    return padded


def warped(pixels: Tensor, angles: Tensor, zooms: Tensor) -> Tensor:
    """Turns each image anticlockwise and enlarges it. TensorFlow's own warp has no XLA kernel."""
    batch, height, width, channels = pixels.shape
    rows = tf.range(height, dtype="float32")[:, None] - (height - 1) / 2
    columns = tf.range(width, dtype="float32") - (width - 1) / 2
    cos, sin = ((each(angles) / zooms)[:, None, None] for each in (tf.cos, tf.sin))
    # In the padded image, where a border of black stands for all that lies outside.
    down = tf.clip_by_value(cos * rows + sin * columns + (height + 1) / 2, 0, height + 1)
    across = tf.clip_by_value(cos * columns - sin * rows + (width + 1) / 2, 0, width + 1)
    top, left = tf.minimum(tf.floor(down), height), tf.minimum(tf.floor(across), width)
    padded = tf.reshape(
        tf.pad(tf.cast(pixels, "float32"), [[0, 0], [1, 1], [1, 1], [0, 0]]), [batch, -1, channels]
    )
    corner = tf.cast(top, "int32") * (width + 2) + tf.cast(left, "int32")

    def along(start: Tensor) -> Tensor:
        first, second = (tf.gather(padded, start + step, batch_dims=1) for step in (0, 1))
        return first + (second - first) * (across - left)[..., None]

    upper, lower = along(corner), along(corner + width + 2)
    return tf.cast(tf.round(upper + (lower - upper) * (down - top)[..., None]), "uint8")
