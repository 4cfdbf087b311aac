"""What all figures share: the style, the colours, saving, and a grid of panels."""

import io
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cbam_cli.report.fonts import add_fallbacks
from cbam_cli.system.files import replacing
from cbam_cli.text.widths import ems, wrapped

# From Okabe and Ito's palette, which is safe for the colour-blind, as viridis and cividis are.
BLUE, ORANGE, GREEN, RED, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#666666"
WIDEST = 10.5  # inches of panels
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a `$` in a name is a dollar sign
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "savefig.dpi": 130,
    "savefig.bbox": "tight",
}


@contextmanager
def style() -> Iterator[None]:
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(STYLE)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def save(figure: Figure, path: Path) -> Path:
    with replacing(path) as draft:
        _write(figure, draft, path.suffix[1:])
    return path


def png(figure: Figure) -> bytes:
    content = io.BytesIO()
    _write(figure, content, "png")
    return content.getvalue()


def _write(figure: Figure, target: Path | io.BytesIO, format: str) -> None:
    # Journals ask for TrueType, but many Chinese fonts can be embedded only as outlines.
    with matplotlib.rc_context({"pdf.fonttype": 3 if add_fallbacks(figure) else 42}):
        figure.savefig(target, format=format)


class Panels:
    """Small multiples, placed in inches: Matplotlib's layout and shared axes take quadratic time."""

    LEFT, GAP, TICKS, LINE = 0.8, 0.5, 0.3, 0.15

    def __init__(self, titles: Sequence[str], side: float, across: str, up: str) -> None:
        columns = min(len(titles), int(WIDEST // (side + self.GAP)))
        titles = [wrapped(title, int(13.5 * side), 4) for title in titles]
        above = 0.12 + self.LINE * max(title.count("\n") + 1 for title in titles)
        pitch = above + side + self.TICKS
        self._size = (
            self.LEFT + columns * (side + self.GAP) - self.GAP + 0.15,
            math.ceil(len(titles) / columns) * pitch + 0.25,
        )
        self.figure, self.axes, self._side, self._top = Figure(self._size), [], side, above
        for index, title in enumerate(titles):
            row, column = divmod(index, columns)
            self.axes.append(self._added(self.LEFT + column * (side + self.GAP), row * pitch + above, side))
            self.axes[-1].set_title(title, size=8, y=1)
            self.axes[-1].tick_params(labelsize=7)
        self.figure.supxlabel(across, y=0, size=9)
        self.figure.supylabel(up, x=0, size=9)

    def colour_bar(self, image: Any, label: str) -> None:
        self.figure.colorbar(image, cax=self._added(self._size[0], self._top, 0.12), label=label)

    def legend(self, marks: Sequence[Any], names: Sequence[str]) -> None:
        """Below the panels. Without marks, it is a key of text alone."""
        # The space keeps Matplotlib from hiding a name that starts with an underscore.
        texts = [" " + wrapped(name, 40, 3) for name in names]
        widest = 0.6 + max(ems(line) for text in texts for line in text.splitlines()) * 0.14
        self.figure.legend(
            marks or [Line2D([], [], linestyle="")] * len(names),
            texts,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=max(1, int(self._size[0] // widest)),
            fontsize=8,
            handlelength=2.5 if marks else 0,
        )

    def _added(self, left: float, top: float, width: float) -> Axes:
        across, down = self._size
        return self.figure.add_axes(
            (left / across, 1 - (top + self._side) / down, width / across, self._side / down)
        )
