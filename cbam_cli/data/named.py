"""The data sets that a config can ask for by name."""

import hashlib
import tarfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from cbam_cli.data import source
from cbam_cli.data.cluttered import cluttered
from cbam_cli.data.dataset import Dataset, Split
from cbam_cli.data.download import Remote, fetch
from cbam_cli.data.files import find_files
from cbam_cli.data.idx import read_idx
from cbam_cli.errors import InputError
from cbam_cli.events import Listener

FASHION_MNIST = Remote(
    "fashion-mnist",
    "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
    {
        "train-images-idx3-ubyte.gz": "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
        "train-labels-idx1-ubyte.gz": "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
        "t10k-images-idx3-ubyte.gz": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
        "t10k-labels-idx1-ubyte.gz": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
    },
)
FASHION_CLASSES = [
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
]
CIFAR10 = Remote("cifar10", "https://www.cs.toronto.edu/~kriz/", {"cifar-10-binary.tar.gz": source.CIFAR10})
CIFAR10_CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]


REMOTES = {each.name: each for each in (FASHION_MNIST, CIFAR10)}


def mnist(listener: Listener) -> Dataset:
    return _checked_idx(Path(__file__).parent / "mnist", source.MNIST)


def cluttered_mnist(listener: Listener) -> Dataset:
    plain = mnist(listener)
    return Dataset.joined(plain.classes, {name: cluttered(plain.split(name), name) for name in plain.given})


def fashion_mnist(listener: Listener) -> Dataset:
    return replace(
        _checked_idx(fetch(FASHION_MNIST, listener), source.FASHION_MNIST), classes=FASHION_CLASSES
    )


def cifar10(listener: Listener, remote: Remote = CIFAR10) -> Dataset:
    [(name, digest)] = remote.files.items()
    path = fetch(remote, listener) / name
    with path.open("rb") as file:
        _require_digest(path, hashlib.file_digest(file, "sha256").hexdigest(), digest)
    batches = {}
    with tarfile.open(path) as archive:
        for member in archive:
            if member.name.endswith(".bin") and (content := archive.extractfile(member)):
                # A record is a label, then the red, green and blue planes.
                batches[Path(member.name).stem] = np.frombuffer(content.read(), np.uint8).reshape(-1, 3073)

    def split(prefix: str) -> Split:
        records = np.concatenate([batches[name] for name in sorted(batches) if name.startswith(prefix)])
        images = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        return Split(np.ascontiguousarray(images), records[:, 0].astype(np.int64))

    return Dataset.joined(CIFAR10_CLASSES, {"train": split("data_batch"), "test": split("test_batch")})


def _checked_idx(folder: Path, expected: str) -> Dataset:
    """Checks the content and not the files, so that a copy that was compressed afresh is accepted."""
    files = find_files(folder, {})
    arrays = {role: read_idx(folder / name, files.read(name)) for role, [name] in files.by_role.items()}
    digest = hashlib.sha256()
    for array in arrays.values():
        digest.update(array.data)
    _require_digest(folder, digest.hexdigest(), expected)
    splits = {
        name: Split(arrays[name, "images"][..., None], arrays[name, "labels"].astype(np.int64))
        for name in ("train", "test")
    }
    return Dataset.joined([*"0123456789"], splits)


def _require_digest(path: Path, found: str, expected: str) -> None:
    if found != expected:
        raise InputError(f"{path}: does not hold the published data (wrong checksum). Delete or replace it")


LOADERS: dict[str, Callable[[Listener], Dataset]] = {
    "mnist": mnist,
    "cluttered-mnist": cluttered_mnist,
    "fashion-mnist": fashion_mnist,
    "cifar10": cifar10,
}
