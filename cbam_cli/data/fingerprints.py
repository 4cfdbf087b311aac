"""What is kept of an image in order to recognise its copies: a digest, its size and two thumbnails."""

import hashlib
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cbam_cli.data.dataset import Pixels

Fingerprints = NDArray[np.void]

SIDE = 32  # of the grey thumbnail
COLOUR_SIDE = 8  # JPEG keeps little detail of colour, so more would only show its errors
LEVEL = 256  # one grey level in a thumbnail, whose 16 bits keep a dark picture's detail
LARGE = 128  # Pillow shrinks longer sides to this first, which it does faster than a matrix product
LUMA = (77, 150, 29)  # JPEG's own weights for red, green and blue: the mix that it keeps best
CHUNK = 64  # images in the arithmetic at a time


def fingerprints(images: Pixels) -> Fingerprints:
    """A fingerprint for each image in an array of shape (count, height, width, bands)."""
    count, height, width, bands = images.shape
    result = np.empty(count, _fields(bands))
    for start in range(0, count, CHUNK):
        chunk = images[start : start + CHUNK]
        small = chunk.transpose(0, 3, 1, 2)
        if max(height, width) > LARGE:
            small = np.array([[_shrink(Image.fromarray(band)) for band in image] for image in small])
        result[start : start + CHUNK] = _describe(chunk, small)
    return result


def _fields(bands: int) -> np.dtype[np.void]:
    colours = 3 if bands == 1 else bands  # a folder may mix grey files with RGB ones
    return np.dtype(
        [
            ("digest", "S16"),
            ("size", np.int32, (2,)),
            ("grey", np.uint16, (SIDE, SIDE)),
            ("colour", np.uint16, (colours, COLOUR_SIDE, COLOUR_SIDE)),
        ]
    )


def _describe(images: Pixels, small: Pixels) -> Fingerprints:
    """`small` holds the same images with their bands first, and no side longer than LARGE."""
    count, height, width, bands = images.shape
    thumbnails = _resize(np.ascontiguousarray(small, np.float64) * LEVEL, SIDE)
    result = np.empty(count, _fields(bands))
    result["digest"] = [_digest(image) for image in images]
    result["size"] = height, width
    result["grey"] = np.average(thumbnails, axis=1, weights=LUMA if bands == 3 else None)
    result["colour"] = _resize(thumbnails, COLOUR_SIDE)
    return result


def _digest(image: Pixels) -> bytes:
    first, *others = image.transpose(2, 0, 1)
    if all(np.array_equal(first, band) for band in others):
        image = image[:, :, :1]  # so that a grey picture saved as RGB has the same digest
    digest = hashlib.sha256(str(image.shape).encode())
    digest.update(np.ascontiguousarray(image).data)
    return digest.digest()[:16]


def _shrink(image: Image.Image) -> Pixels:
    size = min(image.width, LARGE), min(image.height, LARGE)
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR, reducing_gap=2))


def _resize(planes: NDArray[np.float64], side: int) -> NDArray[np.float64]:
    """Bilinear, with antialiasing. The products are whole numbers below 2**53, so exact on any machine."""
    down, across = _weights(planes.shape[-2], side), _weights(planes.shape[-1], side)
    totals = np.outer(down.sum(axis=1), across.sum(axis=1))
    resized: NDArray[np.float64] = np.rint(down @ planes @ across.T / totals)
    return resized


@lru_cache
def _weights(old: int, new: int) -> NDArray[np.float64]:
    """How much each old pixel counts in each new one: a triangle over the distance of their centres."""
    distances = np.abs((2 * np.arange(new)[:, None] + 1) * old - (2 * np.arange(old) + 1) * new)
    weights: NDArray[np.float64] = np.maximum(2 * max(old, new) - distances, 0).astype(np.float64)
    return weights
