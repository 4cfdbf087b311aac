"""The data sets of one call, each identified and loaded once. Files may change between calls."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from cbam_cli.config.schema import Data
from cbam_cli.data.identity import FOLDS, DataIdentity, identified, recalled, remember
from cbam_cli.data.source import DIGESTS, Source
from cbam_cli.errors import InputError
from cbam_cli.events import Listener, Notice

if TYPE_CHECKING:
    from cbam_cli.data.dataset import Dataset
    from cbam_cli.data.files import DataFiles

NAMED_SHAPES = {"cifar10": (32, 32, 3), "cluttered-mnist": (48, 48, 1)}  # the others are 28×28


class Library:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._listings: dict[Source, DataFiles] = {}
        self._identities: dict[str, DataIdentity] = {}
        self._datasets: dict[Source, Dataset] = {}
        self._described: set[str] = set()

    def identity(self, data: Data) -> DataIdentity:
        source = Source.of(data)
        if not source.path:
            *size, channels = NAMED_SHAPES.get(source.name, (28, 28, 1))
            shape = (*(source.size or size), channels)
            return DataIdentity(
                digest=DIGESTS[source.name], image_shape=shape, splits=FOLDS if data.folds else {}
            )
        if repr(data) not in self._identities:
            if source not in self._listings:
                self._listings[source] = source.files()
            with source.reading():
                files, digest = self._listings[source], self._listings[source].digest
            if not (identity := recalled(files, digest, data)):
                dataset = self._loaded(source)
                with _naming(source):
                    identity = identified(dataset, data)
                if identity.digest == digest:
                    remember(files, data, identity)
            self._identities[repr(data)] = identity
        return self._identities[repr(data)]

    def dataset(self, data: Data, digest: str) -> Dataset:
        """Checks that it has this digest, and that it can be split as `data` asks."""
        from cbam_cli.data.description import described
        from cbam_cli.data.splits import partitions_of

        source = Source.of(data)
        dataset = self._loaded(source)
        if dataset.digest != digest:
            raise InputError(f"{source.path}: changed while it was being read. Try again")
        if repr(data) not in self._described:
            self._described.add(repr(data))
            with _naming(source):
                partitions = partitions_of(dataset, data, seed=0)
            if source.path:
                self._listener(Notice(described(data, dataset, partitions[0])))
        return dataset

    def _loaded(self, source: Source) -> Dataset:
        from cbam_cli.data.loading import load

        if source not in self._datasets:
            self._datasets[source] = load(source, self._listener, self._listings.get(source))
        dataset = self._datasets[source]
        for remark in dataset.findings.remarks:
            if (text := f"{source.title}: {remark}") not in self._described:
                self._described.add(text)
                self._listener(Notice(text, "warning"))
        return dataset


@contextmanager
def _naming(source: Source) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{source.title}: {error}") from None
