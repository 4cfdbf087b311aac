"""Winograd's transforms along one axis of a map, as loops for XLA. `kind` names one of the transforms."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from cbam_cli.layers.layout import Tensor
from cbam_cli.models.private import optimization_barrier
from cbam_cli.training.fast.winograd import along_an_axis

SHORTEST_SIDE, LONGEST_SIDE = 4, 7  # of a tile; shorter ones save too little, and longer ones lose digits


def even_side(length: int) -> int | None:
    """For as few tiles as can cover an axis, with the least left over. None if they would be too short."""
    side = math.ceil(length / math.ceil(length / LONGEST_SIDE))
    return side if side >= SHORTEST_SIDE else None


def padded(maps: Tensor, sides: Mapping[int, int], kind: str) -> Tensor:
    """To whole tiles along the axes that `sides` names, and with a window's rim."""
    margins, rim = [[0, 0]] * maps.shape.rank, int(kind == "window")
    for axis, side in sides.items():
        last_start = (maps.shape[axis] - 1) // side * side
        end = last_start + getattr(along_an_axis(side), kind).shape[1]
        margins[axis] = [rim, end - rim - maps.shape[axis]]
    return optimization_barrier(tf.pad(maps, margins))  # or an inlined map is computed again for each point


def evaluated(values: Tensor, axis: int, side: int, kind: str, points_axis: int) -> Tensor:
    """The positions along `axis`, once `padded`, become tiles, and the result has a new axis of points."""
    matrix = getattr(along_an_axis(side), kind).T
    span = values.shape[axis] - len(matrix) + 1
    terms = [_sliced(values, axis, start, span, side) for start in range(len(matrix))]
    return _combined(matrix, terms, points_axis)


def restored(values: Tensor, axis: int, length: int, kind: str, points_axis: int) -> Tensor:
    """The transpose of `padded` and `evaluated`, for an axis that had this length."""
    terms, side = tf.unstack(values, axis=points_axis), values.shape[points_axis] - 2
    matrix, shape = getattr(along_an_axis(side), kind), terms[0].shape
    if kind == "window":  # only the points 0 and ∞ read its rim, each with a weight of 1
        terms += [_of_neighbour(terms[-1], axis, -1), _of_neighbour(terms[0], axis, 1)]
        matrix = np.vstack([matrix[:, 1:-1], np.eye(side)[[0, -1]]])
    positions = tf.reshape(_combined(matrix, terms, axis + 1), [*shape[:axis], -1, *shape[axis + 1 :]])
    return _sliced(positions, axis, 0, length)


def _combined(weights: NDArray[np.floating], terms: Sequence[Tensor], axis: int) -> Tensor:
    """`weights` has a row for each term, and its columns become a new axis."""
    weights = weights.astype(np.float32).reshape(*weights.shape, *[1] * (terms[0].shape.rank - axis))
    products = [row * tf.expand_dims(term, axis) for row, term in zip(weights, terms, strict=True)]
    return optimization_barrier(tf.add_n(products))


def _of_neighbour(by_tile: Tensor, axis: int, offset: int) -> Tensor:
    """What the tile before or after has, or zeros at the map's edge."""
    margins = [[1, 1] if each == axis else [0, 0] for each in range(by_tile.shape.rank)]
    return optimization_barrier(_sliced(tf.pad(by_tile, margins), axis, 1 + offset, by_tile.shape[axis]))


def _sliced(values: Tensor, axis: int, start: int, length: int, step: int = 1) -> Tensor:
    return values[*[slice(None)] * axis, start : start + length : step]
