"""A few random pictures, in the forms that the readers' tests save them."""

import numpy as np
from PIL import Image

from cbam_cli.data import loading
from cbam_cli.data.source import Source

X = np.random.default_rng(0).integers(256, size=(12, 6, 8), dtype=np.uint8)
Y = np.arange(12) % 3


def load(path, size=None, **columns):
    return loading.load(Source("", str(path), size, tuple(columns.items())))


def digest(path):
    return Source("", str(path)).digest()


def tree(root, *folders, count=4):
    """Distinct pictures in each folder."""
    for index, folder in enumerate(folders):
        (root / folder).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            pixels = np.random.default_rng([index, number]).integers(256, size=(6, 8), dtype=np.uint8)
            Image.fromarray(pixels).save(root / folder / f"{index}_{number}.png")
    return root


def sizes(dataset):
    return {split: len(rows) for split, rows in dataset.given.items()}


def npz(folder, x=X, y=Y, **others):
    np.savez(folder / "d.npz", **{"x_train": x, "y_train": y, "x_test": x[:6], "y_test": y[:6]} | others)
    return folder / "d.npz"


def image_folders(root, splits=("train", "test"), save=lambda image, path: image.save(f"{path}.png")):
    for split in splits:
        for index, (pixels, label) in enumerate(zip(X, Y, strict=True)):
            (root / split / str(label)).mkdir(parents=True, exist_ok=True)
            save(Image.fromarray(pixels), root / split / str(label) / f"{index:02}")
    return root


def assert_clean(dataset, order=slice(None)):
    np.testing.assert_array_equal(dataset.split("train").images, X[order, ..., None], strict=True)
    np.testing.assert_array_equal(dataset.split("train").labels, Y[order])
