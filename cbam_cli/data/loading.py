"""Picks the reader for a source."""

import hashlib
from dataclasses import replace
from pathlib import Path

from cbam_cli.data import named
from cbam_cli.data.arrays import from_arrays
from cbam_cli.data.csv_file import read_csv
from cbam_cli.data.dataset import Dataset, Split, require_memory
from cbam_cli.data.files import DataFiles
from cbam_cli.data.idx import read_idx
from cbam_cli.data.image_sets import read_image_set
from cbam_cli.data.images import all_fitted
from cbam_cli.data.npz import read_npz
from cbam_cli.data.pixel_tables import read_pixel_table
from cbam_cli.data.source import DIGESTS, Source
from cbam_cli.errors import InputError
from cbam_cli.events import Listener, ignore
from cbam_cli.text.words import dimensions


def load(source: Source, listener: Listener = ignore, is_audit: bool = False) -> Dataset:
    with source.reading():
        if not source.path:
            return _named(source, listener)
        files = source.files()
        if files.kind == "images":
            dataset = read_image_set(source, files, listener, is_audit)
        else:
            dataset = _read_arrays(source, files)
    if len(dataset.classes) < 2:
        raise InputError(
            f"{source.path}: has only the class {dataset.classes[0]}; training needs two or more"
        )
    if min(dataset.image_shape[:2]) < 3:
        shape = dimensions(dataset.image_shape)
        raise InputError(f"{source.path}: the images are {shape}; the least is 3×3. Set data.size")
    return dataset


def _named(source: Source, listener: Listener) -> Dataset:
    dataset = replace(named.LOADERS[source.name](listener), digest=DIGESTS[source.name])
    if not source.size:
        return dataset
    everything = dataset.everything
    require_memory(source.title, len(everything) * source.size[0] * source.size[1] * dataset.image_shape[2])
    return replace(dataset, everything=Split(all_fitted(everything.images, source.size), everything.labels))


def _read_arrays(source: Source, files: DataFiles) -> Dataset:
    """The digest is of the very bytes that are parsed, so a file that changes meanwhile cannot fool it."""
    names, path = [name for [name] in files.by_role.values()], Path(str(source.path))
    require_memory(path, sum((files.root / name).stat().st_size for name in names))
    contents = {name: files.read(name) for name in names}
    digest, remarks = files.digest(lambda name: hashlib.sha256(contents[name]).digest()), list(files.remarks)
    if files.kind == "npz":
        arrays = read_npz(path, contents.pop(names[0]), remarks)
    elif files.kind == "pixel table":
        arrays = read_pixel_table(read_csv(path, contents.pop(names[0]), dict(source.columns)), remarks)
    else:
        arrays = {
            role: read_idx(files.root / name, contents.pop(name)) for role, [name] in files.by_role.items()
        }
    dataset = from_arrays(source, arrays)
    dataset.findings.remarks += remarks
    return replace(dataset, digest=digest)
