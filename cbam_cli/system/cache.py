"""Arrays that are slow to make, kept on disk and mapped from there. Any of them may be deleted at any time.

A key must name everything that an array depends on, so that whoever makes it makes the same one.
"""

import hashlib
import json
import math
import os
import secrets
import shutil
import time
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from cbam_cli import __version__
from cbam_cli.errors import InputError
from cbam_cli.system.files import cache_folder

MOST_GB = 50
ABANDONED_SECONDS = 6 * 3600  # a draft of this age was left by a killed process


def path_for(*key: Any) -> Path:
    name = hashlib.sha256(json.dumps([__version__, *key]).encode()).hexdigest()
    return cache_folder() / "arrays" / f"{name}.npy"


def mapped(path: Path) -> NDArray[Any] | None:
    """None if it is missing or cut short."""
    with suppress(OSError, ValueError, EOFError):
        array: NDArray[Any] = np.load(path, mmap_mode="r")
        mark_used(path)
        return array
    return None


def mark_used(path: Path) -> None:
    with suppress(OSError):  # a cache may be read-only
        os.utime(path)


def capacity() -> int:
    """In bytes: CBAM_CACHE_GB, or by default 50 GB or half the disk's room, if that is less."""
    try:
        asked = float(os.environ.get("CBAM_CACHE_GB") or "nan")
    except ValueError:
        raise InputError(f"CBAM_CACHE_GB must be a number, not {os.environ['CBAM_CACHE_GB']!r}") from None
    with suppress(OSError):
        folder = path_for().parent
        folder.mkdir(parents=True, exist_ok=True)
        room = shutil.disk_usage(folder).free + sum(status.st_size for _, status in _entries())
        return int(
            min(MOST_GB * 1e9, room / 2) if math.isnan(asked) else min(max(asked, 0) * 1e9, 0.9 * room)
        )
    return 0


def draft(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any] | None:
    """Zeros on disk, to be filled and published. None if the cache cannot hold them."""
    nbytes, most = math.prod(shape) * np.dtype(dtype).itemsize, capacity()
    if nbytes > most:
        return None
    with suppress(OSError):
        _shrink_to(most - nbytes)
        path = path_for().with_name(f"{secrets.token_hex(8)}.draft")
        array: NDArray[Any] = np.lib.format.open_memmap(path, "w+", dtype, shape)
        weakref.finalize(array, _discard, path)
        return array
    return None


def published(array: NDArray[Any], path: Path) -> NDArray[Any]:
    """Gives a draft its name, once it is whole on the disk. An array in memory is returned as it is."""
    if isinstance(array, np.memmap):
        with suppress(OSError):
            array.flush()
            os.replace(str(array.filename), path)
            array = np.load(path, mmap_mode="r")
    return array


def _discard(path: Path) -> None:
    with suppress(OSError):  # it was published, or another process made room
        path.unlink()


def _entries() -> list[tuple[Path, os.stat_result]]:
    """The longest unused first."""
    found = []
    for path in path_for().parent.iterdir():
        with suppress(FileNotFoundError):
            found.append((path, path.stat()))
    return sorted(found, key=lambda entry: entry[1].st_mtime)


def _shrink_to(nbytes: int) -> None:
    entries = _entries()
    total = sum(status.st_size for _, status in entries)
    for path, status in entries:
        is_abandoned = (
            path.suffix in (".draft", ".lock") and time.time() - status.st_mtime > ABANDONED_SECONDS
        )
        if total > nbytes or is_abandoned:
            _discard(path)
            total -= status.st_size
