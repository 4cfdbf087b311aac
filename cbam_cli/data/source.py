"""Where a run's data come from. Naming and identifying a source loads no images and no NumPy."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from cbam_cli.config.schema import Data
from cbam_cli.data.files import find_files
from cbam_cli.errors import InputError
from cbam_cli.text.words import encodable

# SHA-256 of each named set's pixels and labels, or for CIFAR-10 of its archive. Loading checks them.
MNIST = "2edad8764efab7a0d9f88935d1a5179814ed944ec7ab65377fea543b692f103a"
FASHION_MNIST = "633d47d0a84f2b65c343baa9d3e7ae9b586e23017375b7cc93ac2e99f7baad7f"
CIFAR10 = "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
DIGESTS = {
    "mnist": MNIST,
    "cluttered-mnist": f"cluttered-{MNIST}",
    "fashion-mnist": FASHION_MNIST,
    "cifar10": CIFAR10,
}


@dataclass(frozen=True)
class Source:
    name: str
    path: str | None = None
    size: tuple[int, int] | None = None

    @classmethod
    def of(cls, data: Data) -> "Source":
        return cls("" if data.path else data.name, data.path, None if data.size == "original" else data.size)

    @property
    def title(self) -> str:
        return encodable(os.path.basename(self.path)) if self.path else self.name

    def digest(self) -> str:
        return _files_digest(Path(self.path)) if self.path else DIGESTS[self.name]


def _files_digest(path: Path) -> str:
    """Of the files that count and their roles: moving the folder or adding a stray file changes nothing."""
    digest = hashlib.sha256()
    try:
        for role, files in find_files(path).groups.items():
            digest.update(os.fsencode(f"{role}:{len(files)}"))
            for file in files:
                with file.open("rb") as opened:
                    digest.update(hashlib.file_digest(opened, "sha256").digest())
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    return digest.hexdigest()
