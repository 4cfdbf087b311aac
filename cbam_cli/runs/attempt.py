"""A run is built in a private folder beside its own, and published by a rename."""

import os
import secrets
import shutil
import socket
import zlib
from contextlib import suppress
from pathlib import Path

from cbam_cli.errors import RunError
from cbam_cli.runs.reading import ATTEMPT, read_run, replaced, usable_run
from cbam_cli.runs.records import Spec, StoredRun
from cbam_cli.system.files import remove, write_json


class Attempt:
    def __init__(self, destination: Path, spec: Spec, has_lock: bool) -> None:
        self.destination, self._spec, name = destination, spec, destination.name
        self.checkpoint = destination.with_name(f".{name}.checkpoint.npz")
        host = f"{zlib.crc32(socket.gethostname().encode()):08x}"
        # Without the lock another attempt may be alive, and on NFS a lock may exclude only this host.
        if has_lock:
            for abandoned in destination.parent.glob(f".{name}.{host}-*"):
                with suppress(OSError):  # Windows cannot move a folder whose log is open in an editor
                    _discard(abandoned)
        self.folder = destination.with_name(f".{name}.{host}-{secrets.token_hex(4)}")
        self.folder.mkdir(parents=True)
        write_json(self.folder / ATTEMPT, spec.as_json() | {"error": None})

    @property
    def log(self) -> Path:
        return self.folder / "train.log"

    def abandon(self) -> None:
        _discard(self.folder)

    def failure(self, reason: str) -> RunError:
        """Leaves the folder, with its log, for the user to read and for tables to list."""
        with suppress(OSError):  # the reason may be a full disk
            write_json(self.folder / ATTEMPT, self._spec.as_json() | {"error": reason})
        return RunError(f"{reason} (log: {self.log})")

    def publish(self, force: bool) -> StoredRun:
        """If another process published the same run meanwhile, that one stands, unless `force`."""
        for file in self.folder.rglob("*"):
            if file.is_file():
                with file.open("r+b") as opened:
                    os.fsync(opened.fileno())
        (self.folder / ATTEMPT).unlink()
        earlier = replaced(self.destination)
        # Reading comes first, since it refuses a run of a newer format.
        if self.destination.exists() and (not usable_run(self.destination) or force):
            _discard(earlier)
            self.destination.rename(earlier)
        try:
            self.folder.rename(self.destination)
        except OSError:
            if not self.destination.exists():
                raise
            _discard(self.folder)
        _discard(earlier)
        remove(self.checkpoint)
        run = read_run(self.destination)
        assert run is not None
        return run


def _discard(folder: Path) -> None:
    """Renames first, so that a half-deleted folder is never published or read."""
    trash = folder.with_name(f".trash-{secrets.token_hex(4)}")
    with suppress(FileNotFoundError):
        folder.rename(trash)
    for each in folder.parent.glob(".trash-*"):  # a killed process's too
        shutil.rmtree(each, ignore_errors=True)
