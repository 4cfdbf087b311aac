"""A run is built in a private folder beside its place, and published by a rename."""

import os
import secrets
import shutil
import socket
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cbam_cli.errors import RunError
from cbam_cli.store.files import write_json
from cbam_cli.store.records import ATTEMPT, DamagedRecordError, Record, Run, read_run, replaced


@contextmanager
def locked(place: Path, waiting: Callable[[], None]) -> Iterator[None]:
    """Only saves duplicate work: publishing is safe without it."""
    from filelock import FileLock, Timeout

    place.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(place.with_name(f".{place.name}.lock"))
    with ExitStack() as held:
        try:
            held.enter_context(lock.acquire(blocking=False))
        except Timeout:
            waiting()
            held.enter_context(lock.acquire())
        except NotImplementedError:  # some cluster file systems have no locks
            pass
        yield


def finished_run(place: Path) -> Run | None:
    """A damaged run counts as missing, so that it is trained again."""
    with suppress(DamagedRecordError):
        return read_run(place)
    return None


class Attempt:
    def __init__(self, place: Path, heading: Record) -> None:
        self.place, self.heading = place, heading
        self.checkpoint = place.with_name(f".{place.name}.checkpoint.npz")
        host = f"{zlib.crc32(socket.gethostname().encode()):08x}"
        # On NFS a lock may exclude only this host, so another host's attempt may be alive.
        for abandoned in place.parent.glob(f".{place.name}.{host}-*"):
            _discard(abandoned)
        self.folder = place.with_name(f".{place.name}.{host}-{secrets.token_hex(4)}")
        self.folder.mkdir(parents=True)
        write_json(self.folder / ATTEMPT, heading | {"error": None})

    @property
    def log(self) -> Path:
        return self.folder / "train.log"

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
        if self.place.exists() and (force or not finished_run(self.place)):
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
        shutil.rmtree(trash, ignore_errors=True)
