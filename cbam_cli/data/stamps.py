"""Remembers the digest of files for as long as the file system says that none of them has changed."""

import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cbam_cli.data.layouts import ByRole
from cbam_cli.system.files import cache_folder, write_text

SETTLED_SECONDS = 3  # clocks of files tick as seldom as every 2 s, and miss a second change within one tick


def remembered_digest(root: Path, by_role: ByRole, compute: Callable[[], str]) -> str:
    # Any change moves a file's ctime, which no program can set back. Windows keeps its creation time there.
    if os.name != "posix":
        return compute()
    settled, stamps, newest = time.time() - SETTLED_SECONDS, hashlib.sha256(ascii(by_role).encode()), 0.0
    for name in (name for names in by_role.values() for name in names):
        status = os.stat(f"{root}/{name}")
        stamps.update(
            b"%d %d %d %d," % (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        )
        newest = max(newest, status.st_ctime)
    note = (
        cache_folder()
        / "digests"
        / hashlib.sha256(os.fsencode(root) + ascii([*by_role]).encode()).hexdigest()
    )
    with suppress(OSError, ValueError):
        stamp, digest, end = note.read_text().split(" ")
        if (stamp, end) == (stamps.hexdigest(), "\n"):
            return digest
    digest = compute()
    if newest < settled:
        with suppress(OSError):
            note.parent.mkdir(parents=True, exist_ok=True)
            write_text(note, f"{stamps.hexdigest()} {digest} \n")
    return digest
