"""3×3 convolutions by Winograd's minimal filtering, which needs as few as a quarter of the multiplications.

Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2016, https://arxiv.org/abs/1509.09308.
A map is cut into tiles, and each is read with a rim of one position: its window. As polynomials, windows and
kernels are evaluated at a few points, where a convolution is one matrix product for each point.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from cbam_cli.layers.layout import Tensor

POINTS = (0, 1, -1, 0.5, -2, -0.5, 2, -0.25)  # these round less than the usual 0, ±1, ±2
SIDES = (2, 3, 4)  # of a tile; larger ones lose digits
# Measured against a large matrix product: the transforms wait for memory.
TILE_COST, KERNEL_COST = 1.7, 4
PART_VALUES = 2**20  # a part's windows stay in the processor's cache
PART_TILES = 128  # at least, or its matrix products are too thin


class Transforms(NamedTuple):
    """Each has a row for each point, and a column for each position: on an axis, or in a flat square."""

    window: NDArray[np.floating]
    kernel: NDArray[np.floating]
    tile: NDArray[np.floating]


def best_side(shape: Sequence[int], filters: int) -> int | None:
    """The tiles' side for an input of this shape, or None if a direct convolution is about as quick."""
    batch, height, width, channels = shape

    def cost(side: int) -> float:
        points, tiles = (side + 2) ** 2, batch * math.ceil(height / side) * math.ceil(width / side)
        transforms = TILE_COST * (points * channels + side**2 * filters)
        return points * (tiles * (channels * filters + transforms) + KERNEL_COST * 9 * channels * filters)

    side = min(SIDES, key=cost)
    return side if cost(side) < 0.75 * 9 * math.prod(shape) * filters else None


def convolve(inputs: Tensor, kernel: Tensor, side: int) -> Tensor:
    """With stride 1 and `same` padding. The work falls into fixed shares, which cores can take at once."""
    batch, height, width, channels = inputs.shape
    tiles = batch * math.ceil(height / side) * math.ceil(width / side)
    wanted = min(tiles // PART_TILES, max(2, tiles * (side + 2) ** 2 * channels // PART_VALUES), 16)
    parts = max(count for count in range(1, max(1, wanted) + 1) if batch % count == 0)
    tiling = _Tiling(batch // parts, height, width, side)
    # Too few tiles to share out mean a large kernel, and then the points are shared out.
    halves = [np.array_split(each, 2 if parts == 1 else 1) for each in _transforms(side)]
    shares = [Transforms(*each) for each in zip(*halves, strict=True)]

    @tf.custom_gradient
    def convolution(inputs: Tensor, kernel: Tensor) -> tuple[Tensor, Callable[[Tensor], list[Tensor]]]:
        kernels = [_applied(share.kernel, tf.reshape(kernel, [9, *kernel.shape[2:]])) for share in shares]

        def evaluated(part: Tensor, mirrored: bool) -> list[Tensor]:
            windows = tiling.cut(part, rim=1, mirrored=mirrored)
            return [_applied(share.window, windows) for share in shares]

        def convolved(values: list[Tensor], mirrored: bool) -> Tensor:
            terms = [
                _applied(share.tile.T, tf.matmul(value, each, transpose_b=mirrored))
                for share, value, each in zip(shares, values, kernels, strict=True)
            ]
            return tiling.joined(tf.add_n(terms), mirrored)

        def gradients(upstream: Tensor) -> list[Tensor]:
            # The input's is a convolution with the mirrored kernel. Mirroring the tiles instead reuses ours.
            pieces = tf.split(upstream, parts)
            by_input = [convolved(evaluated(each, mirrored=True), mirrored=True) for each in pieces]
            cut, by_kernel = [tiling.cut(each, rim=0) for each in pieces], []
            for index, share in enumerate(shares):
                products = [
                    tf.matmul(value[index], _applied(share.tile, each), transpose_a=True)
                    for value, each in zip(values, cut, strict=True)
                ]
                by_kernel.append(_applied(share.kernel.T, tf.add_n(products)))
            return [tf.concat(by_input, axis=0), tf.reshape(tf.add_n(by_kernel), kernel.shape)]

        values = [evaluated(part, mirrored=False) for part in tf.split(inputs, parts)]
        return tf.concat([convolved(each, mirrored=False) for each in values], axis=0), gradients

    return convolution(inputs, tf.convert_to_tensor(kernel))


@cache
def along_an_axis(side: int) -> Transforms:
    def evaluation(terms: int) -> NDArray[np.float64]:
        at_infinity = np.eye(terms)[-1]
        return np.vstack([np.vander(POINTS[: side + 1], terms, increasing=True), at_infinity])

    return Transforms(np.linalg.inv(evaluation(side + 2)).T, evaluation(3), evaluation(side))


@cache
def _transforms(side: int) -> Transforms:
    return Transforms(*(np.kron(each, each).astype(np.float32) for each in along_an_axis(side)))


def _applied(matrix: NDArray[np.floating], stack: Tensor) -> Tensor:
    """To the first of three axes."""
    return tf.reshape(tf.matmul(matrix, tf.reshape(stack, [stack.shape[0], -1])), [-1, *stack.shape[1:]])


class _Tiling(NamedTuple):
    batch: int
    height: int
    width: int
    side: int

    def cut(self, maps: Tensor, rim: int, mirrored: bool = False) -> Tensor:
        """As (position in a tile, tile, channel), with zeros beyond the map's edge."""
        sources, positions = self._sources(rim, mirrored), tf.reshape(maps, [-1, maps.shape[3]])
        if (sources < 0).any():
            positions = tf.concat([positions, tf.zeros([1, maps.shape[3]])], axis=0)
        return tf.gather(positions, sources % positions.shape[0])

    def joined(self, tiles: Tensor, mirrored: bool) -> Tensor:
        sources = self._sources(0, mirrored).ravel()
        inside = np.argsort(sources)[(sources < 0).sum() :].astype(np.int32)
        positions = tf.gather(tf.reshape(tiles, [-1, tiles.shape[2]]), inside)
        return tf.reshape(positions, [self.batch, self.height, self.width, -1])

    def _sources(self, rim: int, mirrored: bool) -> NDArray[np.int32]:
        """For each position of each tile, its index in the flattened maps; −1 beyond their edge."""
        span = np.arange(-rim, self.side + rim)[:: -1 if mirrored else 1]
        tops, lefts = (np.arange(0, length, self.side) for length in (self.height, self.width))
        down, across, image, top, left = np.ix_(span, span, np.arange(self.batch), tops, lefts)
        rows, columns = top + down, left + across
        is_inside = (rows >= 0) & (rows < self.height) & (columns >= 0) & (columns < self.width)
        indices = np.where(is_inside, (image * self.height + rows) * self.width + columns, -1)
        return indices.reshape(len(span) ** 2, -1).astype(np.int32)
