import hashlib
import http.server
import io
import shutil
import tarfile
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from cbam_cli import machine
from cbam_cli.data import named
from cbam_cli.data.cluttered import cluttered
from cbam_cli.data.dataset import Split
from cbam_cli.data.download import Remote, fetch
from cbam_cli.data.idx import read_idx
from cbam_cli.data.images import read_image
from cbam_cli.data.source import Source
from cbam_cli.data.splits import prepared
from cbam_cli.errors import InputError
from tests.helpers import idx

X = np.random.default_rng(0).integers(256, size=(12, 6, 8), dtype=np.uint8)
Y = np.arange(12) % 3


def load(path, size=None):
    return Source("", str(path), size).load()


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
    np.testing.assert_array_equal(dataset.train.images, X[order, ..., None], strict=True)
    np.testing.assert_array_equal(dataset.train.labels, Y[order])


def test_mnist(mnist):
    assert (mnist.train.images.shape, len(mnist.test)) == ((60_000, 28, 28, 1), 10_000)
    assert mnist.test.labels[:5].tolist() == [7, 2, 1, 0, 4]


def test_subsets_keep_the_classes_proportions_and_do_not_overlap(mnist):
    numbered = Split(np.arange(60_000), mnist.train.labels)
    subset = prepared(type(mnist)(mnist.classes, numbered, mnist.test), 0.1, 500)
    assert (len(subset.train), len(subset.validation)) == (500, 6000)
    assert np.abs(np.bincount(subset.train.labels) - np.bincount(numbered.labels) / 120).max() < 1
    assert not set(subset.train.images) & set(subset.validation.images)
    assert subset.train.images[:3].tolist() == [35, 72, 244]  # stored runs were trained on these
    with pytest.raises(InputError, match="there are 54,000"):
        prepared(mnist, 0.1, 54_001)


def test_cluttered_digits_are_fixed_and_hold_their_digit(mnist):
    found = cluttered(mnist.test, "test")
    assert hashlib.sha256(found.images.data).hexdigest()[:16] == "a66c64d48e6290a2"  # else raise RECIPE
    windows = np.lib.stride_tricks.sliding_window_view(found.images[0, ..., 0], (28, 28))
    assert (windows >= mnist.test.images[0, ..., 0]).all(axis=(2, 3)).any()
    assert found.images.sum() > 1.5 * mnist.test.images.sum()


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (X[..., None], Y[:, None]),
        (X[:, None], np.eye(3)[Y]),
        (X / 255, Y + 1),
        (X.astype("float32"), Y.astype(float)),
        (X.astype("uint16") * 257, np.array(["ant", "bee", "cat"])[Y]),
        (np.stack([X, np.full_like(X, 255)], axis=-1), Y.astype("int8") * 10),
        (np.asfortranarray(X.astype(">i4")), Y),
    ],
)
def test_array_forms_read_alike(tmp_path, x, y):
    assert_clean(load(npz(tmp_path, x, y)))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"y_train": Y[:11]}, "12 train images but 11 labels"),
        ({"x_train": np.where(X > 9, X, np.nan)}, "NaN"),
        ({"y_test": np.full(6, np.nan)}, "NaN"),
        ({"x_train": X / 128 - 1}, "run from -1 to"),
        ({"x_train": X.reshape(12, -1)}, r"shaped \(12, 48\)"),
        ({"x_test": X[:6, :5]}, "data.size"),
        ({"y_test": Y[:6] + 1}, "label 3 is not among"),
        ({"y_train": Y / 2}, "whole numbers"),
        ({"y_train": np.ones((12, 3))}, "not one-hot"),
        ({"y": Y * 0}, "two or more"),
        ({"y_train": Y.astype(object)}, "pickled"),
        ({"x_val": X}, "y_val"),
        ({"x_train": X / 250}, "Scale them"),
        ({"x_train": X.astype("uint16") * 16}, "neither 8 bits nor 16"),
    ],
)
def test_bad_arrays(tmp_path, arrays, message):
    with pytest.raises(InputError, match=message):
        load(npz(tmp_path, **arrays))


