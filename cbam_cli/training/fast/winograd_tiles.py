"""Winograd's method for 3×3 convolutions under AVX2, with loops for its transforms along both axes.

There, oneDNN's grouped convolutions are slow, and multiplications cost enough to repay a second transform.
"""

import math
from collections.abc import Sequence

import tensorflow as tf

from cbam_cli.layers.layout import Tensor
from cbam_cli.system.machine import AVX2_FLOATS
from cbam_cli.training.fast.loops import compiled, deferred
from cbam_cli.training.fast.winograd_axis import evaluated, even_side, padded, restored

COLUMNS = 4  # of a tile; more would lose digits
FEWEST_TILES = 128  # with fewer, the kernel's transform takes what they save


def best_side(shape: Sequence[int], filters: int) -> int | None:
    """The tiles' number of rows for an input of this shape, or None if another way is about as quick."""
    batch, height, width, channels = shape
    fills_vectors = all(each > AVX2_FLOATS and each % AVX2_FLOATS == 0 for each in (channels, filters))
    if not fills_vectors or not (rows := even_side(height)):
        return None
    return rows if batch * math.ceil(height / rows) * math.ceil(width / COLUMNS) >= FEWEST_TILES else None


def convolve(parts: Sequence[Tensor], kernel: Tensor, rows: int) -> list[Tensor]:
    """Each part of a batch, with stride 1 and `same` padding. A tile has this many rows."""

    @tf.custom_gradient
    def as_points(taps: Tensor) -> Tensor:
        return _to_points(taps, rows, "kernel"), lambda by: _to_maps(by, rows, "kernel", taps.shape)

    @tf.custom_gradient
    def convolved(part: Tensor, kernels: Tensor) -> Tensor:
        points = _to_points(part, rows, "window")

        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
            by_products = _to_points(upstream, rows, "tile")
            by_points = tf.matmul(by_products, kernels, transpose_b=True)
            by_kernels = tf.matmul(points, by_products, transpose_a=True)
            return _to_maps(by_points, rows, "window", part.shape), by_kernels

        return _to_maps(points @ kernels, rows, "tile", part.shape), gradients

    kernels = tf.reshape(as_points(tf.reshape(kernel, [1, 3, 3, -1])), [-1, *kernel.shape[2:]])
    return [convolved(part, kernels) for part in parts]


@compiled
def _to_points(maps: Tensor, rows: int, kind: str) -> Tensor:
    """As (point, tile, channel)."""
    down = evaluated(padded(maps, {1: rows, 2: COLUMNS}, kind), 1, rows, kind, points_axis=2)
    # Written with the points outermost, it would have read the whole map once for each.
    across = evaluated(tf.transpose(down, [2, 0, 1, 3, 4]), 3, COLUMNS, kind, points_axis=1)
    return tf.reshape(across, [(rows + 2) * (COLUMNS + 2), -1, maps.shape[3]])


@deferred
def _to_maps(points: Tensor, rows: int, kind: str, shape: tf.TensorShape) -> Tensor:
    """The transpose of `_to_points`, for maps of this shape but for their channels."""
    batch, height, width, _ = shape
    tiles = math.ceil(height / rows), math.ceil(width / COLUMNS)
    across = tf.reshape(points, [rows + 2, COLUMNS + 2, batch, *tiles, points.shape[2]])
    return restored(restored(across, 3, width, kind, points_axis=1), 1, height, kind, points_axis=0)
