"""Redraws a person's digit or letter in the style of the training marks: polarity, contrast, size, centre."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cbam_cli.data.dataset import Pixels
from cbam_cli.data.images import fitted
from cbam_cli.data.mark_style import MarkStyle

Floats = NDArray[np.float32]
SLACK = {"background": 8, "contrast": 16, "extent": 1, "row": 1, "column": 1}  # beyond what the data span
ROAMING = 0.25  # of the side, spanned by the marks' centres
WORKING_SIDE = 768
MOST_CLUTTER = 0.025  # of the ink's strength: twice that of faint pencil in a noisy picture


def background(images: Pixels) -> float:
    """The typical brightness of the images' borders."""
    return float(np.median(_border(images)))


def style_of(images: Pixels) -> MarkStyle | None:
    """None unless the images are grey, with thin strokes of one tone on one plain background."""
    if images.shape[3] != 1:
        return None
    sample = images[:: max(1, len(images) // 200), ..., 0]
    found, border = _measured(sample), _border(sample)
    is_plain = np.mean(np.abs(border - np.median(found["background"])) <= SLACK["background"]) >= 0.9
    has_one_polarity = np.mean(np.sign(found["contrast"]) == np.sign(np.median(found["contrast"]))) >= 0.95
    is_stroke = np.median(found["stroke"]) <= np.median(found["extent"]) / 4
    if not (is_plain and has_one_polarity and is_stroke and np.median(found["coverage"]) <= 0.3):
        return None
    step = max(1, 2**21 // images[0].size)
    parts = [_measured(images[start : start + step, ..., 0]) for start in range(0, len(images), step)]
    found = {key: np.concatenate([part[key] for part in parts]) for key in found}
    spans = {
        key: tuple(round(float(each), 2) for each in np.percentile(found[key], (0, 50, 100))) for key in SLACK
    }
    return MarkStyle.model_validate(spans | {"stroke": round(float(np.median(found["stroke"])), 2)})


def restyled(original: Pixels, plain: Pixels, style: MarkStyle) -> Pixels | None:
    """None if no mark is found. `plain` is `original` at the model's size, and stays if it has the style."""
    for candidate in (plain, 255 - plain):
        if _fits(candidate, style):
            return candidate
    # Where the training marks roam, their place or size may be the very thing that is classified.
    size = (plain.shape[0], plain.shape[1])
    stays = min(style.row[2] - style.row[0], style.column[2] - style.column[0]) > ROAMING * max(size)
    ink = _ink(original if stays else _with_margin(original))
    if not ink.any():
        return None
    ink = _thickened(ink, style.stroke / style.extent[1])
    return _drawn(_resized(ink, size) if stays else _centred(ink, size, style), style)


def _measured(images: Pixels) -> dict[str, Floats]:
    """Of (count, height, width) images."""
    background = np.median(_border(images), axis=1).astype(np.float32)
    above, below = images.max(axis=(1, 2)) - background, images.min(axis=(1, 2)) - background
    contrast = np.where(above >= -below, above, below)
    ink = np.maximum((images - background[:, None, None]) / np.where(contrast, contrast, 1)[:, None, None], 0)
    mask, mass = ink > 0.5, np.maximum(ink.sum(axis=(1, 2)), 1e-6)
    return {
        "background": background,
        "contrast": contrast,
        "extent": np.maximum(*(_length(mask.any(axis=axis)) for axis in (1, 2))),
        "row": ink.sum(axis=2) @ np.arange(ink.shape[1]) / mass,
        "column": ink.sum(axis=1) @ np.arange(ink.shape[2]) / mass,
        "stroke": _stroke(mask),
        "coverage": (ink > 0.1).mean(axis=(1, 2)),
    }


def _border(images: Pixels) -> Pixels:
    return np.concatenate([images[:, 0], images[:, -1], images[:, :, 0], images[:, :, -1]], axis=1)


def _length(lines: NDArray[np.bool_]) -> Floats:
    """From the first true element of each line to the last."""
    return np.asarray(lines.shape[1] - lines[:, ::-1].argmax(axis=1) - lines.argmax(axis=1), np.float32)


def _stroke(masks: NDArray[np.bool_]) -> Floats:
    """A long stroke's area is its width times half its outline."""
    outline = sum(np.diff(masks, axis=axis).sum(axis=(1, 2)) for axis in (1, 2))
    return np.asarray(2 * masks.sum(axis=(1, 2)) / np.maximum(outline, 1), np.float32)


def _fits(image: Pixels, style: MarkStyle) -> bool:
    found = _measured(image[None, ..., 0])
    spans = {key: getattr(style, key) for key in SLACK}
    return all(span[0] - SLACK[key] <= found[key][0] <= span[2] + SLACK[key] for key, span in spans.items())


def _with_margin(original: Pixels) -> Pixels:
    """A drawing that is cropped close has too little paper to tell it from the ink."""
    border = _border(original[None])[0]
    paper = np.median(border, axis=0)
    on_border, inside = (
        np.mean(np.abs(each - paper).max(axis=-1) <= 2) for each in (border, original[::2, ::2])
    )
    if on_border < 0.5 or inside < 0.25:  # a photograph, whose light cannot be continued
        return original
    margin = max(original.shape[:2]) // 4
    bands = [np.pad(original[..., band], margin, constant_values=value) for band, value in enumerate(paper)]
    return np.dstack(bands)


def _ink(original: Pixels) -> Floats:
    """From 0 for the paper to 1 for the mark, whatever their colours and however they are lit."""
    from scipy import ndimage

    shrink = min(1, WORKING_SIDE / max(original.shape[:2]))
    size = (max(1, round(original.shape[0] * shrink)), max(1, round(original.shape[1] * shrink)))
    blur = max(size) / 500  # against a camera's noise
    bands = ndimage.gaussian_filter(fitted(original, size).astype(np.float32), (blur, blur, 0))
    window = max(5, min(size) // 3)  # wider than any stroke
    inks = []
    for band in np.moveaxis(bands, 2, 0):
        if _is_darker_than_paper(band):
            paper = ndimage.grey_closing(band, window)
            inks.append((paper - band) / (paper + 16) * np.median(paper + 16))  # a shadow dims both alike
        else:
            inks.append(band - ndimage.grey_opening(band, window))
    ink = max(inks, key=lambda each: float(np.mean((each - np.median(each)) ** 3)))
    for axis in (0, 1):  # the lines of ruled paper cross the whole picture
        lines = np.percentile(ink, 15, axis=axis, keepdims=True)
        ink = np.where(ink > 1.5 * lines + ink.max() / 4, ink, np.maximum(ink - lines, 0))
    ink = ink - np.median(ink)
    if ink.max() < 4:
        return np.zeros(ink.shape, np.float32)
    ink = ink / np.percentile(ink[ink > ink.max() / 2], 75)
    if not _is_on_paper(ink):
        return np.zeros(ink.shape, np.float32)
    ink = ink.clip(0, 1)
    return np.asarray(np.where(_main_strokes(ink), ink, 0), np.float32)


def _is_on_paper(ink: Floats) -> bool:
    """Away from the strokes paper is blank, but for its grain. An ordinary photograph is not."""
    from scipy import ndimage

    away = ~ndimage.maximum_filter(ink > 0.5, 3 + max(ink.shape) // 25)
    smooth = ndimage.uniform_filter(ink, 1 + max(ink.shape) // 40)
    return bool(away.any() and np.abs(smooth[away]).mean() <= MOST_CLUTTER)


def _is_darker_than_paper(band: Floats) -> bool:
    from scipy import ndimage

    small = _resized(band, (min(48, band.shape[0]), min(48, band.shape[1])))
    paper = _resized(
        ndimage.median_filter(small, max(3, max(small.shape) * 2 // 3)), (band.shape[0], band.shape[1])
    )
    return bool(np.mean((band - paper) ** 3) < 0)


def _main_strokes(ink: Floats) -> NDArray[np.bool_]:
    """Without specks, or what lies far from the mark, such as the paper's edge."""
    from scipy import ndimage

    pieces, count = ndimage.label(ink > 0.35, np.ones((3, 3)))
    masses = ndimage.sum_labels(ink, pieces, np.arange(1, count + 1))
    boxes = np.array([[(each.start, each.stop) for each in box] for box in ndimage.find_objects(pieces)])
    edges_touched = (boxes[:, :, 0] == 0).sum(axis=1) + (boxes[:, :, 1] == ink.shape).sum(axis=1)
    main = np.argmax(masses / 10.0**edges_touched)
    gaps = np.maximum(boxes[:, :, 0] - boxes[main, :, 1], boxes[main, :, 0] - boxes[:, :, 1]).max(axis=1)
    is_near = gaps <= np.ptp(boxes[main], axis=1).max()
    kept = is_near & (masses >= masses[main] / 20) & (edges_touched <= edges_touched[main])
    return np.asarray(ndimage.maximum_filter(np.append(False, kept)[pieces], 3 + max(ink.shape) // 50))


def _thickened(ink: Floats, relative_stroke: float) -> Floats:
    """A pen's line would fade to nothing in so small a picture."""
    from scipy import ndimage

    mask = ink > 0.5
    if not mask.any():
        return ink
    extent = max(_length(np.atleast_2d(mask.any(axis=axis)))[0] for axis in (0, 1))
    stroke = _stroke(mask[None])[0]
    if stroke > 0.6 * relative_stroke * extent:
        return ink
    reach = (relative_stroke * extent - stroke) / 2
    return np.asarray(
        np.maximum(ink, (reach + 1 - ndimage.distance_transform_edt(~mask)).clip(0, 1)), np.float32
    )


def _centred(ink: Floats, size: tuple[int, int], style: MarkStyle) -> Floats:
    rows, columns = np.nonzero(ink > ink.max() / 2)
    scale = (max(np.ptp(rows), np.ptp(columns)) + 1) / style.extent[1]  # original pixels for each new one
    centre = [ink.sum(axis=1 - axis) @ np.arange(ink.shape[axis]) / ink.sum() for axis in (0, 1)]
    top, left = (
        centre[0] + 0.5 - (style.row[1] + 0.5) * scale,
        centre[1] + 0.5 - (style.column[1] + 0.5) * scale,
    )
    margin = int(max(size) * scale) + 1
    box = np.array([left, top, left + size[1] * scale, top + size[0] * scale]) + margin
    padded = Image.fromarray(np.pad(ink, margin))
    return np.asarray(padded.resize(size[::-1], Image.Resampling.BICUBIC, tuple(box.tolist())))


def _resized(plane: Floats, size: tuple[int, int]) -> Floats:
    return np.asarray(Image.fromarray(plane).resize(size[::-1], Image.Resampling.BILINEAR))


def _drawn(ink: Floats, style: MarkStyle) -> Pixels:
    ink = (ink / max(float(ink.max()), 1e-6)).clip(0, 1)
    return np.asarray((style.background[1] + style.contrast[1] * ink).round().clip(0, 255), np.uint8)[
        ..., None
    ]
