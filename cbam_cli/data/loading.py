"""Picks the reader for a source, and brings its images to one size."""

from dataclasses import replace
from pathlib import Path

from cbam_cli.data import named
from cbam_cli.data.arrays import from_arrays
from cbam_cli.data.dataset import Dataset, require_memory
from cbam_cli.data.files import find_files
from cbam_cli.data.folders import read_folders
from cbam_cli.data.idx import read_idx
from cbam_cli.data.images import resized
from cbam_cli.data.npz import read_npz
from cbam_cli.data.source import Source
from cbam_cli.errors import InputError
from cbam_cli.events import Listener, ignore


def load(source: Source, listener: Listener = ignore) -> Dataset:
    try:
        return _load(source, listener)
    except OSError as error:
        raise InputError(f"{error.filename or source.title}: {error.strerror or error}") from None


def _load(source: Source, listener: Listener) -> Dataset:
    dataset = _read(Path(source.path), source.size) if source.path else named.LOADERS[source.name](listener)
    if len(dataset.classes) < 2:
        raise InputError(
            f"{source.path}: has only the class {dataset.classes[0]}; training needs two or more"
        )
    if source.size:
        count = sum(map(len, dataset.splits.values()))
        require_memory(source.title, count * source.size[0] * source.size[1] * dataset.image_shape[2])
        splits = {
            name: replace(each, images=resized(each.images, source.size))
            for name, each in dataset.splits.items()
        }
        dataset = replace(dataset, **splits)  # type: ignore[arg-type]
    shapes = {name: "×".join(map(str, split.images.shape[1:])) for name, split in dataset.splits.items()}
    if len(set(shapes.values())) > 1:
        listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise InputError(
            f"{source.path}: the images differ in shape ({listed}). data.size brings them to one size"
        )
    if min(dataset.image_shape[:2]) < 3:
        raise InputError(f"{source.path}: the images are {shapes['train']}; the least is 3×3. Set data.size")
    return dataset


def _read(path: Path, size: tuple[int, int] | None) -> Dataset:
    files = find_files(path)
    if files.kind == "images":
        return read_folders(path, files.groups, size)
    if files.kind == "npz":
        return from_arrays(path, read_npz(path))
    return from_arrays(path, {role: read_idx(file) for role, [file] in files.groups.items()})
