"""Results go to stdout, all else to stderr. A terminal gets Rich; a pipe gets plain lines."""

import io
import os
import sys
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

from cbam_cli.tables import Table, printable

if TYPE_CHECKING:
    from rich.console import Console


def use_utf8() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="surrogateescape")


@cache
def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(message: str, style: str | None = None, quiet: bool = False) -> None:
    if quiet:
        return
    with suppress(OSError):  # that nobody is listening is no reason to stop training
        if os.isatty(2):
            console(stderr=True).print(printable(message), style=style, soft_wrap=True)
        else:
            os.write(2, f"{printable(message)}\n".encode(errors="surrogateescape"))


def warn(message: str) -> None:
    say(f"warning: {message}", style="yellow")


def emit(text: str) -> None:
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def emit_table(table: Table) -> None:
    if sys.stdout.isatty():
        _draw(table)
        return
    grid = [[*map(printable, row)] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    lines = [
        "  ".join(
            (cell.ljust if index in table.text_columns else cell.rjust)(widths[index])
            for index, cell in enumerate(row)
        )
        for row in grid
    ]
    parts = [table.title, *(lines if table.rows else []), table.summary, *table.notes]
    emit("".join(f"{printable(part).rstrip()}\n" for part in parts if part) + "\n")


def _draw(table: Table) -> None:
    from rich import box
    from rich.table import Table as RichTable

    screen = console()
    screen.print(printable(table.title), style="bold")
    for columns in _panels(table, screen.width) if table.rows else ():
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
