"""What all figures share: the style, the colours and the gates' fixed scales."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from cbam_cli.system.files import replacing
from cbam_cli.text.words import encodable, printable

# From Okabe and Ito's palette, which is safe for the colour-blind, as viridis and cividis are.
BLUE, ORANGE, GREEN, RED, GREY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#666666"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a `$` in a name is a dollar sign
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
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
        figure.savefig(draft)
    return path


def png(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="png")
    return content.getvalue()


def wrapped(text: str, width: int, lines: int = 2) -> str:
    found = textwrap.wrap(encodable(printable(text)), width)
    if len(found) > lines:  # textwrap's own `max_lines` would drop a long word whole
        found[lines - 1 :] = [" ".join(found[lines - 1 :])[: width - 1] + "…"]
    return "\n".join(found)
