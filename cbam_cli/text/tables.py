"""Tables for people, as plain text, Markdown, LaTeX and CSV. Whatever a cell holds stays text in each."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from cbam_cli.text.words import printable

LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # `\\` would take these for its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "−": "$-$",
    "×": r"$\times$",
}


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: Collection[int] = (0,)  # aligned left; numbers are aligned right
    summary: str = ""
    notes: Sequence[str] = ()


def as_plain(table: Table) -> str:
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
    return "".join(f"{printable(part).rstrip()}\n" for part in parts if part)


def as_markdown(table: Table) -> str:
    def escaped(text: str) -> str:
        # An underscore inside a word is no emphasis, and reads better left alone.
        return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))

    rule = ["---" if index in table.text_columns else "---:" for index in range(len(table.header))]
    cells = [[*map(escaped, table.header)], rule, *([*map(escaped, row)] for row in table.rows)]
    grid = "\n".join(f"| {' | '.join(row)} |" for row in cells)
    paragraphs = [escaped(each) for each in (table.summary, *table.notes) if each]
    return "\n\n".join([f"**{escaped(table.title.strip())}**", grid, *paragraphs]) + "\n"


def as_latex(table: Table) -> str:
    def escaped(text: str) -> str:
        return printable(text).translate(str.maketrans(LATEX))

    def line(row: list[str]) -> str:
        return " & ".join(map(escaped, row)) + r" \\"

    alignment = "".join("l" if index in table.text_columns else "r" for index in range(len(table.header)))
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering\scriptsize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{escaped(table.title)}. {escaped(table.summary)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", line(table.header), r"\midrule", *map(line, table.rows), r"\bottomrule"),
        r"\end{tabular}",
        *(rf"\par\smallskip\raggedright {escaped(note)}" for note in table.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def as_csv(rows: Sequence[dict[str, Any]]) -> str:
    def inert(value: Any) -> Any:
        """A spreadsheet would run text that starts like a formula."""
        if not isinstance(value, str):
            return value
        text = printable(value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

    if not rows:
        return ""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerows([list(rows[0]), *(map(inert, row.values()) for row in rows)])
    return output.getvalue()
