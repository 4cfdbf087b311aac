"""A run is built in a private folder beside its place, and published by a rename."""

import os
import secrets
import shutil
import socket
import zlib
from contextlib import suppress
from pathlib import Path

from cbam_cli.errors import RunError
from cbam_cli.store.files import write_json
from cbam_cli.store.records import ATTEMPT, Record, Run, read_run, replaced, usable_run


class Attempt:
    def __init__(self, place: Path, heading: Record, has_lock: bool) -> None:
        self.place, self.heading = place, heading
        self.checkpoint = place.with_name(f".{place.name}.checkpoint.npz")
        host = f"{zlib.crc32(socket.gethostname().encode()):08x}"
        # Without the lock another attempt may be alive, and on NFS a lock may exclude only this host.
        for abandoned in place.parent.glob(f".{place.name}.{host}-*") if has_lock else ():
            with suppress(OSError):  # Windows cannot move a folder whose log is open in an editor
                _discard(abandoned)
        self.folder = place.with_name(f".{place.name}.{host}-{secrets.token_hex(4)}")
        self.folder.mkdir(parents=True)
        write_json(self.folder / ATTEMPT, heading | {"error": None})

    @property
    def log(self) -> Path:
        return self.folder / "train.log"

    def abandon(self) -> None:
        _discard(self.folder)

    def failure(self, reason: str) -> RunError:
        """Leaves the folder, with its log, for the user to read and for tables to list."""
        with suppress(OSError):  # the reason may be a full disk
            write_json(self.folder / ATTEMPT, self.heading | {"error": reason})
        return RunError(f"{reason} (log: {self.log})")

    def publish(self, force: bool) -> Run:
        """If another process published the same run meanwhile, that one stands, unless `force`."""
        for file in self.folder.rglob("*"):
            if file.is_file():
                with file.open("r+b") as opened:
                    os.fsync(opened.fileno())
        (self.folder / ATTEMPT).unlink()
        earlier = replaced(self.place)
        if self.place.exists() and (force or not usable_run(self.place)):
            _discard(earlier)
            self.place.rename(earlier)
        try:
            self.folder.rename(self.place)
        except OSError:
            if not self.place.exists():
                raise
            _discard(self.folder)
        _discard(earlier)
        self.checkpoint.unlink(missing_ok=True)
        run = read_run(self.place)
        assert run is not None
        return run


def _discard(folder: Path) -> None:
    """Renames first, so that a half-deleted folder is never published or read."""
    trash = folder.with_name(f".trash-{secrets.token_hex(4)}")
    with suppress(FileNotFoundError):
        folder.rename(trash)
    for each in folder.parent.glob(".trash-*"):  # a killed process's too
        shutil.rmtree(each, ignore_errors=True)
