"""Digits at random places on a larger canvas, among fragments of other digits."""

import numpy as np

from cbam_cli.data.dataset import Integers, Split
from cbam_cli.randomness import stream

CANVAS = 48
DIGIT = 28
FRAGMENT = 8
FRAGMENTS = 6
MARGIN = 4  # MNIST's ink lies in the central 20×20 pixels


def cluttered(split: Split, name: str) -> Split:
    """Fragments come from the same split, so no test image leaks into training."""
    count, random = len(split), stream("cluttered", name)
    canvases = np.zeros((count, CANVAS, CANVAS, 1), np.uint8)
    corners = digit_corners(random, count).tolist()
    for canvas, digit, (top, left) in zip(canvases, split.images, corners, strict=True):
        canvas[top : top + DIGIT, left : left + DIGIT] = digit

    rows, columns = np.ogrid[:FRAGMENT, :FRAGMENT]
    own = np.arange(count).reshape(-1, 1, 1)
    for _ in range(FRAGMENTS):
        other = (own + random.randint(1, count, size=own.shape)) % count
        from_row, from_column = random.randint(MARGIN, DIGIT - MARGIN - FRAGMENT + 1, size=(2, *own.shape))
        to_row, to_column = random.randint(CANVAS - FRAGMENT + 1, size=(2, *own.shape))
        target = (own, to_row + rows, to_column + columns)
        canvases[target] = np.maximum(
            canvases[target], split.images[other, from_row + rows, from_column + columns]
        )
    return Split(canvases, split.labels)


def digit_corners(random: np.random.RandomState, count: int) -> Integers:
    return random.randint(CANVAS - DIGIT + 1, size=(count, 2))
