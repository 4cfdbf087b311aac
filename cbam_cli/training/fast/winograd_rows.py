"""Winograd's method down the rows only, for 3×3 convolutions with few channels under AVX-512.

It needs as few as 3/7 of the multiplications. A second axis would need fewer, but there its transforms cost
more than that saves. Each point is a group of channels, so one grouped 1×3 convolution serves them all.
"""

from collections.abc import Sequence

import tensorflow as tf

from cbam_cli.layers.layout import Tensor
from cbam_cli.training.fast.gradients import by_input, by_kernel
from cbam_cli.training.fast.loops import compiled, deferred, kept
from cbam_cli.training.fast.winograd_axis import evaluated, even_side, padded, restored
from cbam_cli.training.fast.xla_layout import row_major

CHANNELS = (16, 32, 48, 64)  # whole vectors; with more, square tiles are quicker


def best_side(shape: Sequence[int], filters: int) -> int | None:
    """The tiles' number of rows for an input of this shape, or None if another way is about as quick."""
    _, height, width, channels = shape
    if width < 3:  # oneDNN is very slow with a kernel that is wider than its map
        return None
    return even_side(height) if channels in CHANNELS and filters in CHANNELS else None


def convolve(parts: Sequence[Tensor], kernel: Tensor, side: int) -> list[Tensor]:
    """Each part of a batch, with stride 1 and `same` padding. Only oneDNN has the gradients."""
    channels = kernel.shape[2]
    # oneDNN finds a kernel's gradient group by group, and waits for memory if a group is a single vector.
    is_narrow = channels == CHANNELS[0]

    @tf.custom_gradient
    def as_points(rows: Tensor) -> Tensor:
        return _to_points(rows, side, "kernel"), lambda by: _to_rows(by, side, "kernel", rows.shape)

    @tf.custom_gradient
    def convolved(part: Tensor, kernel: Tensor, grouped: Tensor) -> Tensor:
        points = _to_points(kept(part) if is_narrow else part, side, "window")

        def gradients(upstream: Tensor) -> list[Tensor]:
            by_products = _to_points(kept(upstream) if is_narrow else upstream, side, "tile")
            by_part = _to_rows(by_input(points, grouped, by_products), side, "window", part.shape)
            if is_narrow:
                return [by_part, by_kernel(part, kernel, upstream), None]
            return [by_part, None, by_kernel(points, grouped, by_products)]

        return _to_rows(tf.nn.conv2d(points, grouped, 1, "SAME"), side, "tile", part.shape), gradients

    grouped = tf.reshape(as_points(tf.reshape(kernel, [1, 3, 3 * channels, -1])), [1, 3, channels, -1])
    return [convolved(part, tf.convert_to_tensor(kernel), grouped) for part in parts]


@compiled
def _to_points(maps: Tensor, side: int, kind: str) -> Tensor:
    """As one tall image of (image × tile, column, point × channel), since oneDNN pays for each image."""
    _, _, width, channels = maps.shape
    points = evaluated(padded(maps, {1: side}, kind), 1, side, kind, points_axis=3)
    return tf.reshape(row_major(points), [1, -1, width, (side + 2) * channels])


@deferred
def _to_rows(values: Tensor, side: int, kind: str, shape: tf.TensorShape) -> Tensor:
    """The transpose of `_to_points`, for maps of this shape but for their channels."""
    batch, height, width, _ = shape
    points = tf.reshape(values, [batch, -1, width, side + 2, values.shape[3] // (side + 2)])
    return restored(points, 1, height, kind, points_axis=3)
