"""Makes a data set from image and label arrays in the forms that people save them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbam_cli.data.copies import copy_sets
from cbam_cli.data.dataset import Dataset, Findings, PixelRange, Split, room_for_images, stretches
from cbam_cli.data.fingerprints import fingerprints
from cbam_cli.data.images import fit_into
from cbam_cli.data.scales import MASK, SIXTEEN_BITS, Spread, depth_of, quantised, range_to_record, ranges_for
from cbam_cli.data.source import Source
from cbam_cli.data.split_names import SPLIT_ORDER
from cbam_cli.errors import InputError
from cbam_cli.text.words import dimensions

Arrays = dict[tuple[str, str], NDArray[Any]]  # by split, and "images", "labels" or "groups"


def from_arrays(source: Source, arrays: Arrays) -> Dataset:
    names, path = [split for split in SPLIT_ORDER if (split, "images") in arrays], source.path
    classes, labels = _labels(source, {split: arrays[split, "labels"] for split in names})
    values = {split: _shaped(f"{path}: the {split} images", arrays[split, "images"]) for split in names}
    findings = Findings()
    for split, each in values.items():
        if len(each) != len(labels[split]):
            raise InputError(f"{path}: has {len(each):,} {split} images but {len(labels[split]):,} labels")
        if len(arrays.get((split, "groups"), each)) != len(each):
            raise InputError(f"{path}: has {len(each):,} {split} images, but not as many groups")
        findings.sizes[each.shape[1:3]] += len(each)
        findings.depths[depth_of(each.dtype)] += len(each)
    shapes = {split: (*(source.size or each.shape[1:3]), each.shape[3]) for split, each in values.items()}
    if len(set(shapes.values())) > 1:
        listed = ", ".join(f"{split} {dimensions(shape)}" for split, shape in shapes.items())
        raise InputError(f"{path}: the images differ in shape ({listed}). data.size brings them to one size")
    height, width, bands = shapes[names[0]]

    ranges = _ranges(source, values)
    pixel_range = range_to_record(ranges[names[0]], values[names[0]].dtype.kind != "f")
    if pixel_range not in (None, MASK, SIXTEEN_BITS):
        findings.revisions.add("pixels")
    if bands in (2, 4):
        findings.revisions.add("bands")
    given, prints = stretches({split: len(each) for split, each in values.items()}), []
    images = room_for_images(path, (sum(map(len, values.values())), height, width, bands))
    for split, each in values.items():
        pixels = quantised(each, ranges[split])
        prints.append(fingerprints(pixels))
        fit_into(images[given[split][0] :], pixels)
    groups = [str(group) for split in names for group in arrays.get((split, "groups"), np.empty(0)).tolist()]
    return Dataset(
        classes,
        Split(images, np.concatenate([labels[split] for split in names])),
        given,
        groups=groups or None,
        copies=copy_sets(np.concatenate(prints)),
        pixel_range=pixel_range,
        findings=findings,
    )


def _ranges(source: Source, values: dict[str, NDArray[Any]]) -> dict[str, PixelRange]:
    if all(each.dtype == np.uint8 and each.max() >= 128 for each in values.values()):
        return dict.fromkeys(values, (0, 255))
    spreads = {split: Spread.of(f"{source.path}: the {split} images", each) for split, each in values.items()}
    return ranges_for(source.path, spreads, source.deep_range)


def _shaped(what: str, array: NDArray[Any]) -> NDArray[Any]:
    """As (count, height, width, channels)."""
    if array.ndim not in (2, 3, 4) or not array.size or array.dtype.kind not in "buif":
        wanted = "numbers shaped (count, height, width), with or without channels"
        raise InputError(f"{what} must be {wanted}, not {array.dtype} shaped {array.shape}")
    if array.ndim == 2:
        side = math.isqrt(array.shape[1])
        if side**2 != array.shape[1]:
            raise InputError(
                f"{what} are rows of {array.shape[1]:,} values, which is no square of grey pixels. "
                "Save them in an .npz, shaped (count, height, width, channels)"
            )
        return array.reshape(-1, side, side, 1)
    if array.ndim == 3:
        return array[..., None]
    return np.moveaxis(array, 1, 3) if _has_channels_first(*array.shape[1:]) else array


def _has_channels_first(first: int, middle: int, last: int) -> bool:
    """The channels are an end of at most 4; or else the end that is not a square's side; or the shorter."""
    if min(first, last) <= 4:
        return last > 4
    if middle in (first, last):
        return middle != first
    return first < last


def _labels(source: Source, arrays: dict[str, NDArray[Any]]) -> tuple[list[str], dict[str, NDArray[Any]]]:
    """The classes, and each split's indices into them."""
    widths = {split: each.shape[1] if each.ndim == 2 else 1 for split, each in arrays.items()}
    if len(set(widths.values()) - {1}) > 1:
        listed = ", ".join(f"{split} {width}" for split, width in widths.items())
        raise InputError(
            f"{source.path}: the one-hot labels' widths differ ({listed}), so their columns cannot be the "
            "same classes. Encode all splits together, or save plain labels"
        )
    labels = {split: _plain(f"{source.path}: the {split} labels", each) for split, each in arrays.items()}
    classes = np.unique(next(iter(labels.values())))
    for split, found in labels.items():
        if unseen := set(np.unique(found).tolist()) - set(classes.tolist()):
            raise InputError(
                f"{source.path}: the {split} label {min(unseen)!r} is not among the training labels"
            )
    return [str(each) for each in classes], {
        split: np.searchsorted(classes, each) for split, each in labels.items()
    }


def _plain(what: str, array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.dtype.kind in "SU" and array.ndim == 1:
        return np.strings.decode(array, errors="backslashreplace") if array.dtype.kind == "S" else array
    if array.dtype.kind not in "buif" or array.ndim not in (1, 2):
        raise InputError(
            f"{what} must be one number or name for each image, not {array.dtype} shaped {array.shape}"
        )
    if not np.isfinite(array).all():
        raise InputError(f"{what} contain NaN or infinite values")
    if array.ndim == 2:
        if not (array.size and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all()):
            raise InputError(f"{what} have {array.shape[1]} columns, but are not one-hot")
        return np.asarray(array.argmax(axis=1))
    if (array != array.astype(np.int64)).any():
        raise InputError(f"{what} must be whole numbers")
    return array.astype(np.int64)
