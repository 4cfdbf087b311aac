"""What a run's id needs to know of its data. Learning it takes reading every image, so it is remembered."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError

from cbam_cli import __version__
from cbam_cli.config.schema import Data
from cbam_cli.system.files import cache_folder, write_text

if TYPE_CHECKING:
    from cbam_cli.data.dataset import Dataset, Integers
    from cbam_cli.data.files import DataFiles
    from cbam_cli.data.splits import Partition

FOLDS = {"test": "folds", "validation": "folds"}  # every image is scored, whatever the splits were


class DataIdentity(BaseModel, frozen=True, defer_build=True):
    digest: str
    image_shape: tuple[int, ...] = ()
    has_validation: bool = False
    revisions: list[str] = []  # those that change these data, under these settings
    splits: dict[str, str] = {}  # a digest of the rows of each split that is not as plain splitting makes it


def identified(dataset: Dataset, data: Data) -> DataIdentity:
    import numpy as np

    from cbam_cli.data.groups import groups_of
    from cbam_cli.data.splits import partitioned, partitions_of, split_units

    def changed(partition: Partition, other: Partition) -> list[str]:
        return [
            split for split, rows in partition.rows.items() if not np.array_equal(rows, other.rows[split])
        ]

    revisions, splits = set(dataset.findings.revisions), dict(FOLDS if data.folds else {})
    partition = partitions_of(dataset, data, seed=0)[0]
    if data.folds or groups_of(dataset, data):
        splits["units"] = _rows_digest(split_units(dataset, data))
    if not data.folds:
        keep = data.model_copy(update={"duplicates": "keep"})
        plain = partitioned(replace(dataset, groups=None), keep.model_copy(update={"group": None}))
        splits |= {split: _rows_digest(partition.rows[split]) for split in changed(partition, plain)}
        if changed(partition, partitioned(dataset, keep)):
            revisions.add("copies")
        if partition.spared_rare_class:
            revisions.add("rare-classes")
    return DataIdentity(
        digest=dataset.digest,
        image_shape=dataset.image_shape,
        has_validation="validation" in partition.rows,
        revisions=sorted(revisions),
        splits=splits,
    )


def _rows_digest(rows: Integers) -> str:
    return hashlib.sha256(rows.astype("<i8").data).hexdigest()[:16]


def recalled(files: DataFiles, digest: str, data: Data) -> DataIdentity | None:
    with suppress(OSError, ValidationError):
        return DataIdentity.model_validate_json(_cache_file(files, digest, data).read_bytes())
    return None


def remember(files: DataFiles, data: Data, identity: DataIdentity) -> None:
    with suppress(OSError):  # without a cache, the next call reads the images again
        path = _cache_file(files, identity.digest, data)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, identity.model_dump_json())


def _cache_file(files: DataFiles, digest: str, data: Data) -> Path:
    # The digest ignores the files' names, but groups come from them.
    names = [name for names in files.by_role.values() for name in names]
    grouping = [
        names if data.group else None,
        [files.groups[name] for name in names] if files.groups else None,
    ]
    key = json.dumps([__version__, digest, data.model_dump(exclude={"path"}), grouping])
    return cache_folder() / "identities" / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
