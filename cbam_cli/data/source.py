"""Where a run's data come from, and how they are read. Naming a source loads no images and no NumPy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cbam_cli.config.schema import Data
from cbam_cli.errors import InputError
from cbam_cli.text.words import encodable

if TYPE_CHECKING:
    from cbam_cli.data.files import DataFiles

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
    columns: tuple[tuple[str, str], ...] = ()
    deep_range: tuple[float, float] | None = None  # of whole pixels beyond 8 bits, if not their own

    @classmethod
    def of(cls, data: Data) -> Source:
        size = None if data.size == "original" else data.size
        return cls("" if data.path else data.name, data.path, size, tuple(sorted(data.columns.items())))

    @property
    def title(self) -> str:
        return encodable(os.path.basename(self.path)) if self.path else self.name

    def files(self) -> DataFiles:
        from cbam_cli.data.files import find_files

        assert self.path
        with self.reading():
            return find_files(Path(self.path), dict(self.columns))

    def digest(self) -> str:
        with self.reading():
            return self.files().digest if self.path else DIGESTS[self.name]

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{error.filename or self.title}: {error.strerror or error}") from None
