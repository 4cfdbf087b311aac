"""Keras-style .npz files: x_train, y_train and their like, or one x and y to be split."""

import io
import zipfile
import zlib
from pathlib import Path

import numpy as np

from cbam_cli.data.arrays import Arrays
from cbam_cli.data.dataset import require_memory
from cbam_cli.data.split_names import SPLIT_NAMES, completed
from cbam_cli.errors import InputError

PARTS = dict.fromkeys(["x", "images", "image", "imgs", "data"], "images")
PARTS |= dict.fromkeys(["y", "labels", "label", "targets", "target"], "labels")
PARTS |= dict.fromkeys(["groups", "group"], "groups")
ROLES = {
    name: (split, part)
    for split_name, split in SPLIT_NAMES.items()
    for part_name, part in PARTS.items()
    for joint in ("_", "")
    for name in (part_name + joint + split_name, split_name + joint + part_name)
}


def read_npz(path: Path, content: bytes, remarks: list[str]) -> Arrays:
    if not zipfile.is_zipfile(io.BytesIO(content)):
        raise InputError(f"{path}: is not an .npz file or a CSV, or is cut short")
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as archive:
            keys = _keys(path, archive.files)
            if unused := [name for name in archive.files if name not in keys.values()]:
                remarks.append(f"these arrays are not used: {', '.join(unused)}")
            require_memory(path, sum(member.file_size for member in archive.zip.infolist()))
            parts = completed({split: keys[split, "images"] for split, _ in keys}, remarks)
            return {(parts[split], part): np.asarray(archive[key]) for (split, part), key in keys.items()}
    except (ValueError, EOFError, MemoryError, zlib.error, zipfile.BadZipFile) as error:
        if "pickle" in str(error):
            raise InputError(
                f"{path}: holds pickled Python objects, which are never loaded. Save plain arrays"
            ) from None
        raise InputError(f"{path}: is damaged: {error}") from None


def _keys(path: Path, names: list[str]) -> dict[tuple[str, str], str]:
    """By split and part."""
    roles = {name: ROLES[name.lower()] for name in names if name.lower() in ROLES}
    if not any(split == "train" for split, _ in roles.values()):
        roles |= {name: ("train", PARTS[name.lower()]) for name in names if name.lower() in PARTS}
    if names == ["arr_0", "arr_1"]:  # from np.savez(path, x, y)
        roles = {"arr_0": ("train", "images"), "arr_1": ("train", "labels")}
    keys: dict[tuple[str, str], str] = {}
    for name, role in roles.items():
        if keys.setdefault(role, name) != name:
            raise InputError(f"{path}: {keys[role]} and {name} could both be the {role[1]}. Keep one")
    needed = {"train", *(split for split, _ in keys)}
    if any((split, part) not in keys for split in needed for part in ("images", "labels")):
        wanted = "x and y; or x_train, y_train, x_test and y_test, and optionally x_val and y_val"
        raise InputError(f"{path}: needs {wanted}. It has {', '.join(names) or 'nothing'}")
    return keys
