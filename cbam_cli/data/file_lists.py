"""A CSV of file names and labels."""

import os
import posixpath
import unicodedata
from collections import Counter
from functools import cached_property
from pathlib import Path

from cbam_cli.data.csv_file import CsvFile
from cbam_cli.data.layouts import ByRole, image_tree
from cbam_cli.errors import InputError
from cbam_cli.text.words import screenful


def listed_files(table: CsvFile, remarks: list[str]) -> tuple[ByRole, dict[str, str]]:
    """The files by split and class, and each one's group. The order of the rows makes no difference."""
    finder, entries, groups, problems = _Finder(table.path.parent), [], {}, []
    for row in table.rows:
        written, label = table.cell(row, "image"), table.cell(row, "label")
        if len(names := finder.matches(written)) != 1:
            problem = f"could be {names[0]} or {names[1]}" if names else "is not there"
            problems.append(f"line {row[0]}: {written} {problem}")
            continue
        entries.append((table.split(row), label, names[0]))
        if "group" in table.columns:
            groups[names[0]] = table.cell(row, "group").casefold()
    if problems:
        raise InputError(f"{table.path}: names count from its own folder.{screenful(problems)}")
    parts = table.parts({split for split, _, _ in entries}, remarks)
    classes = one_spelling([label for _, label, _ in entries], remarks)
    by_role: ByRole = {}
    for split, label, name in sorted(entries, key=lambda entry: entry[2].split("/")):
        by_role.setdefault((parts[split], classes[label]), []).append(name)
    return dict(sorted(by_role.items())), groups


def one_spelling(labels: list[str], remarks: list[str]) -> dict[str, str]:
    """`Cat` and `cat` are one class, under the commoner spelling. `A` and `a` may be two letters."""
    commonest: dict[str, str] = {}
    spellings = {}
    for label, _ in sorted(Counter(labels).items(), key=lambda item: (-item[1], item[0])):
        spellings[label] = commonest.setdefault(_folded(label) if len(label) > 1 else label, label)
        if spellings[label] != label:
            remarks.append(f"the label {label!r} is read as {spellings[label]!r}")
    return spellings


class _Finder:
    """Lists are made on Windows, and Kaggle's leave out the folder or the suffix."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def matches(self, written: str) -> list[str]:
        name = posixpath.normpath(written.replace("\\", "/"))
        if os.path.isfile(os.path.join(self._root, name)):
            return [name]
        return self._by_ending.get(_folded(name), [])

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in image_tree(self._root).all_images():
            parts = _folded(name).split("/")
            for ending in ("/".join(parts[start:]) for start in range(len(parts))):
                for each in (ending, posixpath.splitext(ending)[0]):
                    found.setdefault(each, []).append(name)
        return found


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
