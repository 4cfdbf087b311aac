"""Splits are fixed, keep the classes' proportions, and let no copy cross."""

import shutil

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from cbam_cli.config.schema import Data
from cbam_cli.data.dataset import Dataset, Split
from cbam_cli.data.library import Library
from cbam_cli.data.splits import partitioned
from cbam_cli.errors import InputError
from cbam_cli.events import ignore
from tests.data.samples import X, npz, tree


def test_subsets_keep_the_classes_proportions_and_do_not_overlap(mnist):
    rows = partitioned(mnist.dataset, Data(validation=0.1, train_size=500)).rows
    assert (len(rows["train"]), len(rows["validation"])) == (500, 6000)
    assert np.abs(mnist.dataset.class_counts(rows["train"]) - np.bincount(mnist.train.labels) / 120).max() < 1
    assert not set(rows["train"]) & set(rows["validation"])
    assert rows["train"][:3].tolist() == [35, 72, 244]  # stored runs were trained on these
    with pytest.raises(InputError, match="there are 54,000"):
        partitioned(mnist.dataset, Data(validation=0.1, train_size=54_001))


def labelled(labels, given, copies=None):
    everything = Split(np.zeros((len(labels), 3, 3, 1), np.uint8), np.array(labels))
    return Dataset([*map(str, range(max(labels) + 1))], everything, given, copies=copies)


@pytest.mark.parametrize("data", [Data(train_size=10), Data(validation=0.9)])
def test_a_rare_class_keeps_a_training_image(data):
    dataset = labelled([0] * 97 + [1, 2, 2] + [0], {"train": np.arange(100), "test": np.array([100])})
    partition = partitioned(dataset, data)
    assert min(dataset.class_counts(partition.rows["train"])) == 1
    assert partition.spared_rare_class


@given(seed=st.integers(0, 999), given=st.sampled_from(["all", "train test", "train validation test"]))
def test_no_copy_crosses_any_split(seed, given):
    random = np.random.default_rng(seed)
    splits = dict(zip(given.split(), np.array_split(np.arange(120), len(given.split())), strict=True))
    pictures = random.integers(100, size=120)
    copies = np.array([np.flatnonzero(pictures == each)[0] for each in pictures])
    dataset = labelled(random.integers(3, size=120), splits, copies)
    try:
        partition = partitioned(dataset, Data(validation=0 if "validation" in splits else 0.2))
    except InputError:
        assume(False)
    sets = [set(copies[rows]) for rows in partition.rows.values()]
    assert sum(map(len, sets)) == len(set.union(*sets)) == len(set(copies))
    assert sum(map(len, partition.rows.values())) + partition.dropped == 120
    if "test" in splits:
        assert partition.rows["test"].tolist() == splits["test"].tolist()
    else:
        assert (partition.dropped, 15 <= len(partition.rows["test"]) <= 33) == (0, True)
    assert partitioned(dataset, Data(duplicates="keep")).dropped == 0


def test_only_data_whose_copies_cross_get_the_revision(tmp_path):
    def identity(**settings):
        return Library(ignore).identity(Data(path=str(tmp_path), **settings))

    tree(tmp_path, "train/a", "train/b", "test/a", "test/b")
    shutil.copy(tmp_path / "train/a/0_0.png", tmp_path / "train/a/again.png")
    assert (identity().revisions, identity().splits) == ([], {})
    shutil.copy(tmp_path / "train/a/0_0.png", tmp_path / "test/a/leak.png")
    assert (identity().revisions, list(identity().splits)) == (["copies"], ["train"])
    assert identity(duplicates="keep").revisions == []


def test_a_class_that_is_all_copies_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"every train image is a copy.*duplicates: keep"):
        Library(ignore).identity(Data(path=str(npz(tmp_path, np.concatenate([X[:6]] * 2)))))


def test_the_digest_is_of_the_bytes_that_are_trained_on(tmp_path, monkeypatch):
    monkeypatch.setenv("CBAM_CACHE_GB", "0")  # or it would still have the earlier images
    data = Data(path=str(npz(tmp_path)), duplicates="keep")
    first = Library(ignore)
    digest = first.identity(data).digest  # by reading the data, which it keeps
    second = Library(ignore)
    assert second.identity(data).digest == digest  # from the cache
    npz(tmp_path, 255 - X)
    np.testing.assert_array_equal(first.dataset(data, digest).everything.images[0, ..., 0], X[0])
    with pytest.raises(InputError, match="changed while it was being read"):
        second.dataset(data, digest)
