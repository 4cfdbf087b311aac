"""Finds a finished run's images again, as it saw them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from cbam_cli.config.overrides import anchored
from cbam_cli.config.schema import Data, Settings
from cbam_cli.data.source import Source
from cbam_cli.errors import InputError
from cbam_cli.events import Listener, Notice, ignore
from cbam_cli.runs.records import Result

if TYPE_CHECKING:
    from cbam_cli.data.dataset import Dataset, Pixels
    from cbam_cli.data.splits import Partition

MOVED_HINT = "If they have moved, add --set data.path=PLACE"


def stored_data(result: Result, changes: Settings) -> Data:
    if changes.keys() - {"data.path"}:
        raise InputError(
            "--set: a finished run's settings are fixed. Only data.path may be set, if the data have moved"
        )
    path = anchored(changes, Path()).get("data.path", result.config.data.path)
    if path and not Path(path).exists():
        raise InputError(f"{path}: this run's data are not there. {MOVED_HINT}")
    duplicates = "keep" if result.data.dropped is None else result.config.data.duplicates  # as format 1 did
    data = result.config.data.model_copy(update={"path": path, "duplicates": duplicates})
    if Source.of(data).digest() != result.source.digest:
        raise InputError(f"{path}: these are no longer the data that this run was trained on. {MOVED_HINT}")
    return data


def as_trained(result: Result, data: Data, listener: Listener) -> tuple[Dataset, list[Partition]]:
    from cbam_cli.data.dataset import Split
    from cbam_cli.data.description import described
    from cbam_cli.data.images import all_fitted
    from cbam_cli.data.loading import load
    from cbam_cli.data.scales import SIXTEEN_BITS
    from cbam_cli.data.splits import partitions_of

    height, width, channels = result.data.image_shape
    source = Source.of(data)
    if result.format == 1:
        source = replace(source, size=(height, width), deep_range=SIXTEEN_BITS)
    dataset = load(source, listener)
    partitions = partitions_of(dataset, data, result.seed)
    if source.path:
        listener(Notice(described(data, dataset, partitions[0])))
    images = all_fitted(dataset.everything.images, (height, width), channels)
    return replace(dataset, everything=Split(images, dataset.everything.labels)), partitions


def is_at_hand(data: Data) -> bool:
    from cbam_cli.data.named import REMOTES

    return bool(data.path) or data.name not in REMOTES or REMOTES[data.name].is_cached()


def scored_images(result: Result, split: str, names: Sequence[str | int]) -> Pixels:
    """By the names that a run's predictions give them."""
    import numpy as np

    from cbam_cli.execution.pooling import image_names

    if not is_at_hand(data := stored_data(result, {})):
        raise InputError(f"{data.name} has not been downloaded")
    dataset, _ = as_trained(result, data, ignore)
    rows = np.arange(len(dataset.everything))
    row_of = dict(zip(image_names(dataset, data, split, rows).tolist(), rows.tolist(), strict=True))
    if not row_of.keys() >= set(names):
        raise InputError(f"{data.path}: its files have been renamed")
    return dataset.everything.take(np.array([row_of[name] for name in names])).images
