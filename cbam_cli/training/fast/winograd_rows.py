"""Winograd's method down the rows only, for 3×3 convolutions with few channels.

It needs as few as 3/7 of the multiplications. Square tiles need fewer, but with few channels their transforms
cost more than that saves. Each point is a group of channels, so one grouped 1×3 convolution serves them all.
"""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.private import optimization_barrier
from cbam_cli.training.fast.gradients import by_input, by_kernel
from cbam_cli.training.fast.loops import compiled, deferred, kept
from cbam_cli.training.fast.winograd import along_an_axis
from cbam_cli.training.fast.xla_layout import row_major

SHORTEST_SIDE, LONGEST_SIDE = 4, 7  # of a tile; shorter ones save too little, and longer ones lose digits
CHANNELS = (16, 32, 48, 64)  # whole vectors; with more, square tiles are quicker


def best_side(shape: Sequence[int], filters: int) -> int | None:
    """The tiles' number of rows for an input of this shape, or None if another way is about as quick."""
    _, height, width, channels = shape
    if width < 3:  # oneDNN is very slow with a kernel that is wider than its map
        return None
    side = math.ceil(height / math.ceil(height / LONGEST_SIDE))
    return side if side >= SHORTEST_SIDE and channels in CHANNELS and filters in CHANNELS else None


def convolve(parts: Sequence[Tensor], kernel: Tensor, side: int) -> list[Tensor]:
    """Each part of a batch, with stride 1 and `same` padding. Only oneDNN has the gradients."""
    channels = kernel.shape[2]
    # oneDNN finds a kernel's gradient group by group, and waits for memory if a group is a single vector.
    is_narrow = channels == CHANNELS[0]

    @tf.custom_gradient
    def evaluated(rows: Tensor) -> Tensor:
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

    grouped = tf.reshape(evaluated(tf.reshape(kernel, [1, 3, 3 * channels, -1])), [1, 3, channels, -1])
    return [convolved(part, tf.convert_to_tensor(kernel), grouped) for part in parts]


@compiled
def _to_points(maps: Tensor, side: int, kind: str) -> Tensor:
    """`kind` names one of the transforms.

    The result is one tall image of (image × tile, column, point × channel), since oneDNN pays for each image.
    """
    batch, height, width, channels = maps.shape
    length = 3 if kind == "kernel" else side
    # The barrier stops an inlined map from being computed again for each point.
    padded = tf.pad(optimization_barrier(maps), [[0, 0], [0, -height % length], [0, 0], [0, 0]])
    rows = tf.unstack(tf.reshape(padded, [batch, -1, length, width, 1, channels]), axis=2)
    if kind == "window":
        rows = [_of_neighbour(rows[-1], -1), *rows, _of_neighbour(rows[0], 1)]
    points = row_major(_combined(getattr(along_an_axis(side), kind).T[..., None], rows))
    return tf.reshape(points, [1, -1, width, (side + 2) * channels])


@deferred
def _to_rows(values: Tensor, side: int, kind: str, shape: tf.TensorShape) -> Tensor:
    """The transpose of `_to_points`, for maps of this shape but for their channels."""
    (batch, height, width, _), channels = shape, values.shape[3] // (side + 2)
    points = tf.unstack(tf.reshape(values, [batch, -1, 1, width, side + 2, channels]), axis=4)
    matrix = getattr(along_an_axis(side), kind)
    if kind == "window":  # only the points 0 and ∞ read its rim, each with a weight of 1
        points += [_of_neighbour(points[-1], -1), _of_neighbour(points[0], 1)]
        matrix = np.vstack([matrix[:, 1:-1], np.eye(side)[[0, -1]]])
    rows = _combined(matrix[..., None, None], points)
    return tf.reshape(rows, [batch, -1, width, channels])[:, :height]


def _combined(weights: NDArray[np.floating], terms: Sequence[Tensor]) -> Tensor:
    return optimization_barrier(tf.add_n([*map(tf.multiply, weights.astype(np.float32), terms, strict=True)]))


def _of_neighbour(by_tile: Tensor, offset: int) -> Tensor:
    """What the tile above or below has, or zeros at the map's edge."""
    padded = tf.pad(by_tile, [[0, 0], [1, 1], [0, 0], [0, 0], [0, 0]])
    return optimization_barrier(padded[:, 1 + offset : 1 + offset + by_tile.shape[1]])
