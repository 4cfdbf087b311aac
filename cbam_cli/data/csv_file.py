"""Reads a CSV as spreadsheets save it, and finds what its columns mean."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from cbam_cli.data.layouts import IMAGE_SUFFIXES
from cbam_cli.data.split_names import completed, split_of
from cbam_cli.errors import InputError

HEADERS = {
    "image": "image|img|file|filename|fname|filepath|path|imagename|imagepath|imagefile|imgpath|imageid",
    "label": "label|labels|class|classname|category|target|y",
    "split": "split|set|subset|partition|usage",
    "group": "group|groupid|patient|patientid|subject|subjectid",
}
MISSING = r"nan|n/a|null|-?inf(inity)?|#n/a|#[a-z/0]+[!?]"  # as pandas and spreadsheets write it
MOST_TITLE_ROWS = 10
Row = tuple[int, list[str]]  # its line, and its cells


@dataclass
class CsvFile:
    path: Path
    header: list[str]  # blank if there is none
    columns: dict[str, int]  # by role
    rows: Iterator[Row]
    first: list[str]
    delimiter: str

    def cell(self, row: Row, role: str) -> str:
        line, cells = row
        if len(cells) > len(self.header):
            raise InputError(
                f"{self.path}: line {line} has more cells than the header. "
                f"Put quotation marks around a value that has a {self.delimiter!r} in it"
            )
        value = cells[self.columns[role]].strip() if self.columns[role] < len(cells) else ""
        if not value:
            raise InputError(f"{self.path}: line {line} has no {role}")
        if re.fullmatch(MISSING, value, re.IGNORECASE):
            raise InputError(f"{self.path}: line {line} has no {role}, only {value!r}")
        return _plain_number(value)

    def split(self, row: Row) -> str:
        if "split" not in self.columns:
            return "train"
        if not (split := split_of(value := self.cell(row, "split"))):
            raise InputError(
                f"{self.path}: line {row[0]}: the split {value!r} is not train, validation or test"
            )
        return split

    def parts(self, splits: set[str], remarks: list[str]) -> dict[str, str]:
        if "train" not in splits:
            raise InputError(f"{self.path}: no row is in the train split")
        return completed({split: f"the {split} split" for split in splits}, remarks)


def read_csv(path: Path, content: bytes, named: Mapping[str, str], is_partial: bool = False) -> CsvFile:
    """`named` is `data.columns`. If `content` is only the file's start, its last line is ignored."""
    try:
        text = (content.rpartition(b"\n")[0] or content if is_partial else content).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 (byte {error.start}). Save it as CSV UTF-8") from None
    start = text[:1_000_000].splitlines()[: 4 * MOST_TITLE_ROWS]
    # A decimal comma or a comma in a name never comes on every line of a file that has a better delimiter.
    delimiter = max("\t;,|", key=lambda each: sum(each in line for line in start))
    rows = _rows(path, text, delimiter)
    top = list(itertools.islice(rows, MOST_TITLE_ROWS + 2))
    # A title or a note above the header may also have a cell such as "class".
    roles = [_roles(path, cells, named) for _, cells in top[:-1]]
    headers = [index for index, each in enumerate(roles) if "label" in each and len(top[index][1]) > 1]
    if headers:
        index = max(headers, key=lambda each: len(roles[each]))
        cells, columns = top[index][1], roles[index]
        if missing := {role for role in named if named[role].lower() != "none"} - columns.keys():
            raise InputError(f"{path}: has no column {named[min(missing)]!r}, only {_some(cells)}")
        below = itertools.chain(top[index + 1 :], rows)
        return CsvFile(path, cells, columns, below, top[index + 1][1], delimiter)
    if top and not named and _is_data(first := top[0][1]):
        files = [index for index, cell in enumerate(first) if is_image_name(cell)]
        columns = {"image": files[0], "label": 1 - files[0]} if files else {}
        return CsvFile(path, [""] * len(first), columns, itertools.chain(top, rows), first, delimiter)
    if len(top) < 2:
        raise InputError(f"{path}: has no rows of data")
    header = next(cells for _, cells in top if len(cells) == max(len(each) for _, each in top))
    wanted = f"no column {named['label']!r}" if "label" in named else "no column is plainly the label"
    raise InputError(f"{path}: {wanted}. Its header has {_some(header)}. Set data.columns.label")


def is_image_name(cell: str) -> bool:
    return Path(cell.strip()).suffix.lower() in IMAGE_SUFFIXES


def _rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=True)
    line = 0
    try:
        for cells in reader:
            line = reader.line_num
            while cells and not cells[-1].strip():
                cells.pop()
            if cells and not cells[0].startswith("# "):
                yield line, cells
    except csv.Error as error:
        raise InputError(
            f"{path}: line {line + 1}: a quotation mark is not closed, or is out of place ({error})"
        ) from None


def _roles(path: Path, header: list[str], named: Mapping[str, str]) -> dict[str, int]:
    plain = [_plain(cell) for cell in header]
    taken, columns = {_plain(name) for name in named.values()}, {}
    if "x" in plain:  # then y is a coordinate
        taken.add("y")
    for role, usual in HEADERS.items():
        wanted = {_plain(named[role])} if role in named else set(usual.split("|")) - taken
        found = [index for index, name in enumerate(plain) if name in wanted]
        if len(found) > 1:
            which = " and ".join(repr(header[index]) for index in found)
            raise InputError(f"{path}: {which} could both be the {role}. Set data.columns.{role}")
        if found:
            columns[role] = found[0]
    return columns


def _is_data(cells: list[str]) -> bool:
    """A file's name and its label, or a label and pixels."""
    if len(cells) == 2:
        return any(map(is_image_name, cells))
    numbers = [cell.strip() for cell in cells[1:-1]]
    is_counting = numbers[:3] in (["0", "1", "2"], ["1", "2", "3"]) and len(set(numbers)) == len(numbers)
    return len(cells) > 9 and not is_counting and all(re.fullmatch(r"[-+.,\deE]+", each) for each in numbers)


def _plain_number(cell: str) -> str:
    """A whole number may be saved as 2.0 or 2.00E+00, or typed in wide digits. Other text stays."""
    if cell.isdecimal():
        return unicodedata.normalize("NFKC", cell)
    if re.fullmatch(r"-?\d+([.,]\d+)?(e[-+]\d\d?)?", cell, re.IGNORECASE):
        number = Decimal(cell.replace(",", "."))
        return str(int(number)) if number == int(number) else cell
    return cell


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _some(names: list[str]) -> str:
    return ", ".join(names[:8]) + (", …" if len(names) > 8 else "")