def test_a_dark_split_keeps_the_others_bit_depth(tmp_path):
    dataset = load(npz(tmp_path, X.astype("uint16") * 257, x_test=np.full((6, 6, 8), 200, "uint16")))
    assert dataset.test.images.max() == 1


def test_a_cut_npz_and_more_than_memory_holds(tmp_path):
    path = npz(tmp_path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="cut short"):
        load(path)
    (tmp_path / "huge").write_bytes(idx(X)[:4] + b"\xff" * 12)
    with pytest.raises(InputError, match="GB is free"):
        read_idx(tmp_path / "huge")


@pytest.mark.parametrize("name", ["{}-{}-idx{}-ubyte.gz", "{}-{}.idx{}-ubyte", "emnist-{}-{}-idx{}-ubyte"])
def test_idx_folders(tmp_path, name):
    for split in ("train", "t10k"):
        (tmp_path / name.format(split, "images", 3)).write_bytes(idx(X, name.endswith("gz")))
        (tmp_path / name.format(split, "labels", 1)).write_bytes(idx(Y))
    assert_clean(load(tmp_path))
    file = tmp_path / name.format("t10k", "images", 3)
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(InputError, match=f"{file.name}: is cut short"):
        load(tmp_path)


@given(zipped=st.booleans(), at=st.integers(0, 40), junk=st.binary(max_size=20), keep_rest=st.booleans())
def test_any_bytes_as_an_idx_file_give_an_array_or_our_own_error(tmp_path, zipped, at, junk, keep_rest):
    good = idx(X, zipped)
    (tmp_path / "file").write_bytes(good[:at] + junk + good[at + len(junk) :] * keep_rest)
    try:
        assert read_idx(tmp_path / "file").size
    except InputError as error:
        assert str(tmp_path / "file") in str(error)


