"""Tables for people, as plain text, Markdown and CSV. Whatever a cell holds stays text in each."""

import csv
import io
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cbam_cli.text.widths import screen_width
from cbam_cli.text.words import printable

FORMULA_STARTS = ("=", "+", "-", "@")
# Such as `+CBAM`: without brackets, a cell's address or a link's marks, there is nothing to run.
HARMLESS = re.compile(r"[+-] ?(?![A-Za-z]{1,3}\d+\b)[^\W\d_][\w +=.,-]*")


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: Collection[int] = (0,)  # aligned left; numbers are aligned right
    summary: str = ""
    notes: Sequence[str] = ()
    headings: Mapping[int, str] = field(
        default_factory=dict
    )  # each spans the table, above the row of that index
    caption: str = ""  # for print, where it stands for the title, the summary and the notes
    label: str = ""  # by which a paper refers to it


def as_plain(table: Table) -> str:
    grid = [[*map(printable, row)] for row in (table.header, *table.rows)]
    widths = [max(map(screen_width, column)) for column in zip(*grid, strict=True)]
    lines = []
    for number, row in enumerate(grid, -1):
        if number in table.headings:
            lines.append(f"{table.headings[number]}:")
        gaps = [" " * (width - screen_width(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [
            cell + gaps[index] if index in table.text_columns else gaps[index] + cell
            for index, cell in enumerate(row)
        ]
        lines.append("  ".join(cells))
    parts = [table.title, *(lines if table.rows else []), table.summary, *table.notes]
    return "".join(f"{printable(part).rstrip()}\n" for part in parts if part)


def panels_within(widths: Sequence[float], room: float) -> list[list[int]]:
    """Columns that do not fit go on below, after the first column again, rather than being cut."""
    panels = [[0]]
    for index in range(1, len(widths)):
        if len(panels[-1]) > 1 and sum(widths[each] for each in [*panels[-1], index]) > room:
            panels.append([0])
        panels[-1].append(index)
    return panels


def as_markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        # An underscore inside a word is no emphasis, and reads better left alone.
        return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))

    rule = ["---" if index in table.text_columns else "---:" for index in range(len(table.header))]
    cells = [[*map(escaped, table.header)], rule]
    for index, row in enumerate(table.rows):
        if index in table.headings:
            cells.append([f"*{escaped(table.headings[index].strip())}*", *[""] * (len(row) - 1)])
        cells.append([*map(escaped, row)])
    grid = "\n".join(f"| {' | '.join(row)} |" for row in cells)
    paragraphs = [escaped(each) for each in (table.summary, *table.notes) if each]
    return "\n\n".join([f"**{escaped(table.title.strip())}**", grid, *paragraphs]) + "\n"


def as_csv(rows: Sequence[dict[str, Any]]) -> str:
    def inert(value: Any) -> Any:
        """A spreadsheet would run text that starts like a formula."""
        if not isinstance(value, str):
            return value
        text = printable(value)
        return (
            f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) and not HARMLESS.fullmatch(text) else text
        )

    if not rows:
        return ""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerows([list(rows[0]), *(map(inert, row.values()) for row in rows)])
    return output.getvalue()
