"""The data sets of one call, each identified and loaded once. Files may change between calls."""

from typing import TYPE_CHECKING

from cbam_cli.data.source import Source
from cbam_cli.events import Listener, Notice

if TYPE_CHECKING:
    from cbam_cli.data.dataset import Dataset


class Library:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._digests: dict[Source, str] = {}
        self._datasets: dict[Source, Dataset] = {}

    def digest(self, source: Source) -> str:
        if source not in self._digests:
            self._digests[source] = source.digest()
        return self._digests[source]

    def dataset(self, source: Source) -> "Dataset":
        from cbam_cli.data.loading import load

        if source not in self._datasets:
            self._datasets[source] = dataset = load(source, self._listener)
            if dataset.made_split:
                sizes = f"{len(dataset.train):,} training and {len(dataset.test):,} test images"
                text = f"{source.title} has no test folder: using a fixed 80/20 split by class, of {sizes}"
                self._listener(Notice(f"{text}. Each run saves it as split.json"))
        return self._datasets[source]