def turned(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(f"{path}.png", exif=exif)


@pytest.mark.parametrize(
    "save",
    [
        lambda image, path: image.save(f"{path}.PNG"),
        lambda image, path: image.convert("RGBA").save(f"{path}.png"),
        lambda image, path: image.convert("LA").save(f"{path}.png"),
        lambda image, path: image.convert("P").save(f"{path}.png"),
        lambda image, path: image.convert("RGB").save(f"{path}.bmp"),
        lambda image, path: Image.fromarray(np.asarray(image).astype("uint16") * 257).save(f"{path}.png"),
        turned,
    ],
)
def test_image_forms_read_alike(tmp_path, save):
    image_folders(tmp_path, save=save)
    for stray in (".DS_Store", "train/0/Thumbs.db", "train/0/._00.png", "train/notes.txt"):
        (tmp_path / stray).write_bytes(b"stray")
    assert_clean(load(tmp_path), np.argsort(Y, kind="stable"))


def test_colour_stays_colour_and_transparency_is_white(tmp_path):
    image_folders(tmp_path)
    Image.new("RGBA", (8, 6), (255, 0, 0, 255)).save(tmp_path / "train/0/00.png")
    Image.new("RGBA", (8, 6), (0, 0, 0, 0)).save(tmp_path / "train/0/03.png")
    assert load(tmp_path).train.images[:2, 0, 0].tolist() == [[255, 0, 0], [255, 255, 255]]


def test_a_jpeg_is_turned_upright_and_resized(tmp_path):
    exif, pixels = Image.Exif(), np.zeros((40, 80), np.uint8)
    exif[0x0112], pixels[:, :40] = 6, 255
    Image.fromarray(pixels).save(tmp_path / "a.jpg", exif=exif)
    found = read_image(tmp_path / "a.jpg", (8, 4), 1)
    assert found[:3].min() > 240 > 15 > found[5:].max()


def test_one_level_of_folders_gets_a_fixed_stratified_split(tmp_path):
    dataset = load(image_folders(tmp_path, ["all"]) / "all")
    assert (np.bincount(dataset.train.labels).tolist(), np.bincount(dataset.test.labels).tolist()) == (
        [3] * 3,
        [1] * 3,
    )
    assert dataset.made_split["test"] == ["0/03.png", "1/01.png", "2/11.png"]
    assert not set(dataset.made_split["test"]) & set(dataset.made_split["train"])


def test_a_val_folder_is_the_validation_set(tmp_path):
    dataset = load(image_folders(tmp_path, ["Train", "val", "test"]))
    assert len(dataset.validation) == 12
    with pytest.raises(InputError, match="validation set of their own"):
        prepared(dataset, 0.5, "all")


def test_bad_image_folders(tmp_path):
    file = image_folders(tmp_path) / "test/1/01.png"
    Image.new("L", (5, 5)).save(file)
    with pytest.raises(InputError, match=r"01\.png is 5×5.*data\.size"):
        load(tmp_path)
    assert load(tmp_path, (4, 7)).image_shape == (4, 7, 1)
    for content in (b"text", (tmp_path / "test/0/00.png").read_bytes()[:60]):
        file.write_bytes(content)
        with pytest.raises(InputError, match=r"01\.png: (is not an image|cannot be read)"):
            load(tmp_path, (4, 7))
    (tmp_path / "test/1").rename(tmp_path / "test/dog")
    with pytest.raises(InputError, match="class dog has no training images"):
        load(tmp_path)


def test_the_digest_follows_content_and_not_place(tmp_path):
    first = image_folders(tmp_path / "a")
    moved, edited = (shutil.copytree(first, tmp_path / name) for name in "bc")
    (moved / "train/.DS_Store").touch()
    (edited / "train/0/00.png").rename(edited / "train/1/00.png")
    digests = [Source("", str(each)).digest for each in (first, moved, edited)]
    assert digests[0] == digests[1] != digests[2]


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a CIFAR-shaped archive on loopback. Set `cut` to end each answer early."""
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for label, name in enumerate(["data_batch_2", "data_batch_1", "test_batch"]):
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}.bin")
            member.size = 3073
            archive.addfile(member, io.BytesIO(bytes([label, *[10] * 1024, *[20] * 1024, *[30] * 1024])))
    body = content.getvalue()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:50] if server.cut else body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        files = {"cifar.tar.gz": hashlib.sha256(body).hexdigest()}
        server.remote = Remote("cifar10", f"http://127.0.0.1:{server.server_port}/", files)
        server.requests, server.cut = 0, False
        monkeypatch.setenv("CBAM_DATA", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_processes_share_one_download_and_cifar_reads_as_colour(server):
    with ProcessPoolExecutor(3, get_context("spawn")) as pool:
        assert len(set(pool.map(fetch, [server.remote] * 3))) == 1
    dataset = named.cifar10(server.remote)
    assert server.requests == 1
    assert (dataset.train.labels.tolist(), dataset.test.labels.tolist()) == ([1, 0], [2])
    assert dataset.train.images[0, 31, 0].tolist() == [10, 20, 30]


def test_a_cut_download_says_where_to_put_the_files(server, tmp_path):
    server.cut = True
    with pytest.raises(InputError, match=f"put them in {tmp_path / 'cifar10'}"):
        fetch(server.remote)
    assert not list((tmp_path / "cifar10").iterdir())


def test_a_prefilled_cache_is_checked_by_content(tmp_path, monkeypatch):
    monkeypatch.setenv("CBAM_DATA", str(tmp_path))
    (tmp_path / "fashion-mnist").mkdir()
    for name in named.FASHION_MNIST.files:
        (tmp_path / "fashion-mnist" / name).write_bytes(idx(X if "images" in name else Y, zipped=True))
    with pytest.raises(InputError, match="wrong checksum"):
        Source("fashion-mnist").load()


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job/step",
            {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000", "job/memory.max": "4096"},
        ),
        (
            "3:cpu,cpuacct:/job\n2:memory:/job",
            {
                "cpu/job/cpu.cfs_quota_us": "90000",
                "cpu/job/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": "4096",
            },
        ),
    ],
)
def test_control_group_limits_count(cbam, monkeypatch, membership, files):
    for name, content in files.items():
        cbam.write(name, content)
    monkeypatch.setattr(machine, "CGROUPS", cbam.folder)
    monkeypatch.setattr(machine, "MEMBERSHIP", cbam.write("cgroup", membership))
    assert (machine.usable_cores(), machine.usable_memory()) == (1, 4096)
