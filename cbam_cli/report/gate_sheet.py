"""A sheet of pictures in rows: images, gates laid over them, and channel gates as colour maps.

Everything is placed by hand on one set of axes, in inches, since hundreds of subplots take many seconds.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray

from cbam_cli.data.images import viewable
from cbam_cli.inspection.findings import GateMap
from cbam_cli.report.drawing import GREY
from cbam_cli.text.widths import wrapped

WIDTH, GAP, LINE = 7.6, 0.06, 0.15
CAPTION_LINE, DIGITS_AN_INCH = 0.12, 15.5  # at 7 points
OPACITY = 0.7
GRAD_CAM: dict[str, Any] = {"cmap": "inferno", "norm": Normalize(0, 1)}


def scale_for(values: NDArray[Any], is_spatial: bool) -> tuple[str, dict[str, Any]]:
    """Its label and its colours. There are few, and fixed, so that a flat gate looks flat."""
    top = 1 if is_spatial else 2  # combination pooling's gate reaches 2, as any does with a neutral start
    while top < np.nanmax(np.abs(values)) - 1e-3 and top < 2**20:
        top *= 2
    low, kind = -top if np.nanmin(values) < 0 else 0, "positions" if is_spatial else "channels"
    colours = {"cmap": "viridis" if is_spatial else "cividis", "norm": Normalize(low, top)}
    return f"gate over {kind}, {low} to {top}".replace("-", "−"), colours


def grad_cam_overlay(image: NDArray[np.uint8], cam: GateMap, index: int) -> NDArray[Any]:
    """Interpolated between the centres of the positions' receptive fields."""
    values = cam.values[index]
    for axis in (0, 1):
        centres = cam.grid[axis] + cam.grid[2 + axis] * np.arange(values.shape[axis])
        weights = [np.interp(np.arange(image.shape[axis]), centres, each) for each in np.eye(len(centres))]
        values = np.moveaxis(np.tensordot(np.array(weights), values, (0, axis)), 0, axis)
    heat = np.asarray(ScalarMappable(**GRAD_CAM).to_rgba(values))[..., :3]
    return np.asarray((heat + viewable(image) / 255) / 2)


def gate_by_pixel(gate: GateMap, index: int, shape: tuple[int, ...]) -> NDArray[Any]:
    """Each pixel takes the gate's position whose receptive field is centred nearest to it."""
    values = gate.values[index]
    nearest = [
        np.floor((np.arange(pixels) - first) / step + 0.5).clip(0, positions - 1).astype(int)
        for pixels, positions, first, step in zip(
            shape, values.shape, gate.grid[:2], gate.grid[2:], strict=False
        )
    ]
    return np.asarray(values[np.ix_(*nearest)])


def coloured(gate: GateMap, index: int, shape: tuple[int, ...]) -> NDArray[Any]:
    return np.asarray(
        ScalarMappable(**scale_for(gate.values, gate.is_spatial)[1]).to_rgba(
            gate_by_pixel(gate, index, shape)
        )
    )[..., :3]


def overlay(image: NDArray[np.uint8], gate: GateMap, index: int) -> NDArray[Any]:
    grey = image.mean(axis=2, keepdims=True) / 255
    return np.asarray(OPACITY * coloured(gate, index, image.shape) + (1 - OPACITY) * grey)


