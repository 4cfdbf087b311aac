"""Results go to stdout, all else to stderr. A terminal gets Rich; a pipe gets plain lines."""

import io
import os
import sys
from typing import TYPE_CHECKING, Literal

from cbam_cli.events import Notice
from cbam_cli.text.tables import Table, as_plain
from cbam_cli.text.words import printable

if TYPE_CHECKING:
    from cbam_cli.report.presentation import Presentable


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


def emit_result(result: "Presentable", format: str) -> None:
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
    for columns in _panels(table, screen.width):
        drawn = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
        for index in columns:
            is_text = index in table.text_columns
            drawn.add_column(
                table.header[index],
                justify="left" if is_text else "right",
                overflow="fold",
                no_wrap=not is_text,
            )
        for row in table.rows:
            drawn.add_row(*(printable(row[index]) for index in columns))
        screen.print(drawn, "")
    for text, style in [(table.summary, "bold"), *((note, "dim") for note in table.notes)]:
        if text:
            screen.print(printable(text), style=style)


def _panels(table: Table, width: int) -> list[list[int]]:
    """Columns that do not fit go on below, after the first column again, rather than being cut."""
    if not table.rows:
        return []
    widths = [
        min(max(map(len, column)), max(20, width - 58)) + 2
        for column in zip(table.header, *table.rows, strict=True)
    ]
    panels = [[0]]
    for index in range(1, len(widths)):
        if len(panels[-1]) > 1 and sum(widths[each] for each in [*panels[-1], index]) - 2 > width:
            panels.append([0])
        panels[-1].append(index)
    return panels
