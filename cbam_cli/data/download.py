"""Fetches a data set's files once, into a cache that CBAM_DATA can move or pre-fill."""

import os
from dataclasses import dataclass
from pathlib import Path

from cbam_cli.errors import InputError
from cbam_cli.events import Listener, Notice, Progress, ignore
from cbam_cli.system.files import cache_folder
from cbam_cli.system.locks import locked
from cbam_cli.system.logs import silenced


def data_folder() -> Path:
    return Path(os.environ.get("CBAM_DATA") or cache_folder()).expanduser()


@dataclass(frozen=True)
class Remote:
    name: str
    url: str  # of the folder that holds the files
    files: dict[str, str]  # each one's SHA-256

    @property
    def folder(self) -> Path:
        return data_folder() / self.name

    def is_cached(self) -> bool:
        return all((self.folder / file).is_file() for file in self.files)


@dataclass
class Bar:
    """Tells a listener of a download, through the interface that pooch expects of a progress bar."""

    file: str
    listener: Listener
    total: int = 0
    done: int = 0

    def update(self, count: int) -> None:
        before, self.done = self.done, min(self.done + count, self.total)
        self.listener(Progress(self.file, self.file, self.done, self.total))
        if self.total and self.done * 10 // self.total > before * 10 // self.total:
            self.listener(Notice(f"{self.file}: {self.done / 1e6:.1f} of {self.total / 1e6:.1f} MB", "step"))

    def reset(self) -> None:
        pass

    def close(self) -> None:
        pass


def fetch(remote: Remote, listener: Listener = ignore) -> Path:
    """The folder with the files. Those already there are left alone: their reader checks the content."""
    folder = remote.folder
    if remote.is_cached():
        return folder
    import pooch

    listener(Notice(f"downloading {remote.name} from {remote.url} into {folder}"))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder), silenced(pooch.get_logger()):
            downloads = pooch.create(folder, remote.url, registry=remote.files, retry_if_failed=1)
            for file in remote.files:
                if not (folder / file).is_file():
                    downloader = pooch.HTTPDownloader(Bar(file, listener), chunk_size=2**16)
                    downloads.fetch(file, downloader=downloader)
    except (OSError, ValueError) as error:
        # A failed request is an OSError, and a wrong checksum a ValueError.
        failure = getattr(error, "strerror", None) or type(error).__name__
        reason = failure if isinstance(error, OSError) else "its checksum is wrong"
        raise InputError(
            f"{remote.name} could not be downloaded ({reason}). "
            f"Fetch {', '.join(remote.files)} from {remote.url} and put them in {folder}"
        ) from None
    return folder
