"""Recognises what a user's `data.path` holds, and lists the files that count."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cbam_cli.errors import InputError

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
# Skipping these as stray files would silently drop part of the data.
UNREADABLE_SUFFIXES = {".heic", ".heif", ".avif", ".dcm"}
SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test", "t10k": "test"}
SPLIT_NAMES |= dict.fromkeys(["val", "valid", "validation"], "validation")
UNSPLIT = "all"
IDX_NAME = re.compile(
    rf"(?:.*[-_])?({'|'.join(SPLIT_NAMES)})[-_](images|labels)[-_.]idx\d[-_.]ubyte(?:\.gz)?"
)


@dataclass(frozen=True)
class DataFiles:
    kind: Literal["npz", "idx", "images"]
    groups: dict[tuple[str, str], list[Path]]  # by split and by class, or by split and "images" or "labels"


def find_files(path: Path) -> DataFiles:
    if path.is_file():
        return DataFiles("npz", {(UNSPLIT, "arrays"): [path]})
    if not path.is_dir():
        raise InputError(f"data.path: {path}: no such file or folder")
    if groups := _idx_files(path):
        return DataFiles("idx", groups)
    if groups := _image_files(path):
        return DataFiles("images", groups)
    raise InputError(
        f"data.path: {path} holds no data set. Give an .npz file, a folder of IDX files, "
        "or images in train/<class>/ and test/<class>/, or in <class>/"
    )


def _entries(folder: Path) -> list[Path]:
    names = [name for name in os.listdir(folder) if not name.startswith(".") and name != "__MACOSX"]
    return [folder / name for name in sorted(names)]


def _idx_files(folder: Path) -> dict[tuple[str, str], list[Path]]:
    groups: dict[tuple[str, str], list[Path]] = {}
    for file in _entries(folder):
        if (match := IDX_NAME.fullmatch(file.name.lower())) and file.is_file():
            [first] = groups.setdefault((SPLIT_NAMES[match[1]], match[2]), [file])
            if file != first and file.name != f"{first.name}.gz":
                raise InputError(f"{folder}: {first.name} and {file.name} could both be meant. Keep one")
    for split in {"train", "test", *(split for split, _ in groups)} if groups else ():
        for part in ("images", "labels"):
            if (split, part) not in groups:
                raise InputError(f"{folder}: the IDX file of {split} {part} is missing")
    return dict(sorted(groups.items()))


def _image_files(folder: Path) -> dict[tuple[str, str], list[Path]]:
    splits: dict[str, Path] = {}
    for entry in _entries(folder):
        split = SPLIT_NAMES.get(entry.name.lower())
        if split and entry.is_dir() and splits.setdefault(split, entry) != entry:
            raise InputError(
                f"{folder}: {splits[split].name}/ and {entry.name}/ could both be meant. Keep one"
            )
    if "train" not in splits:
        splits = {UNSPLIT: folder}
    elif "test" not in splits:
        raise InputError(
            f"{folder}: has train/ but no test/. Add it, or give the train folder to have it split"
        )
    groups = {}
    for split, parent in sorted(splits.items()):
        for entry in _entries(parent):
            if entry.is_dir() and (images := _images_under(entry)):
                groups[split, entry.name] = images
            elif split != UNSPLIT and entry.suffix.lower() in IMAGE_SUFFIXES:
                raise InputError(f"{entry}: is in no class's folder, so it has no label")
        if split != UNSPLIT and not any(each == split for each, _ in groups):
            raise InputError(f"{parent}: holds no images in class folders")
    return groups


def _images_under(folder: Path) -> list[Path]:
    images = []
    for entry in _entries(folder):
        if entry.suffix.lower() in IMAGE_SUFFIXES:
            images.append(entry)
        elif entry.suffix.lower() in UNREADABLE_SUFFIXES:
            raise InputError(f"{entry}: this image format is not supported. Convert it to PNG or JPEG")
        elif entry.is_dir():
            images += _images_under(entry)
    return images
