"""Keeps a user's data set in the cache once it is decoded: its images mapped, and the rest beside them."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np

from cbam_cli.data.dataset import Dataset, Findings, Split, stretches
from cbam_cli.data.files import DataFiles
from cbam_cli.data.source import Source
from cbam_cli.system import cache
from cbam_cli.system.files import write_json


def recalled(source: Source, files: DataFiles) -> Dataset | None:
    path = _path(source, files, files.digest)
    if (images := cache.mapped(path)) is None:
        return None
    with suppress(OSError, ValueError):
        rest = json.loads(path.with_suffix(".json").read_bytes())
        cache.mark_used(path.with_suffix(".json"))
        sizes = Counter({(height, width): count for height, width, count in rest["sizes"]})
        return Dataset(
            classes=rest["classes"],
            everything=Split(images, np.array(rest["labels"], np.int64)),
            given=stretches(rest["given"]),
            digest=files.digest,
            names=rest["names"],
            groups=rest["groups"],
            copies=np.array(rest["copies"], np.int64),
            pixel_range=rest["pixel_range"] and tuple(rest["pixel_range"]),
            findings=Findings(sizes, Counter(rest["depths"]), rest["remarks"], {}, set(rest["revisions"])),
        )
    return None


def kept(source: Source, files: DataFiles, dataset: Dataset) -> Dataset:
    path, findings, labels = _path(source, files, dataset.digest), dataset.findings, dataset.everything.labels
    if not isinstance(dataset.everything.images, np.memmap):
        return dataset
    assert dataset.copies is not None
    rest = {key: getattr(dataset, key) for key in ("classes", "names", "groups", "pixel_range")} | {
        "labels": labels.tolist(),
        "given": {split: len(rows) for split, rows in dataset.given.items()},
        "copies": dataset.copies.tolist(),
        "sizes": [[*size, count] for size, count in findings.sizes.items()],
        "depths": findings.depths,
        "remarks": findings.remarks,
        "revisions": sorted(findings.revisions),
    }
    with suppress(OSError):
        write_json(path.with_suffix(".json"), rest)
    return replace(dataset, everything=Split(cache.published(dataset.everything.images, path), labels))


def _path(source: Source, files: DataFiles, digest: str) -> Path:
    """The digest leaves out the files' names, and what a listing says of them."""
    listing = [*files.by_role.items()], files.groups, files.remarks
    return cache.path_for(digest, astuple(replace(source, path=None)), listing)
