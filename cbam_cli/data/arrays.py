"""Makes a data set from image and label arrays in the forms that people save them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbam_cli.data.dataset import Dataset, Pixels, Split
from cbam_cli.data.images import converted, on_white
from cbam_cli.errors import InputError

Arrays = dict[tuple[str, str], NDArray[Any]]  # by split, and "images" or "labels"


def from_arrays(source: object, arrays: Arrays) -> Dataset:
    labels = {
        split: _labels(f"{source}: the {split} labels", each)
        for (split, part), each in arrays.items()
        if part == "labels"
    }
    classes = np.unique(labels["train"])
    # Decided over all splits, or a dark one would be read as 8 bits beside 16.
    integers = [each for (_, part), each in arrays.items() if part == "images" and each.dtype.kind in "ui"]
    brightest = max((int(each.max(initial=0)) for each in integers), default=0)
    if 255 < brightest < 2**14:
        raise InputError(
            f"{source}: the pixels reach {brightest}, which fits neither 8 bits nor 16. Scale them to 0 to 1"
        )
    splits = {}
    for split, found in labels.items():
        images = _images(f"{source}: the {split} images", arrays[split, "images"], brightest > 255)
        if len(images) != len(found):
            raise InputError(f"{source}: has {len(images):,} {split} images but {len(found):,} labels")
        if unseen := set(np.unique(found).tolist()) - set(classes.tolist()):
            raise InputError(f"{source}: the {split} label {min(unseen)} is not among the training labels")
        splits[split] = Split(images, np.searchsorted(classes, found))
    return Dataset([str(each) for each in classes], splits["train"], splits["test"], splits.get("validation"))


def fitted_array(what: str, image: NDArray[Any], size: tuple[int, int], channels: int) -> Pixels:
    """One image to be classified."""
    has_16_bits = image.dtype.kind in "ui" and image.max(initial=0) > 255
    return converted(_images(what, image[None], bool(has_16_bits))[0], size, channels)


def _images(what: str, array: NDArray[Any], has_16_bits: bool) -> Pixels:
    if array.ndim == 3:
        array = array[..., None]
    elif array.ndim == 4 and array.shape[3] > 4 and array.shape[1] <= 4:
        array = np.moveaxis(array, 1, 3)
    if array.ndim != 4 or array.shape[3] > 4 or not array.size or array.dtype.kind not in "buif":
        wanted = "numbers shaped (count, height, width) or (count, height, width, 1 to 4 channels)"
        raise InputError(f"{what} must be {wanted}, not {array.dtype} shaped {array.shape}")
    low, high = float(array.min()), float(array.max())
    if not np.isfinite([low, high]).all():
        raise InputError(f"{what} contain NaN or infinite values")
    scales = (65535,) if has_16_bits and array.dtype.kind in "ui" and array.itemsize > 1 else (1, 255)
    # Resampling leaves floats a hair outside their range.
    full = next((scale for scale in scales if low >= -0.001 and high <= 1.001 * scale), None)
    # A little over 1 would be read as nearly black.
    if full is None or (full == 255 and high < 64 and array.dtype != np.uint8):
        raise InputError(f"{what} run from {low:g} to {high:g}. Scale them to span 0 to 1, or 0 to 255")
    if array.dtype != np.uint8 or full != 255:
        pixels = np.empty(array.shape, np.uint8)
        for start in range(0, len(array), 256):  # in pieces, to need no second array of floats
            piece = array[start : start + 256].astype(np.float32) * (255 / full)
            pixels[start : start + 256] = piece.round().clip(0, 255)
        array = pixels
    return np.ascontiguousarray(on_white(array))


def _labels(what: str, array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.dtype.kind in "SU" and array.ndim == 1:
        return np.strings.decode(array, errors="replace") if array.dtype.kind == "S" else array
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
