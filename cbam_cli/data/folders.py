"""A data set from folders of images, one folder for each class."""

from pathlib import Path

import numpy as np

from cbam_cli.data.dataset import Dataset, Split, require_memory
from cbam_cli.data.files import UNSPLIT
from cbam_cli.data.images import describe_image, on_all_cores, read_image
from cbam_cli.data.splits import stratified
from cbam_cli.errors import InputError
from cbam_cli.text.words import encodable

TEST_SHARE = 0.2
Labelled = list[tuple[Path, int]]


def read_folders(
    root: Path, groups: dict[tuple[str, str], list[Path]], size: tuple[int, int] | None
) -> Dataset:
    names = {name for split, name in groups if split in ("train", UNSPLIT)}
    classes = sorted(names, key=lambda name: (name.zfill(20) if name.isdecimal() else name, name))
    splits: dict[str, Labelled] = {}
    for (split, name), files in groups.items():
        if name not in names:
            raise InputError(f"{root}: the {split} class {name} has no training images")
        splits.setdefault(split, []).extend((file, classes.index(name)) for file in files)
    made_split = {}
    if UNSPLIT in splits:
        splits = _split(root, splits[UNSPLIT])
        made_split = {
            split: [file.relative_to(root).as_posix() for file, _ in each] for split, each in splits.items()
        }

    shape = _common_shape(root, [file for each in splits.values() for file, _ in each], size)
    loaded = {split: _read(labelled, shape) for split, labelled in splits.items()}
    if shape[2] == 3 and all(
        (image == image[..., :1]).all() for each in loaded.values() for image in each.images
    ):
        # Grey pictures saved in a colour format.
        loaded = {split: Split(each.images[..., :1].copy(), each.labels) for split, each in loaded.items()}
    return Dataset(
        [*map(encodable, classes)], loaded["train"], loaded["test"], loaded.get("validation"), made_split
    )


def _split(root: Path, labelled: Labelled) -> dict[str, Labelled]:
    labels = np.array([label for _, label in labelled])
    counts = np.bincount(labels)
    if counts.min() < 2:
        lonely = labelled[labels.tolist().index(counts.argmin())][0]
        raise InputError(f"{root}: {lonely} is its class's only image; a split into train and test needs two")
    test, train = stratified(labels, np.maximum(1, (counts * TEST_SHARE).round()).astype(int), "test")
    return {"train": [labelled[row] for row in train], "test": [labelled[row] for row in test]}


def _common_shape(root: Path, files: list[Path], size: tuple[int, int] | None) -> tuple[int, int, int]:
    described = [describe_image(file) for file in files]
    if size is None:
        size = described[0][0]
        for file, (other, _) in zip(files, described, strict=True):
            if other != size:
                raise InputError(
                    f"{file} is {other[0]}×{other[1]}, but {files[0]} is {size[0]}×{size[1]}. "
                    "Set data.size to bring all images to one size"
                )
    channels = 3 if any(colour for _, colour in described) else 1
    require_memory(root, len(files) * size[0] * size[1] * channels)
    return (*size, channels)


def _read(labelled: Labelled, shape: tuple[int, int, int]) -> Split:
    images = np.empty((len(labelled), *shape), np.uint8)

    def fill(row: int) -> None:
        images[row] = read_image(labelled[row][0], shape[:2], shape[2])

    on_all_cores(fill, range(len(labelled)))
    return Split(images, np.array([label for _, label in labelled], np.int64))
