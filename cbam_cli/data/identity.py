"""What a run's id needs to know of its data. Learning it takes reading every image, so it is remembered."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import BaseModel, ValidationError

from cbam_cli import __version__
from cbam_cli.config.schema import Data
from cbam_cli.data.files import DataFiles
from cbam_cli.system.files import write_text

if TYPE_CHECKING:
    from cbam_cli.data.dataset import Dataset


class DataIdentity(BaseModel, frozen=True, defer_build=True):
    digest: str
    image_shape: tuple[int, ...] = ()
    revisions: list[str] = []  # those that change these data, under these settings
    splits: dict[str, str] = {}  # a digest of the rows of each split that is not as plain splitting makes it


def identified(dataset: "Dataset", data: Data) -> DataIdentity:
    import numpy as np

    from cbam_cli.data.splits import partitioned

    partition, plain = (
        partitioned(dataset, data),
        partitioned(dataset, data.model_copy(update={"duplicates": "keep"})),
    )
    splits = {
        split: hashlib.sha256(rows.astype("<i8").data).hexdigest()[:16]
        for split, rows in partition.rows.items()
        if not np.array_equal(rows, plain.rows[split])
    }
    revisions = set(dataset.findings.revisions)
    if splits:
        revisions.add("copies")
    if partition.spared_rare_class:
        revisions.add("rare-classes")
    return DataIdentity(
        digest=dataset.digest, image_shape=dataset.image_shape, revisions=sorted(revisions), splits=splits
    )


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
    import platformdirs

    key = json.dumps([__version__, digest, data.model_dump(exclude={"path"})])
    return (
        platformdirs.user_cache_path("cbam")
        / "identities"
        / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
    )
