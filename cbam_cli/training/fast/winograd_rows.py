"""Winograd's method down the rows only, for 3×3 convolutions with few channels.

It needs as few as 3/7 of the multiplications. Square tiles need fewer, but with few channels their transforms
cost more than that saves. Each point is a group of channels, so one grouped 1×3 convolution serves them all.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.private import optimization_barrier
from cbam_cli.training.fast.halves import compiled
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
    height, channels = parts[0].shape[1], kernel.shape[2]

    def evaluated(maps: Tensor, kind: str) -> Tensor:
        transposed = partial(_to_rows, side=side, kind=kind, height=maps.shape[1])
        return tf.custom_gradient(lambda maps: (_to_points(maps, side, kind), transposed))(maps)

    @tf.custom_gradient
    def restored(values: Tensor) -> Tensor:
        return _to_rows(values, side, "tile", height), lambda upstream: _to_points(upstream, side, "tile")

    by_point = evaluated(tf.reshape(kernel, [1, 3, 3 * channels, -1]), "kernel")
    grouped = tf.reshape(by_point, [1, 3, channels, -1])
    return [restored(_along_rows(evaluated(part, "window"), grouped)) for part in parts]


def _along_rows(points: Tensor, kernel: Tensor) -> Tensor:
    """As one tall image, since oneDNN pays for each image and group."""
    products = tf.nn.conv2d(tf.reshape(points, [1, -1, *points.shape[2:]]), kernel, 1, "SAME")
    return tf.reshape(products, [*points.shape[:3], -1])


@compiled
def _to_points(maps: Tensor, side: int, kind: str) -> Tensor:
    """As (image, tile, column, point × channel). `kind` names one of the transforms."""
    batch, height, width, channels = maps.shape
    length = 3 if kind == "kernel" else side
    maps = tf.pad(maps, [[0, 0], [0, -height % length], [0, 0], [0, 0]])
    rows = tf.unstack(tf.reshape(maps, [batch, -1, length, width, 1, channels]), axis=2)
    if kind == "window":
        rows = [_of_neighbour(rows[-1], -1), *rows, _of_neighbour(rows[0], 1)]
    points = row_major(_combined(getattr(along_an_axis(side), kind).T[..., None], rows))
    return tf.reshape(points, [batch, -1, width, (side + 2) * channels])


@compiled
def _to_rows(values: Tensor, side: int, kind: str, height: int) -> Tensor:
    """The transpose of `_to_points`."""
    batch, tiles, width, _ = values.shape
    points = tf.unstack(tf.reshape(values, [batch, tiles, 1, width, side + 2, -1]), axis=4)
    matrix = getattr(along_an_axis(side), kind)
    if kind == "window":  # only the points 0 and ∞ read its rim, each with a weight of 1
        points += [_of_neighbour(points[-1], -1), _of_neighbour(points[0], 1)]
        matrix = np.vstack([matrix[:, 1:-1], np.eye(side)[[0, -1]]])
    rows = _combined(matrix[..., None, None], points)
    return tf.reshape(rows, [batch, -1, width, rows.shape[-1]])[:, :height]


def _combined(weights: NDArray[np.floating], terms: Sequence[Tensor]) -> Tensor:
    return optimization_barrier(tf.add_n([*map(tf.multiply, weights.astype(np.float32), terms)]))


def _of_neighbour(by_tile: Tensor, offset: int) -> Tensor:
    """What the tile above or below has, or zeros at the map's edge."""
    padded = tf.pad(by_tile, [[0, 0], [1, 1], [0, 0], [0, 0], [0, 0]])
    return optimization_barrier(padded[:, 1 + offset : 1 + offset + by_tile.shape[1]])
