"""A CSV with a label and a square image's pixels in each row."""

import re
from collections import Counter

import numpy as np

from cbam_cli.data.arrays import Arrays
from cbam_cli.data.csv_file import CsvFile
from cbam_cli.data.file_lists import one_spelling
from cbam_cli.errors import InputError


def read_pixel_table(table: CsvFile, remarks: list[str]) -> Arrays:
    if "label" not in table.columns:
        table.columns["label"] = _label_end(table)
    # pandas writes its index under an empty header.
    is_index = [
        any(table.header) and re.fullmatch(r"|id|index|unnamed: 0", each.strip().lower())
        for each in table.header
    ]
    columns = [each for each, skip in enumerate(is_index) if not skip and each not in table.columns.values()]
    parts: dict[str, list[str]] = {"labels": [], "splits": [], "groups": []}
    images = []
    for row in table.rows:
        line, cells = row
        if len(cells) != len(table.header):
            raise InputError(f"{table.path}: line {line} has {len(cells):,} cells, not {len(table.header):,}")
        values = [cells[index] for index in columns]
        if table.delimiter != ",":
            values = [value.replace(",", ".") for value in values]
        try:
            images.append(np.array(values, np.float32))
        except ValueError as error:
            hint = "If it lists files, name their column with data.columns.image"
            raise InputError(
                f"{table.path}: line {line}: a pixel is not a number ({error}). {hint}"
            ) from None
        parts["labels"].append(table.cell(row, "label"))
        parts["splits"].append(table.split(row))
        parts["groups"].append(table.cell(row, "group").casefold() if "group" in table.columns else "")
    spellings = one_spelling(parts["labels"], remarks)
    labels = np.array([spellings[label] for label in parts["labels"]])
    if all(re.fullmatch(r"-?[0-9]{1,15}", label) for label in spellings):
        labels = labels.astype(np.int64)
    found = {"images": np.stack(images), "labels": labels}
    if "group" in table.columns:
        found["groups"] = np.array(parts["groups"])
    splits = np.array(parts["splits"])
    roles = table.parts(set(parts["splits"]), remarks)
    return {(roles[split], part): array[splits == split] for split in roles for part, array in found.items()}


def _label_end(table: CsvFile) -> int:
    """Without a header, the label is first or last: at the end that is not a corner's pixel."""
    rows = list(table.rows)
    table.rows = iter(rows)
    ends = [Counter(cells[end] for _, cells in rows) for end in (0, -1)]
    first_is_blank, last_is_blank = (max(end.values()) > 0.9 * len(rows) for end in ends)
    if first_is_blank != last_is_blank:
        return 0 if last_is_blank else len(table.header) - 1
    first, last = map(len, ends)
    if first_is_blank or max(first, last) < 3 * min(first, last):
        raise InputError(f"{table.path}: has no header, and its label could be first or last. Add a header")
    return 0 if first < last else len(table.header) - 1
