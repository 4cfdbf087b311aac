"""Recognises what a user's `data.path` holds, and lists the files that count. Needs no NumPy."""

import hashlib
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from cbam_cli.data.csv_file import is_image_name, read_csv
from cbam_cli.data.file_lists import listed_files
from cbam_cli.data.layouts import ByRole, arranged, visible_entries
from cbam_cli.data.split_names import SPLIT_NAMES, UNSPLIT
from cbam_cli.data.stamps import remembered_digest
from cbam_cli.errors import InputError
from cbam_cli.text.words import quoted

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
LEAST_PIXELS = 9  # a table with fewer other columns cannot hold images
IDX_NAME = re.compile(
    rf"(?:.*[-_])?({'|'.join(SPLIT_NAMES)})[-_](images|labels)[-_.]idx\d[-_.]ubyte(?:\.gz)?"
)


@dataclass(frozen=True)
class DataFiles:
    kind: Literal["npz", "idx", "images", "pixel table"]
    root: Path
    by_role: ByRole  # by split and class, or by split and "images" or "labels"
    groups: dict[str, str] = field(default_factory=dict)  # each file's, from a list's column
    remarks: list[str] = field(default_factory=list)

    def read(self, name: str) -> bytes:
        with open(os.path.join(self.root, name), "rb") as file:
            return file.read()

    @cached_property
    def digest(self) -> str:
        """Of the files that count and their roles: moving them or adding a stray file changes nothing."""
        return remembered_digest(self.root, self.by_role, lambda: self.digest_from(self._file_digest))

    def digest_from(self, digest_of: Callable[[str], bytes]) -> str:
        digest = hashlib.sha256()
        for role, names in self.by_role.items():
            digest.update(os.fsencode(f"{role}:{len(names)}"))
            for name in names:
                digest.update(digest_of(name))
        return digest.hexdigest()

    def _file_digest(self, name: str) -> bytes:
        if self.kind == "images":
            return hashlib.sha256(self.read(name)).digest()
        with (self.root / name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()


def find_files(path: Path, columns: Mapping[str, str]) -> DataFiles:
    if path.is_file() and path.suffix.lower() in TABLE_SUFFIXES:
        return _table(path, columns)
    if columns:
        raise InputError(f"data.columns names the columns of a CSV, but {path} is none")
    if path.is_file():
        return DataFiles("npz", path.parent, {(UNSPLIT, "arrays"): [path.name]})
    if not path.is_dir():
        raise InputError(f"data.path: {path}: no such file or folder")
    if by_role := _idx_files(path):
        return DataFiles("idx", path, by_role)
    remarks: list[str] = []
    if by_role := arranged(path, remarks):
        return DataFiles("images", path, by_role, remarks=remarks)
    files = [each.path for each in visible_entries(path) if each.name.lower().endswith((".csv", ".npz"))]
    hint = (
        f"Did you mean {quoted(files[0])}?"
        if files
        else ("Give images in train/<class>/ and test/<class>/, or in <class>/; a CSV; an .npz; or IDX files")
    )
    raise InputError(f"data.path: {path} holds no data set. {hint}")


def _table(path: Path, columns: Mapping[str, str]) -> DataFiles:
    with path.open("rb") as file:
        start = file.read(2**22)
        table = read_csv(path, start, columns, is_partial=len(start) == 2**22)
        named = [index for index, cell in enumerate(table.first) if is_image_name(cell)]
        is_list = "image" in table.columns or named or len(table.header) <= LEAST_PIXELS
        if not is_list or (len(table.header) > 60 and "image" not in columns):
            role = " ".join(["table", *(f"{role}={columns[role]}" for role in sorted(columns))])
            return DataFiles("pixel table", path.parent, {(UNSPLIT, role): [path.name]})
        table = read_csv(path, start + file.read(), columns)
    if "image" not in table.columns and len(named) != 1:
        raise InputError(
            f"{path}: no column is plainly the image's file. Its header has {', '.join(table.header)}. "
            "Set data.columns.image"
        )
    table.columns.setdefault("image", named[0] if named else 0)
    remarks: list[str] = []
    return DataFiles("images", path.parent, *listed_files(table, remarks), remarks)


def _idx_files(folder: Path) -> ByRole:
    by_role: ByRole = {}
    entries = visible_entries(folder)
    for entry in entries:
        if (match := IDX_NAME.fullmatch(entry.name.lower())) and entry.is_file():
            [first] = by_role.setdefault((SPLIT_NAMES[match[1]], match[2]), [entry.name])
            if entry.name not in (first, f"{first}.gz"):
                raise InputError(f"{folder}: {first} and {entry.name} could both be meant. Keep one")
    if not by_role:
        if len(entries) != 1 or not entries[0].is_dir():
            return {}
        wrapped = _idx_files(Path(entries[0].path))
        return {role: [f"{entries[0].name}/{name}"] for role, [name] in wrapped.items()}
    for split in sorted({"train", "test", *(split for split, _ in by_role)}):
        for part in ("images", "labels"):
            if (split, part) not in by_role:
                raise InputError(f"{folder}: the IDX file of {split} {part} is missing")
    return dict(sorted(by_role.items()))
