"""Fetches a data set's files once, into a cache that CBAM_DATA can move or pre-fill."""

import os
from dataclasses import dataclass
from pathlib import Path

from cbam_cli.errors import InputError
from cbam_cli.locks import locked


@dataclass(frozen=True)
class Remote:
    name: str
    url: str  # of the folder that holds the files
    files: dict[str, str]  # each one's SHA-256


def fetch(remote: Remote) -> Path:
    """The folder with the files. Those already there are left alone: their reader checks the content."""
    import pooch

    folder = Path(os.environ.get("CBAM_DATA") or pooch.os_cache("cbam")).expanduser() / remote.name
    if all((folder / file).is_file() for file in remote.files):
        return folder
    pooch.get_logger().setLevel("WARNING")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            downloads = pooch.create(folder, remote.url, registry=remote.files, retry_if_failed=1)
            for file in remote.files:
                if not (folder / file).is_file():
                    downloads.fetch(file)
    except (OSError, ValueError) as error:
        # A failed request is an OSError, and a wrong checksum a ValueError.
        failure = getattr(error, "strerror", None) or type(error).__name__
        reason = failure if isinstance(error, OSError) else "its checksum is wrong"
        raise InputError(
            f"{remote.name} could not be downloaded ({reason}). "
            f"Fetch {', '.join(remote.files)} from {remote.url} and put them in {folder}"
        ) from None
    return folder
