"""Image files to pixels. Training and prediction share this, so that both prepare an image alike."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from cbam_cli.data.dataset import Pixels
from cbam_cli.errors import InputError
from cbam_cli.system import machine

Item = TypeVar("Item")
Result = TypeVar("Result")
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # not EPS, which Pillow would run as a program


def describe_image(path: Path) -> tuple[tuple[int, int], bool]:
    """An image's upright (height, width), and whether it may be in colour."""
    with _opened(path) as image:
        # Image.getexif, since PNG's own method decodes the whole file first.
        turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        size = image.size if turned else image.size[::-1]
        return size, image.mode == "P" or Image.getmodebase(image.mode) != "L"


def read_image(path: Path, size: tuple[int, int], channels: int) -> Pixels:
    with _opened(path) as opened:
        image = ImageOps.exif_transpose(opened)
        if image.mode == "F":
            raise InputError(
                f"{path}: has floating-point pixels, whose scale is unknown. Save it with 8 or 16 bits"
            )
        if image.mode.startswith("I"):  # Pillow's own conversion clips 16 bits instead of scaling them
            image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
        elif image.has_transparency_data:
            image = Image.fromarray(on_white(np.asarray(image.convert("RGBA"))))
        return _fitted(image.convert("L" if channels == 1 else "RGB"), size)


def converted(pixels: Pixels, size: tuple[int, int], channels: int) -> Pixels:
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    return _fitted(image.convert("L" if channels == 1 else "RGB"), size)


def on_white(pixels: Pixels) -> Pixels:
    """Without an alpha channel: what is transparent becomes white, as a viewer shows it."""
    if pixels.shape[-1] in (1, 3):
        return pixels
    colour, alpha = pixels[..., :-1].astype(np.uint16), pixels[..., -1:]
    return np.asarray(255 - ((255 - colour) * alpha + 127) // 255, np.uint8)


def resized(images: Pixels, size: tuple[int, int]) -> Pixels:
    if images.shape[1:3] == size:
        return images
    result = np.empty((len(images), *size, images.shape[3]), np.uint8)
    for index, pixels in enumerate(images):
        result[index] = _fitted(Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels), size)
    return result


def background(images: Pixels) -> float:
    """The typical brightness of the images' borders, from 0 to 255."""
    edges = [images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]]
    return float(np.median(np.concatenate(edges, axis=1)))


def on_all_cores(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Pillow decodes without the interpreter's lock. Batches keep the threads' overhead small."""
    pool = ThreadPoolExecutor(machine.usable_cores())
    try:
        batches = [items[start : start + 8] for start in range(0, len(items), 8)]
        with warnings.catch_warnings(action="ignore"):  # Pillow's, about metadata that we do not use
            done = pool.map(lambda batch: [*map(function, batch)], batches)
            return [each for batch in done for each in batch]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _fitted(image: Image.Image, size: tuple[int, int]) -> Pixels:
    return np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR)).reshape(*size, -1)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path, formats=FORMATS) as image:
            yield image
    except UnidentifiedImageError:
        raise InputError(f"{path}: is not an image, or is damaged") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
