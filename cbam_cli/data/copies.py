"""Finds the images that are the same picture, even when saved again or resized.

Splits depend on the answer, so every sum here is of integers, which no machine rounds in its own way.
"""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from cbam_cli.data.dataset import Integers
from cbam_cli.data.fingerprints import LEVEL, SIDE, Fingerprints
from cbam_cli.data.neighbours import near_pairs

Floats = NDArray[np.float64]
Planes = NDArray[np.int32]  # (count, height, width)

FLAT = 2 * LEVEL  # a thumbnail of less range shows too little, so only identical pixels count as its copy
SEARCH = 6 * LEVEL  # RMS of colour thumbnails; halving a 32-pixel photograph rarely moves it further
SMALL = 160  # in a picture with a shorter side, JPEG's ringing shows in the thumbnail unless that is smoothed
DRIFT = 2  # two copies of one original may each be a whole tolerance from it, and no further
CHUNK = 128  # pairs in the arithmetic at a time


def copy_sets(fingerprints: Fingerprints) -> Integers:
    """For each image, the index of the first in its set of copies: its own index if it has none."""
    _, distinct, identical = np.unique(fingerprints["digest"], return_index=True, return_inverse=True)
    rows = np.sort(distinct)
    rows = rows[np.ptp(fingerprints["grey"], axis=(1, 2))[rows] >= FLAT]
    firsts = np.arange(len(fingerprints))
    if len(rows) > 1:
        points = fingerprints["colour"][rows].reshape(len(rows), -1)
        # Dark pictures all lie close together, and a full radius would make every neighbour a candidate.
        radii = np.minimum(SEARCH, np.ptp(points, axis=1) // 20) * np.sqrt(points.shape[1])
        pairs = rows[near_pairs(points, radii.astype(np.int64))]
        firsts = _gather(fingerprints, pairs[_distances(fingerprints, pairs) <= 1])
    return firsts[distinct[identical]]


def _gather(fingerprints: Fingerprints, pairs: Integers) -> Integers:
    """Grows each set from its first image, through copies of copies, for as long as they resemble it."""
    links = defaultdict(set)
    for one, other in pairs.tolist():
        links[one].add(other)
        links[other].add(one)
    firsts = np.arange(len(fingerprints))
    free = set(links)
    for first in sorted(links):
        if first not in free:
            continue
        free.remove(first)
        joining = links[first] & free
        while joining:
            firsts[list(joining)] = first
            free -= joining
            reached = {other for one in joining for other in links[one] & free}
            trials = np.array([(first, other) for other in reached], np.int64).reshape(-1, 2)
            joining = set(trials[_distances(fingerprints, trials) <= DRIFT, 1].tolist())
    return firsts


def _distances(fingerprints: Fingerprints, pairs: Integers) -> Floats:
    """How far apart each pair is by the strictest of three tests, where 1 is the most that copies differ."""
    distances = np.empty(len(pairs))
    for start in range(0, len(pairs), CHUNK):
        one, other = fingerprints[pairs[start : start + CHUNK].T]
        distances[start : start + CHUNK] = _compare(one, other)
    return distances


def _compare(one: Fingerprints, other: Fingerprints) -> Floats:
    side = np.minimum(one["size"], other["size"]).min(axis=1)
    resized = (one["size"] != other["size"]).any(axis=1)
    a, b = one["grey"].astype(np.int32), other["grey"].astype(np.int32)
    contrast = np.minimum(_mean_deviation(a), _mean_deviation(b))
    span = np.minimum(np.ptp(a, axis=(1, 2)), np.ptp(b, axis=(1, 2)))
    # JPEG's worst error at quality 50, which a thumbnail of more pixels averages further away. Resizing to
    # the nearest pixel errs as much at any size as JPEG does at 40 pixels.
    noise = (2 + 256 / np.where(resized, np.minimum(side, 40), side)) * LEVEL

    rough = resized | (side < SMALL)
    a[rough], b[rough] = _smooth(a[rough]), _smooth(b[rough])
    picture, difference = (a + b) // 2, a - b
    error = np.abs(difference)
    typical = error.mean(axis=(1, 2))
    error[resized] = _beyond_resizing(picture[resized], difference[resized], SIDE / side[resized])

    # A digit saved at quality 75 is just within 4% of its contrast.
    overall = error.mean(axis=(1, 2)) / (0.04 * np.maximum(contrast, 1))

    # Saving errs everywhere, somewhat more at edges, so an error far above the typical one is an object.
    # The floor is for a JPEG saved again at its own quality, which changes only a few blocks.
    floor = np.minimum(64 * LEVEL / side, 0.1 * np.maximum(contrast, 1))
    expected = (floor + 8 * typical)[:, None, None] + 0.01 * _local_range(picture, 5)
    # The two most alike of MNIST's digits differ somewhere by 7% of their range.
    ceiling = np.minimum(noise, 0.04 * span)[:, None, None]
    local = (error / np.minimum(expected, ceiling)).max(axis=(1, 2))

    # A change of colour moves the bands by different amounts. JPEG keeps it half as well as brightness.
    change = one["colour"].astype(np.int32) - other["colour"]
    colour = np.ptp(change, axis=1).max(axis=(1, 2)) / np.minimum(2 * noise, span / 4)

    distances: Floats = np.max([overall, local, colour], axis=0)
    return distances


def _beyond_resizing(picture: Planes, difference: Planes, pixel: Floats) -> Planes:
    """The error that resizing does not explain. `pixel` is the coarser image's, in thumbnail pixels."""
    # Blurring adds a multiple of the Laplacian: at most a quarter of a pixel squared, for the usual filters.
    laplacian = ndimage.correlate(picture, [[[0, 1, 0], [1, -4, 1], [0, 1, 0]]])
    blur = _dot(difference, laplacian) / np.maximum(_dot(laplacian, laplacian), 1)
    blur = np.clip(blur, -pixel * pixel / 4, pixel * pixel / 4)
    error = np.abs(difference - blur[:, None, None] * laplacian)
    # Edges move by up to half a pixel, but allowing over 0.1 would join different people's "1"s.
    shift = np.minimum(pixel / 2, 0.1)[:, None, None]
    unexplained: Planes = np.maximum(error - shift * _local_range(picture, 3) / 2, 0).astype(np.int32)
    return unexplained


def _smooth(planes: Planes) -> Planes:
    for axis in (1, 2):
        planes = ndimage.correlate1d(planes, [1, 4, 6, 4, 1], axis)
    return planes // 16**2


def _local_range(planes: Planes, width: int) -> Planes:
    ranges: Planes = ndimage.morphological_gradient(planes, (1, width, width))
    return ranges


def _mean_deviation(planes: Planes) -> Floats:
    """Unlike the standard deviation, this is hardly raised by a small bright label on a dark picture."""
    centred = planes - planes.sum(axis=(1, 2), keepdims=True) // SIDE**2
    deviations: Floats = np.abs(centred).mean(axis=(1, 2))
    return deviations


def _dot(one: Planes, other: Planes) -> Integers:
    products: Integers = np.einsum("nij,nij->n", one, other, dtype=np.int64)
    return products
