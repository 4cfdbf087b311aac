"""Decodes image files into one array. Each digest is of the very bytes that were decoded."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cbam_cli.data.dataset import Findings, PixelRange, Pixels, room_for_images
from cbam_cli.data.files import DataFiles
from cbam_cli.data.fingerprints import Fingerprints, fingerprints
from cbam_cli.data.images import decode, fitted, on_all_cores
from cbam_cli.data.scales import Spread, depth_of, quantised
from cbam_cli.data.source import Source
from cbam_cli.errors import InputError
from cbam_cli.events import Listener, Progress
from cbam_cli.text.words import dimensions

SMALL = 96  # up to this side, Python's own work outweighs the decoding, and threads only get in its way


@dataclass
class _Decoded:
    digest: bytes
    size: tuple[int, int]
    depth: str
    has_pages: bool
    revisions: list[str]
    spread: Spread | None  # of pixels beyond 8 bits
    pixels: Pixels | None = None  # None until their scale is known
    fingerprint: Any = None
    original: Pixels | None = None  # a small image's, until it is fingerprinted with others


class ImageReader:
    def __init__(self, source: Source, files: DataFiles, names: list[str], listener: Listener) -> None:
        self.source, self.names, self._files, self._listener = source, names, files, listener
        self.findings = Findings(remarks=list(files.remarks))
        self.digests: dict[str, bytes] = {}
        self.spreads: dict[int, Spread] = {}
        self.masks: set[int] = set()  # the 8-bit images among those, which have only 0 and 1
        self.paged: list[str] = []
        self.images: Pixels | None = None
        self.fingerprints: Fingerprints | None = None
        self._first, self._filled = "", 0

    def read(self, rows: Sequence[int], ranges: dict[int, PixelRange]) -> None:
        def decoded(row: int) -> _Decoded | InputError:
            return self._decoded(row, ranges.get(row))

        # The first chunk is short, so that a set that cannot fit is refused at once.
        done, count, are_small = 0, 16, False
        while chunk := rows[done : done + count]:
            good = {}
            for row, each in zip(chunk, on_all_cores(decoded, chunk, 1 if are_small else None), strict=True):
                if isinstance(each, _Decoded):
                    good[row] = each
                elif ranges:
                    raise each
                else:
                    self.findings.unreadable[self.names[row]] = str(each)
            self._keep(good, is_again=bool(ranges))
            done += len(chunk)
            self._listener(Progress("reading", f"reading {self.source.title}", done, len(rows)))
            are_small = all(max(each.size) <= SMALL for each in good.values())
            count = 512 if are_small else 64

    def _decoded(self, row: int, pixel_range: PixelRange | None) -> _Decoded | InputError:
        name = self.names[row]
        try:
            content = self._files.read(name)
            picture = decode(name, content)
            values = picture.values
            is_deep = not pixel_range and (values.dtype != np.uint8 or values.max() == 1)  # or perhaps a mask
            spread = Spread.of(f"{name}: its pixels", values) if is_deep else None
        except OSError as error:
            return InputError(f"{name}: {error.strerror}")
        except InputError as error:
            return error
        size = (values.shape[0], values.shape[1])
        revised = {
            "pixels": picture.is_white_on_clear or (values.dtype != np.uint8 and values.shape[2] > 1),
            "bands": values.shape[2] not in (1, 3),
            "orientation": picture.is_turned_tiff and size[0] != size[1] and not self.source.size,
        }
        revisions = [revision for revision, applies in revised.items() if applies]
        decoded = _Decoded(
            hashlib.sha256(content).digest(),
            size,
            depth_of(values.dtype),
            picture.has_pages,
            revisions,
            spread,
        )
        if is_deep:
            return decoded
        original = _grey_if_grey(quantised(values, pixel_range or (0, 255)))
        decoded.pixels = _grey_if_grey(fitted(original, self.source.size or size))
        if max(size) <= SMALL:
            decoded.original = original
        else:
            decoded.fingerprint = fingerprints(original[None])[0]
        return decoded

    def _keep(self, chunk: dict[int, _Decoded], is_again: bool) -> None:
        _fingerprint_together([each for each in chunk.values() if each.original is not None])
        for row, decoded in chunk.items():
            name = self.names[row]
            if self.digests.setdefault(name, decoded.digest) != decoded.digest:
                raise InputError(f"{name}: changed while it was being read. Try again")
            if not is_again:
                self.findings.sizes[decoded.size] += 1
                self.findings.depths[decoded.depth] += 1
                self.findings.revisions.update(decoded.revisions)
                if decoded.has_pages:
                    self.paged.append(name)
            if decoded.spread and decoded.depth == "8-bit":
                self.masks.add(row)
            if decoded.spread:
                self.spreads[row] = decoded.spread
            if decoded.pixels is not None:
                self._store(row, decoded.pixels, decoded.fingerprint)

    def _store(self, row: int, pixels: Pixels, fingerprint: Any) -> None:
        name, count = self.names[row], len(self.names)
        if self.images is None or self.fingerprints is None:
            self.images, self._first = room_for_images(self.source.path, (count, *pixels.shape)), name
            self.fingerprints = np.zeros(count, fingerprint.dtype)
        (*size, bands), (*common_size, common_bands) = pixels.shape, self.images.shape[1:]
        if size != common_size:
            raise InputError(
                f"{self.source.path}: {name} is {dimensions(size)}, but {self._first} is "
                f"{dimensions(common_size)}. Set data.size to bring all images to one size"
            )
        if bands != common_bands and {bands, common_bands} != {1, 3}:
            raise InputError(
                f"{self.source.path}: {name} has {bands} bands, but {self._first} has {common_bands}"
            )
        if bands > common_bands:
            grey, self.images = self.images, room_for_images(self.source.path, (count, *pixels.shape))
            self.images[: self._filled] = grey[: self._filled]
        self._filled = max(self._filled, row + 1)
        self.images[row], self.fingerprints[row] = pixels, fingerprint


def _grey_if_grey(pixels: Pixels) -> Pixels:
    """A grey picture is often saved in a colour format. The middle row mostly tells at once if it is not."""
    if pixels.shape[2] != 3:
        return pixels
    for part in (pixels[len(pixels) // 2], pixels):
        if not (np.array_equal(part[..., 0], part[..., 1]) and np.array_equal(part[..., 0], part[..., 2])):
            return pixels
    return np.ascontiguousarray(pixels[..., :1])


def _fingerprint_together(images: list[Any]) -> None:
    by_shape: dict[tuple[int, ...], list[Any]] = {}
    for each in images:
        by_shape.setdefault(each.original.shape, []).append(each)
    for alike in by_shape.values():
        for each, found in zip(alike, fingerprints(np.stack([each.original for each in alike])), strict=True):
            each.fingerprint = found
