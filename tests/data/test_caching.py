"""Decoded images and digests are remembered, and never mistaken for those of other files."""

import os
import time

import numpy as np
import pytest
from PIL import Image

from cbam_cli.data import stamps
from cbam_cli.data.files import DataFiles
from cbam_cli.data.loading import load
from cbam_cli.data.source import Source
from cbam_cli.errors import InputError
from cbam_cli.system import cache, machine


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for module in (cache, stamps):
        monkeypatch.setattr(module, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(stamps, "SETTLED_SECONDS", 0.02)
    for index, pixels in enumerate(np.random.default_rng(0).integers(256, size=(6, 8, 8, 3), dtype="uint8")):
        (path := tmp_path / "scans" / "ab"[index % 2] / f"{index}.bmp").parent.mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(pixels).save(path)
    time.sleep(0.05)
    return tmp_path / "scans"


@pytest.fixture
def reads(monkeypatch):
    names, read = [], DataFiles.read
    monkeypatch.setattr(DataFiles, "read", lambda files, name: names.append(name) or read(files, name))
    return names


def described(dataset):
    arrays = [dataset.everything.images, dataset.everything.labels, dataset.copies, *dataset.given.values()]
    return (
        [each.tolist() for each in arrays],
        dataset.classes,
        dataset.names,
        dataset.digest,
        dataset.findings,
    )


def test_an_unchanged_folder_is_not_read_again(folder, reads):
    first = load(Source("", str(folder)))
    reads.clear()
    again = load(Source("", str(folder)))
    assert reads == []
    assert isinstance(again.everything.images, np.memmap)
    assert described(again) == described(first)
    assert load(Source("", str(folder), size=(4, 4))).image_shape == (4, 4, 3)


def test_a_file_that_changes_but_keeps_its_size_and_date_is_noticed(folder):
    first, path = load(Source("", str(folder))), folder / "a/0.bmp"
    status = path.stat()
    Image.new("RGB", (8, 8), "red").save(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert path.stat().st_size == status.st_size
    again = load(Source("", str(folder)))
    assert again.digest != first.digest
    assert again.everything.images[0, 0, 0].tolist() == [255, 0, 0]


def test_a_renamed_file_keeps_the_digest_and_gets_its_new_name(folder):
    first = load(Source("", str(folder)))
    (folder / "a/0.bmp").rename(folder / "a/00.bmp")
    again = load(Source("", str(folder)))
    assert (again.digest, again.names[0]) == (first.digest, "a/00.bmp")


def test_files_that_changed_a_moment_ago_are_not_trusted(folder, reads, monkeypatch):
    monkeypatch.setattr(stamps, "SETTLED_SECONDS", 1000)
    digests = {Source("", str(folder)).digest() for _ in range(2)}
    assert (len(digests), len(reads)) == (1, 12)


@pytest.mark.parametrize("pattern", ["arrays/*.npy", "arrays/*.json", "digests/*"])
@pytest.mark.parametrize("length", [0, -3])
def test_a_cut_entry_is_made_again(folder, pattern, length):
    expected = described(load(Source("", str(folder))))
    [path] = (folder.parent / "cache").glob(pattern)
    path.write_bytes(path.read_bytes()[:length])
    assert described(load(Source("", str(folder)))) == expected


def test_images_need_the_cache_or_memory_but_not_both(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("CBAM_CACHE_GB", "0")
        expected = described(load(Source("", str(folder))))
        monkeypatch.setattr(machine, "usable_memory", lambda: 1000)
        with pytest.raises(InputError, match=r"Lower data\.size.*CBAM_CACHE_GB"):
            load(Source("", str(folder)))
    assert described(load(Source("", str(folder)))) == expected


def test_the_cache_is_bounded_and_drops_what_was_longest_unused(folder, monkeypatch):
    monkeypatch.setenv("CBAM_CACHE_GB", "0.0000035")
    for age, name in enumerate("abc"):
        cache.published(cache.draft((1000,), "uint8"), cache.path_for(name))
        os.utime(cache.path_for(name), (age, age))
    assert cache.mapped(cache.path_for("a")) is not None
    cache.published(cache.draft((1000,), "uint8"), cache.path_for("d"))
    cache.draft((10,), "uint8")  # given up, so it leaves no file
    assert set(cache.path_for().parent.iterdir()) == set(map(cache.path_for, "acd"))
    assert cache.draft((4000,), "uint8") is None
