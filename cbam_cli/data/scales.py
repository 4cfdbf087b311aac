"""Brings pixels of any type and range to 8 bits, by one rule for files and arrays."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbam_cli.data.dataset import PixelRange, Pixels
from cbam_cli.errors import InputError

SIXTEEN_BITS = (0.0, 65535.0)
MASK = (0.0, 1.0)
USUAL_RANGES = (MASK, (0.0, 255.0))
PIECE = 2**22  # values in the arithmetic at a time, to need no second array of floats


@dataclass(frozen=True)
class Spread:
    ends: tuple[float, ...]  # the lowest two and the highest two distinct values, in order
    levels: int  # at least this many are distinct
    is_whole: bool

    @classmethod
    def of(cls, what: str, values: NDArray[Any]) -> Spread:
        step = max(1, PIECE * len(values) // values.size)
        pieces = (values[start : start + step].astype(np.float64) for start in range(0, len(values), step))
        return cls.over([cls._of_piece(what, piece) for piece in pieces])

    @classmethod
    def over(cls, spreads: Iterable[Spread]) -> Spread:
        spreads = list(spreads)
        values = sorted({end for each in spreads for end in each.ends})
        ends = tuple(sorted({*values[:2], *values[-2:]}))
        return cls(ends, max(each.levels for each in spreads), all(each.is_whole for each in spreads))

    @classmethod
    def _of_piece(cls, what: str, piece: NDArray[np.float64]) -> Spread:
        low, high = piece.min(), piece.max()
        if not np.isfinite([low, high]).all():
            raise InputError(f"{what} contain NaN or infinite values")
        ends = {
            low,
            piece.min(initial=high, where=piece > low),
            piece.max(initial=low, where=piece < high),
            high,
        }
        levels = len(np.unique(piece.ravel()[:: piece.size // 4096 | 1]))
        return cls(tuple(sorted(map(float, ends))), levels, bool((piece == piece.round()).all()))

    @property
    def range(self) -> PixelRange:
        """One far value, such as a hot pixel or a code for no data, must not crush all the others."""
        low, high = self.ends[0], self.ends[-1]
        if self.levels >= 16 and len(self.ends) == 4:
            inner = self.ends[2] - self.ends[1]
            low = self.ends[1] - inner / 8 if self.ends[1] - low > 3 * inner else low
            high = self.ends[2] + inner / 8 if high - self.ends[2] > 3 * inner else high
        return low, high

    @property
    def usual_range(self) -> PixelRange | None:
        """0 to 1 or 0 to 255, if the values lie within it and would keep their detail."""
        low, high = self.ends[0], self.ends[-1]
        for _, top in USUAL_RANGES:
            fits = low >= -0.001 and high <= 1.001 * top  # resampling leaves floats a hair outside
            if fits and (high >= top / 4 or (self.is_whole and top == 255)):
                return 0.0, top
        return None

    def __str__(self) -> str:
        return f"from {self.ends[0]:g} to {self.ends[-1]:g}"


def depth_of(dtype: np.dtype[Any]) -> str:
    kind = {"i": " signed", "f": " float"}.get(dtype.kind, "")
    return f"{8 * dtype.itemsize}-bit{kind}"


def ranges_for(
    source: object, spreads: Mapping[str, Spread], deep_range: PixelRange | None
) -> dict[str, PixelRange]:
    """For each split, of which the first is for training. Other splits must be on its scale."""
    train = next(iter(spreads.values()))
    chosen = train.usual_range or (deep_range if train.is_whole else None) or train.range
    if chosen[0] == chosen[1]:
        raise InputError(f"{source}: every pixel of the training images is {chosen[0]:g}")
    ranges = {}
    for split, spread in spreads.items():
        ranges[split] = (train.usual_range and spread.usual_range) or chosen
        if not _are_alike(train, chosen, spread, ranges[split]):
            raise InputError(
                f"{source}: the splits' scales differ: the training pixels run {train}, "
                f"but the {split} pixels {spread}. Scale all splits alike, or none"
            )
    return ranges


def range_to_record(chosen: PixelRange, is_whole: bool) -> PixelRange | None:
    """None where `predict` would choose it anyway. Bytes of 0 and 1 could be a mask, or nearly black."""
    return None if chosen in USUAL_RANGES and not (chosen == MASK and is_whole) else chosen


def quantised(values: NDArray[Any], pixel_range: PixelRange) -> Pixels:
    if values.dtype == np.uint8 and pixel_range == (0, 255):
        return values
    (low, high), pixels = pixel_range, np.empty(values.shape, np.uint8)
    step = max(1, PIECE * len(values) // values.size)
    for start in range(0, len(values), step):
        piece = np.subtract(values[start : start + step], low, dtype=np.float64).astype(np.float32)
        pixels[start : start + step] = (piece * (255 / (high - low))).round().clip(0, 255)
    return pixels


def quantised_alone(what: str, values: NDArray[Any], trained_range: PixelRange | None) -> Pixels:
    """One image to be classified, by the scale of its run's data."""
    if values.dtype == np.uint8 and trained_range != MASK:
        return values
    spread = Spread.of(what, values)
    low, high = spread.ends[0], spread.ends[-1]
    if trained_range and trained_range != MASK:
        pixels = quantised(values, trained_range)
        if spread.levels >= 16 and pixels.min() == pixels.max():
            ends = "{:g} to {:g}".format(*trained_range)
            raise InputError(f"{what} run {spread}, but the training data's from {ends}")
        return pixels
    if low >= -0.001 and high <= 255.255:
        return quantised(values, (0, 1) if high <= 1.001 else (0, 255))
    if spread.is_whole and low >= 0 and 2**12 <= high < 2**16:
        return quantised(values, SIXTEEN_BITS)
    raise InputError(f"{what} run {spread}, but this run's data had 8 bits. Scale them to 0 to 255")


def _are_alike(train: Spread, train_range: PixelRange, other: Spread, other_range: PixelRange) -> bool:
    for one, another in ((train, other), (other, train)):
        if one.usual_range and not another.usual_range:
            (low, high), top = another.range, one.usual_range[1]
            if low < -top / 4 or high > 1.5 * top:
                return False
    (a, b), (c, d) = (
        [(end - low) / (high - low) for end in spread.range]
        for spread, (low, high) in ((train, train_range), (other, other_range))
    )
    return min(b, d) - max(a, c) >= 0.3 * max(b - a, d - c)  # two more bits give 0.25
