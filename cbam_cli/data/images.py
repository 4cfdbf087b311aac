"""Image files to pixels. Training and prediction share this, so that both prepare an image alike."""

import io
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from cbam_cli.data.dataset import Pixels
from cbam_cli.errors import InputError
from cbam_cli.system import machine

FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")  # not EPS, which Pillow would run as a program
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# By EXIF orientation: whether to swap the axes, and then the steps down and across.
TURNS = {
    2: (0, 1, -1),
    3: (0, -1, -1),
    4: (0, -1, 1),
    5: (1, 1, 1),
    6: (1, 1, -1),
    7: (1, -1, -1),
    8: (1, -1, 1),
}


@dataclass(frozen=True)
class Picture:
    values: NDArray[Any]  # (height, width, bands), upright, in the file's own type
    has_pages: bool = False
    is_turned_tiff: bool = False
    is_white_on_clear: bool = False


def decode(name: object, content: bytes) -> Picture:
    try:
        if content.startswith(TIFF_STARTS) and (picture := _scientific_tiff(content)):
            return picture
        with Image.open(io.BytesIO(content), formats=FORMATS) as image:
            return _picture(image, content)
    except UnidentifiedImageError:
        if content[4:8] == b"ftyp" or content[128:132] == b"DICM":
            raise InputError(f"{name}: HEIC, AVIF and DICOM are not supported. Convert it to PNG") from None
        raise InputError(f"{name}: is not an image, or is damaged") from None
    except Exception as error:  # the decoders raise a dozen kinds
        raise InputError(f"{name}: cannot be read: {error}") from None


def _picture(image: Image.Image, content: bytes) -> Picture:
    has_pages = image.format != "MPO" and getattr(
        image, "is_animated", False
    )  # a phone's JPEG hides a preview
    is_turned_tiff = image.format == "TIFF" and _orientation(image) > 4
    image.load()  # which turns a TIFF upright, and finds a PNG's EXIF
    has_alpha = image.has_transparency_data and image.mode[0] not in "IF"
    if image.format == "PNG" and content[24] == 16 and image.mode in ("RGB", "RGBA", "LA"):
        import imagecodecs  # Pillow would keep only the high byte, which 12 bits hardly reach

        values = _without_deep_alpha(imagecodecs.png_decode(content))
    elif has_alpha:
        values = np.asarray(image.convert("RGBA"))
    elif image.mode in ("L", "RGB") or image.mode[0] in "IF":
        values = np.atleast_3d(np.asarray(image))
    else:
        values = np.atleast_3d(np.asarray(image.convert("L" if image.mode == "1" else "RGB")))
    values = _upright(values, 1 if image.format == "TIFF" else _orientation(image))
    if values.dtype != np.uint8 or values.shape[2] != 4:
        return Picture(values, has_pages, is_turned_tiff)
    return Picture(without_alpha(values), has_pages, is_turned_tiff, _is_white_on_clear(values))


def _scientific_tiff(content: bytes) -> Picture | None:
    """One with bands, or a type of number, that Pillow would drop or misread. None for any other."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        page: Any = tiff.pages[0]
        has_alpha = tuple(page.extrasamples) in ((1,), (2,))
        is_ordinary = (
            page.bitspersample <= 8 and page.sampleformat == 1 and (has_alpha or not page.extrasamples)
        )
        if is_ordinary:
            return None
        if page.size > 4 * (Image.MAX_IMAGE_PIXELS or page.size) or page.axes not in ("YX", "YXS", "SYX"):
            raise ValueError(f"its shape, {page.shape}, is too large or is not an image's")
        values = np.atleast_3d(np.moveaxis(page.asarray(), 0, 2) if page.axes == "SYX" else page.asarray())
        orientation = int(page.tags.valueof("Orientation", 1))
        values = _upright(_without_deep_alpha(values) if has_alpha else values, orientation)
        return Picture(values, len(tiff.pages) > 1, orientation > 4)


def _orientation(image: Image.Image) -> int:
    with suppress(Exception):  # cameras write all manner of broken tags
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    return 1


def _upright(values: NDArray[Any], orientation: int) -> NDArray[Any]:
    swap, down, across = TURNS.get(orientation, (0, 1, 1))
    return (values.swapaxes(0, 1) if swap else values)[::down, ::across]


def without_alpha(pixels: Pixels) -> Pixels:
    """What is transparent becomes white, as a viewer shows it; or black, if white would hide the picture."""
    colour, alpha = pixels[..., :-1].astype(np.uint16), pixels[..., -1:]
    if _is_white_on_clear(pixels):
        return np.asarray((colour * alpha + 127) // 255, np.uint8)
    return np.asarray(255 - ((255 - colour) * alpha + 127) // 255, np.uint8)


def _is_white_on_clear(pixels: Pixels) -> bool:
    alpha = pixels[..., -1]
    return bool(alpha.min() == 0 < alpha.max() and pixels[..., :-1][alpha > alpha.max() // 2].min() >= 224)


def _without_deep_alpha(values: NDArray[Any]) -> NDArray[Any]:
    if values.shape[2] not in (2, 4):
        return values
    return np.where(values[..., -1:] > 0, values[..., :-1], values[..., :-1].max())


def fitted(pixels: Pixels, size: tuple[int, int], channels: int | None = None) -> Pixels:
    """Stretched to `size`; and made grey or colour, if `channels` asks for that."""
    if channels in (1, 3) and pixels.shape[2] in (2, 4):
        pixels = without_alpha(pixels)
    bands = pixels.shape[2]
    if channels not in (None, bands) and not {channels, bands} <= {1, 3}:
        raise InputError(f"has {bands} channels, but the run's images had {channels}")
    if pixels.shape[:2] == size and channels in (None, bands):
        return pixels
    if bands not in (1, 3):
        return np.concatenate([fitted(pixels[..., [band]], size) for band in range(bands)], axis=2)
    image = Image.fromarray(pixels[..., 0] if bands == 1 else pixels)
    image = image.convert("L" if (channels or bands) == 1 else "RGB")
    return np.atleast_3d(np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR)))


def all_fitted(images: Pixels, size: tuple[int, int], channels: int | None = None) -> Pixels:
    shape = (*size, channels or images.shape[3])
    if images.shape[1:] == shape:
        return images
    return fit_into(np.empty((len(images), *shape), np.uint8), images)


def fit_into(target: Pixels, images: Pixels) -> Pixels:
    """Fills the first rows of `target`."""
    height, width, channels = target.shape[1:]
    if images.shape[1:] == target.shape[1:]:
        target[: len(images)] = images
    else:
        for row, pixels in zip(np.asarray(target), images, strict=False):
            row[:] = fitted(pixels, (height, width), channels)
    return target


def viewable(pixels: Pixels) -> Pixels:
    """As RGB. Of other numbers of bands, the first three or the first."""
    return pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., :1].repeat(3, axis=-1)


def on_all_cores[Item, Answer](
    function: Callable[[Item], Answer], items: Sequence[Item], threads: int | None = None
) -> list[Answer]:
    """Pillow decodes without the interpreter's lock. Batches keep the threads' overhead small."""
    pool = ThreadPoolExecutor(threads or machine.usable_cores())
    try:
        batches = [items[start : start + 8] for start in range(0, len(items), 8)]
        with warnings.catch_warnings(action="ignore"):  # Pillow's, about metadata that we do not use
            done = pool.map(lambda batch: [*map(function, batch)], batches)
            return [each for batch in done for each in batch]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
