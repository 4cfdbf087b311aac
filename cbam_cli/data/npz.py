"""Keras-style .npz files: x_train, y_train, x_test and y_test, and optionally x_val and y_val."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from cbam_cli.data.arrays import Arrays
from cbam_cli.data.dataset import require_memory
from cbam_cli.data.files import SPLIT_NAMES
from cbam_cli.errors import InputError

PARTS = {"x": "images", "images": "images", "y": "labels", "labels": "labels"}
ROLES = {
    name: (split, part)
    for split_name, split in SPLIT_NAMES.items()
    for part_name, part in PARTS.items()
    for name in (f"{part_name}_{split_name}", f"{split_name}_{part_name}")
}


def read_npz(path: Path) -> Arrays:
    if not zipfile.is_zipfile(path):
        raise InputError(f"{path}: is not an .npz file, or is cut short")
    try:
        with np.load(path, allow_pickle=False) as archive:
            keys = {ROLES[key.lower()]: key for key in archive.files if key.lower() in ROLES}
            needed = {"train", "test", *(split for split, _ in keys)}
            if any((split, part) not in keys for split in needed for part in ("images", "labels")):
                wanted = "x_train, y_train, x_test and y_test, and optionally x_val and y_val"
                raise InputError(f"{path}: needs {wanted}. It has {', '.join(archive.files) or 'nothing'}")
            require_memory(path, sum(member.file_size for member in archive.zip.infolist()))
            return {role: np.asarray(archive[key]) for role, key in keys.items()}
    except (ValueError, EOFError, MemoryError, zlib.error, zipfile.BadZipFile) as error:
        if "pickle" in str(error):
            raise InputError(
                f"{path}: holds pickled Python objects, which are never loaded. Save plain arrays"
            ) from None
        raise InputError(f"{path}: is damaged: {error}") from None
