"""Finds near neighbours without comparing all pairs, with a forest of random projection trees."""

import numpy as np
from numpy.typing import NDArray

from cbam_cli.data.dataset import Integers

TREES = 10  # one tree often parts a close pair; ten almost never all do
LEAF = 32  # all pairs within a leaf are compared, so this bounds the work for each point
CHUNK = 8192  # points in the arithmetic at a time; a multiple of LEAF


def near_pairs(points: NDArray[np.uint16], radii: Integers) -> Integers:
    """Rows of two indices: each point with its nearest in each tree, if that lies within the point's radius.

    A crowd of close points comes out connected, by a few pairs for each point instead of by all its pairs.
    Every float here is a whole number below 2**53, so no machine rounds it, in whatever order it adds.
    """
    random = np.random.RandomState(0)
    pairs = [np.empty((0, 2), np.int64)]
    for _ in range(TREES):
        leaves = _leaves(points, random)
        for start in range(0, len(leaves), CHUNK // LEAF):
            rows = leaves[start : start + CHUNK // LEAF]
            members = points[rows].astype(np.float64)
            norms = (members**2).sum(axis=2)
            squares = norms[:, :, None] + norms[:, None, :] - 2 * (members @ members.transpose(0, 2, 1))
            squares[rows[:, :, None] == rows[:, None, :]] = np.inf
            nearest = np.take_along_axis(rows, squares.argmin(axis=2), axis=1)
            close = squares.min(axis=2) <= radii[rows] ** 2
            pairs.append(np.stack([rows[close], nearest[close]], axis=1))
    return np.unique(np.sort(np.concatenate(pairs), axis=1), axis=0)


def _leaves(points: NDArray[np.uint16], random: np.random.RandomState) -> Integers:
    """A row of indices for each leaf of a tree that halves the points along a new direction at each level."""
    count = len(points)
    depth = ((count - 1) // LEAF).bit_length()
    directions = random.randint(-8, 9, (points.shape[1], depth)).astype(np.float64)
    chunks = [points[start : start + CHUNK] @ directions for start in range(0, count, CHUNK)]
    positions = np.concatenate(chunks)
    # A few points go in twice, so that every level halves evenly.
    padded = count + -count % 2**depth
    nodes = (np.arange(padded) % count)[None]
    for level in range(depth):
        order = positions[nodes, level].argsort(axis=1, kind="stable")
        nodes = np.take_along_axis(nodes, order, axis=1).reshape(2 * len(nodes), -1)
    return nodes
