"""Picks the reader for a source."""

import hashlib
from dataclasses import replace
from pathlib import Path

from cbam_cli.data import decoded, named
from cbam_cli.data.arrays import from_arrays
from cbam_cli.data.csv_file import read_csv
from cbam_cli.data.dataset import Dataset, Split, require_memory, room_for_images
from cbam_cli.data.files import DataFiles
from cbam_cli.data.idx import read_idx
from cbam_cli.data.image_sets import read_image_set
from cbam_cli.data.images import fit_into
from cbam_cli.data.npz import read_npz
from cbam_cli.data.pixel_tables import read_pixel_table
from cbam_cli.data.source import DIGESTS, Source
from cbam_cli.errors import InputError
from cbam_cli.events import Listener, ignore
from cbam_cli.system import cache
from cbam_cli.text.words import dimensions


def load(
    source: Source, listener: Listener = ignore, files: DataFiles | None = None, is_audit: bool = False
) -> Dataset:
    """`files` spares listing them again. An audit leaves out unreadable files, so its data are not kept."""
    with source.reading():
        if not source.path:
            return _named(source, listener)
        files = files or source.files()
        if not is_audit and (known := decoded.recalled(source, files)):
            return known
        if files.kind == "images":
            dataset = read_image_set(source, files, listener, is_audit)
        else:
            dataset = _read_arrays(source, files)
        _require_trainable(source, dataset)
        return dataset if is_audit else decoded.kept(source, files, dataset)


def _require_trainable(source: Source, dataset: Dataset) -> None:
    if len(dataset.classes) < 2:
        raise InputError(
            f"{source.path}: has only the class {dataset.classes[0]}; training needs two or more"
        )
    if min(dataset.image_shape[:2]) < 3:
        shape = dimensions(dataset.image_shape)
        raise InputError(f"{source.path}: the images are {shape}; the least is 3×3. Set data.size")


def _named(source: Source, listener: Listener) -> Dataset:
    dataset = replace(named.LOADERS[source.name](listener), digest=DIGESTS[source.name])
    if not source.size:
        return dataset
    everything, path = dataset.everything, cache.path_for(dataset.digest, source.size)
    if (images := cache.mapped(path)) is None:
        room = room_for_images(source.title, (len(everything), *source.size, dataset.image_shape[2]))
        images = cache.published(fit_into(room, everything.images), path)
    return replace(dataset, everything=Split(images, everything.labels))


def _read_arrays(source: Source, files: DataFiles) -> Dataset:
    """The digest is of the very bytes that are parsed, so a file that changes meanwhile cannot fool it."""
    names, path = [name for [name] in files.by_role.values()], Path(str(source.path))
    require_memory(path, sum((files.root / name).stat().st_size for name in names))
    contents = {name: files.read(name) for name in names}
    digest, remarks = (
        files.digest_from(lambda name: hashlib.sha256(contents[name]).digest()),
        list(files.remarks),
    )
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
