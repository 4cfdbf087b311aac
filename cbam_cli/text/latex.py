"""Tables for LaTeX that fit the page as they are, at a size that can be read, and need only booktabs."""

import math
import re
from dataclasses import replace

from cbam_cli.text.tables import Table, panels_within
from cbam_cli.text.widths import BREAKS, ems, wrapped
from cbam_cli.text.words import encodable, printable

# Of \footnotesize, on the page of `article` at 10 to 12 points.
PAGE_EMS, PAGE_LINES = 38.5, 44
GAP = 0.8  # between two columns
TEXT_EMS = (24, 16, 12, 9, 6.5)  # what a column of text may take: the first with which the table fits
NARROWEST_HEADING = 24
LONGEST_WORD = 8  # characters that are kept on one line, once a word is too long for its column
ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*`-"},  # `\\` would take some, and ligatures others
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    '"': r"\texttt{\char34}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "−": "$-$",
    "×": r"$\times$",
}


def escaped(text: str, room: float = 12) -> str:
    """A word of more than `room` ems may be broken."""

    def breakable(word: str) -> str:
        pieces = [word]
        if ems(word) > room:
            parts = re.split(BREAKS, word)
            pieces = [piece for part in parts for piece in re.findall(f".{{1,{LONGEST_WORD}}}", part)]
        return r"\allowbreak{}".join(piece.translate(str.maketrans(ESCAPES)) for piece in pieces)

    words = map(breakable, encodable(printable(text)).split(" "))
    return re.sub(r"(?<=\w)\{-\}(?=\w)", "-", " ".join(words))


def as_latex(table: Table) -> str:
    """Columns that do not fit go on below, and rows that do not fit in a further float."""
    caption = table.caption or f"{table.title}."
    table, widths = _fitted(table)
    panels = _panels(widths)
    room = max(8, (PAGE_LINES - ems(caption) / 30) // len(panels) - (7 if table.headings else 3))
    lines = [r"% Needs \usepackage{booktabs}"]
    for number, rows in enumerate(_pages(table, widths, room)):
        title = rf"\caption{{{escaped(caption)}}}" + (rf"\label{{tab:{table.label}}}" if table.label else "")
        tabulars = ["\n".join(_tabular(table, widths, columns, rows)) for columns in panels]
        lines += [
            r"\begin{table*}",
            r"\centering\sloppy",
            r"\addtocounter{table}{-1}\caption[]{Continued.}" if number else title,
            rf"\smallskip\footnotesize\setlength{{\tabcolsep}}{{{GAP / 2}em}}",
            "\n\\par\\medskip\n".join(tabulars),
            r"\end{table*}",
        ]
        if number % 10 == 9:
            lines.append(r"\clearpage")  # LaTeX holds only so many floats
    return "\n".join(lines) + "\n"


def _fitted(table: Table) -> tuple[Table, list[float]]:
    """With each column's width. Text is wrapped, and each ± put on a line of its own, only if need be."""
    for each in (table, _stacked(table)):
        natural = [max(map(ems, column)) for column in zip(each.header, *each.rows, strict=True)]
        for most in TEXT_EMS:
            widths = [
                min(width, most) if index in table.text_columns else width
                for index, width in enumerate(natural)
            ]
            if len(_panels(widths)) == 1:
                return each, widths
    natural = [max(map(ems, column)) for column in zip(table.header, *table.rows, strict=True)]
    return table, [min(width, TEXT_EMS[2]) for width in natural]


def _stacked(table: Table) -> Table:
    rows: list[list[str]] = []
    headings = {}
    for index, row in enumerate(table.rows):
        if index in table.headings:
            headings[len(rows)] = table.headings[index]
        parts = [
            (cell, "", "") if at in table.text_columns else cell.partition(" ± ")
            for at, cell in enumerate(row)
        ]
        rows.append([mean for mean, _, _ in parts])
        if any(sd for _, _, sd in parts):
            rows.append([sd and f"±{sd}" for _, _, sd in parts])
    return replace(table, rows=rows, headings=headings)


def _panels(widths: list[float]) -> list[list[int]]:
    return panels_within([width + GAP for width in widths], PAGE_EMS + GAP)


def _pages(table: Table, widths: list[float], room: float) -> list[list[int]]:
    pages: list[list[int]] = [[]]
    used = 0
    for index, row in enumerate(table.rows):
        height = max(_line_count(cell, width) for cell, width in zip(row, widths, strict=True))
        if index in table.headings:
            height += 1 + _line_count(table.headings[index], NARROWEST_HEADING)
        if pages[-1] and used + height > room and row[0]:
            pages.append([])
            used = 0
        pages[-1].append(index)
        used += height
    return pages


def _line_count(text: str, width: float) -> int:
    return 1 if ems(text) <= width else wrapped(text, int(2 * width), len(text)).count("\n") + 1


def _tabular(table: Table, widths: list[float], columns: list[int], rows: list[int]) -> list[str]:
    is_wrapped = [
        max(ems(row[index]) for row in (table.header, *table.rows)) > widths[index]
        for index in range(len(widths))
    ]

    def kind(index: int) -> str:
        if is_wrapped[index]:
            return f"p{{{widths[index]}em}}"
        return "l" if index in table.text_columns else "r"

    def line(row: list[str]) -> str:
        cells = [
            rf"\raggedright {escaped(row[index], widths[index])}"
            if is_wrapped[index]
            else escaped(row[index], math.inf)
            for index in columns
        ]
        return " & ".join(cells) + (r" \tabularnewline" if is_wrapped[columns[-1]] else r" \\")

    lines = [
        rf"\begin{{tabular}}{{@{{}}{''.join(map(kind, columns))}@{{}}}}",
        r"\toprule",
        line(table.header),
    ]
    for index in rows:
        starts_part = index == rows[0] or index in table.headings
        if starts_part:
            lines.append(r"\midrule")
        if starts_part and table.headings:
            heading = table.headings[max(each for each in table.headings if each <= index)]
            reach = max(NARROWEST_HEADING, round(0.8 * sum(widths[each] for each in columns)))
            span = rf"\multicolumn{{{len(columns)}}}{{@{{}}p{{{reach}em}}@{{}}}}"
            lines.append(rf"{span}{{\raggedright\itshape {escaped(heading)}}} \\")
        lines.append(line(table.rows[index]))
    return [*lines, r"\bottomrule", r"\end{tabular}"]
