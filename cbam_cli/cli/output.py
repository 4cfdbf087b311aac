"""Results go to stdout, all else to stderr. A terminal gets Rich; a pipe gets plain lines."""

import io
import os
import sys
from itertools import pairwise
from typing import TYPE_CHECKING, Literal

from cbam_cli.events import Notice
from cbam_cli.text.tables import Table, as_plain, panels_within
from cbam_cli.text.widths import screen_width
from cbam_cli.text.words import printable

if TYPE_CHECKING:
    from cbam_cli.report.presentation import Presentable

MOST_NAME, MOST_TEXT = 19, 22  # with these widths, a name, its score and its verdict fit 80 columns


def prepare_streams() -> None:
    """UTF-8 whatever the locale. A closed descriptor gets the null device, or our next file would take it."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    else:
        sys.stdout = _unbuffered(1)
    if not os.isatty(2):  # a line left in the buffer of a broken pipe would change the exit status
        sys.stderr = _unbuffered(2)


def _unbuffered(descriptor: int) -> io.TextIOWrapper:
    file = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(file, "utf-8", "surrogateescape", write_through=True)


def say(message: str, level: Literal["info", "error"] = "info") -> None:
    from cbam_cli.report.display import listening

    with listening(None, quiet=False) as display:
        display(Notice(message, level))


def emit(text: str) -> None:
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def emit_result(result: Presentable, format: str) -> None:
    if format != "table":
        emit(result.text(format))
        return
    for table in result.tables():
        if sys.stdout.isatty():
            _draw(table)
        else:
            emit(f"{as_plain(table)}\n")


def _draw(table: Table) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table as RichTable

    screen = Console(markup=False, emoji=False, highlight=False)
    screen.print(printable(table.title), style="bold")
    widths = [max(map(screen_width, column)) for column in zip(table.header, *table.rows, strict=True)]
    for index in table.text_columns if table.rows else ():
        widths[index] = min(widths[index], max(MOST_TEXT if index else MOST_NAME, screen.width - 61))
    # Headings cut the table into parts, whose fixed widths keep them in line.
    parts = list(pairwise(sorted({0, *table.headings, len(table.rows)})))
    for columns in panels_within([width + 2 for width in widths], screen.width + 2):
        for start, end in [(0, 0), *parts] if table.headings else parts:
            drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
            drawn.show_header = not table.headings or start == end
            for index in columns:
                justify: Literal["left", "right"] = "left" if index in table.text_columns else "right"
                drawn.add_column(table.header[index], justify=justify, overflow="fold", width=widths[index])
            for row in table.rows[start:end]:
                drawn.add_row(*(printable(row[index]) for index in columns))
            if not drawn.show_header and start in table.headings:
                screen.print(printable(table.headings[start]), style="italic underline")
            screen.print(drawn)
        screen.print()
    for text, style in [(table.summary, "bold"), *((note, "dim") for note in table.notes)]:
        if text:
            screen.print(printable(text), style=style)