class Sheet:
    def __init__(self, columns: int = 10, margin: float = 1.9) -> None:
        self._cell, self._margin = WIDTH / columns - GAP, margin
        self._figure = Figure()
        self._axes = self._figure.add_axes((0, 0, 1, 1))
        self._axes.set_axis_off()
        self._top = 0.0
        self._scales: dict[str, dict[str, Any]] = {}

    def heading(self, text: str) -> None:
        self._text(0, self._top + 0.12, wrapped(text, 100, 1), weight="bold", va="top")
        self._top += 0.36

    def remark(self, label: str, text: str) -> None:
        height = _label_height(label) + LINE
        self._text(self._margin, self._top + height / 2, text, va="center", color=GREY)
        self._end_row(label, height)

    def images(
        self, images: Sequence[NDArray[np.uint8]], captions: Sequence[str], label: str = "image"
    ) -> None:
        """Each line of a caption is wrapped to its picture's width."""
        width = int(self._cell * DIGITS_AN_INCH)
        captions = ["\n".join(wrapped(line, width, 12) for line in each.split("\n")) for each in captions]
        lines = max(caption.count("\n") + 1 for caption in captions)
        self._top += lines * CAPTION_LINE + GAP
        for column, caption in enumerate(captions):
            centre = self._margin + column * (self._cell + GAP) + self._cell / 2
            self._text(centre, self._top - 0.03, caption, ha="center", va="bottom", size=7)
        self._pictures(label, [viewable(image) for image in images])

    def gate(self, label: str, gate: GateMap, images: NDArray[np.uint8], rows: Sequence[int]) -> None:
        scale = self._scale(gate.values, gate.is_spatial)
        if gate.is_spatial:
            self._pictures(label, [overlay(images[row], gate, row) for row in rows])
            return
        height = max(self._cell / 2, _label_height(label))
        for column, row in enumerate(rows):
            self._show(
                gate.values[row][None],
                self._margin + column * (self._cell + GAP),
                self._cell,
                height,
                **scale,
            )
        self._end_row(label, height)

    def grad_cam(self, label: str, cam: GateMap, images: NDArray[np.uint8], rows: Sequence[int]) -> None:
        self._scales["Grad-CAM, as a share of each image's peak"] = GRAD_CAM
        self._pictures(label, [grad_cam_overlay(images[row], cam, row) for row in rows])

    def gate_alone(self, gate: GateMap, images: NDArray[np.uint8], rows: Sequence[int]) -> None:
        """Without the image shining through, which could pass for attention."""
        self._pictures("the gate alone", [coloured(gate, row, images[row].shape) for row in rows])

    def class_map(self, values: NDArray[Any], classes: Sequence[str]) -> None:
        """(classes, channels). With many classes, only some are named."""
        scale = self._scale(values, is_spatial=False)
        height = LINE * min(len(classes), 30)
        self._show(values, self._margin, WIDTH - GAP, height, **scale)
        for row in range(0, len(classes), -(-len(classes) // 30)):
            middle = self._top + (row + 0.5) * height / len(classes)
            self._text(
                self._margin - GAP, middle, wrapped(classes[row], 28, 1), ha="right", va="center", size=7
            )
        channels = values.shape[1]
        for channel in range(0, channels, -(-channels // 16)):
            centre = self._margin + (channel + 0.5) * (WIDTH - GAP) / channels
            self._text(centre, self._top + height + 0.03, str(channel), ha="center", va="top", size=7)
        self._top += height + LINE + GAP

    def finished(self) -> Figure:
        height = self._top + 0.05 + 0.6 * -(-len(self._scales) // 2)
        self._figure.set_size_inches(self._margin + WIDTH, height)
        self._axes.set(xlim=(0, self._margin + WIDTH), ylim=(height, 0))
        for index, (label, scale) in enumerate(self._scales.items()):
            bounds = (
                self._margin + index % 2 * WIDTH / 2,
                self._top + 0.12 + 0.6 * (index // 2),
                WIDTH / 2 - 0.5,
                0.1,
            )
            bar = self._axes.inset_axes(bounds, transform=self._axes.transData)
            self._figure.colorbar(ScalarMappable(**scale), cax=bar, orientation="horizontal", label=label)
        return self._figure

    def _scale(self, values: NDArray[Any], is_spatial: bool) -> dict[str, Any]:
        label, scale = scale_for(values, is_spatial)
        return self._scales.setdefault(label, scale)

    def _pictures(self, label: str, pictures: Sequence[NDArray[Any]]) -> None:
        tallest = _label_height(label)
        for column, picture in enumerate(pictures):
            height, width = (self._cell * side / max(picture.shape[:2]) for side in picture.shape[:2])
            self._show(
                picture, self._margin + column * (self._cell + GAP) + (self._cell - width) / 2, width, height
            )
            tallest = max(tallest, height)
        self._end_row(label, tallest)

    def _show(self, values: NDArray[Any], left: float, width: float, height: float, **scale: Any) -> None:
        extent = (left, left + width, self._top + height, self._top)
        self._axes.imshow(values, extent=extent, aspect="auto", interpolation="nearest", **scale)

    def _end_row(self, label: str, height: float) -> None:
        self._text(
            self._margin - 2 * GAP,
            self._top + height / 2,
            _label_lines(label),
            ha="right",
            va="center",
            size=8,
        )
        self._top += height + GAP

    def _text(self, x: float, y: float, text: str, **look: Any) -> None:
        self._axes.text(x, y, text, **look)


def _label_lines(label: str) -> str:
    return wrapped(label, 26, lines=7)


def _label_height(label: str) -> float:
    return LINE * len(_label_lines(label).splitlines())
