"""Folds and groups."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbam_cli.config.schema import Data
from cbam_cli.data.dataset import Dataset, Split
from cbam_cli.data.groups import groups_of
from cbam_cli.data.library import Library
from cbam_cli.data.splits import partitions_of
from cbam_cli.errors import InputError
from cbam_cli.events import ignore
from tests.data.samples import X, Y, load, tree

LABELS = np.repeat([0, 1, 2], [100, 60, 20])
PLAIN = Dataset([*"abc"], Split(np.zeros((180, 3, 3, 1), np.uint8), LABELS), {"all": np.arange(180)})


def test_folds_are_stratified_and_the_seed_decides_them():
    first, again, other = (
        [each.rows["test"].tolist() for each in partitions_of(PLAIN, Data(folds=5), seed)]
        for seed in (0, 0, 1)
    )
    assert first == again != other
    assert [PLAIN.class_counts(np.array(rows)) for rows in first] == [[20, 12, 4]] * 5


@given(seed=st.integers(0, 999), folds=st.sampled_from([None, 2, 5]))
def test_no_group_and_no_copy_lies_on_both_sides_of_any_split(seed, folds):
    random = np.random.default_rng(seed)
    groups, copies = np.sort(random.integers(60, size=180)), np.arange(180)
    copies[random.choice(np.arange(90, 180), 5)] = random.choice(90, 5)
    dataset = replace(PLAIN, groups=[*map(str, groups)], copies=copies)
    partitions = partitions_of(dataset, Data(folds=folds, validation=0.2), seed)
    for partition in partitions:
        assert sorted(np.concatenate(list(partition.rows.values()))) == list(range(180))
        for ties in (groups, copies):
            assert sum(len(set(ties[rows])) for rows in partition.rows.values()) == len(set(ties))
    assert not folds or sorted(np.concatenate([each.rows["test"] for each in partitions])) == list(range(180))


@pytest.mark.parametrize(
    ("pattern", "group"), [(r"p\d+", "p07"), (r"(s\d)/p(\d+)", "s1/07"), (r"^[^/]+", "a")]
)
def test_a_pattern_picks_the_group_out_of_the_path(pattern, group):
    assert groups_of(replace(PLAIN, names=["a/s1/p07_x.png"]), Data(group=pattern)) == [group]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"group": r"_(\d)"}, r"the group '0' lies in both the train and the test split.*data\.folds"),
        ({"group": "patient"}, "finds no group in train/a/0_0.png"),
        ({"group": "/(.)/", "folds": 2}, "each class in two or more groups"),
        ({"folds": 20}, "only 16 images"),
    ],
)
def test_refusals(tmp_path, settings, message):
    tree(tmp_path, "train/a", "train/b", "test/a", "test/b")
    with pytest.raises(InputError, match=message):
        Library(ignore).identity(Data(path=str(tmp_path), **settings))


def test_other_groups_are_another_id_though_the_pictures_are_the_same(tmp_path):
    tree(tmp_path, "a", "b")
    identities = []
    for size in (1, 2):
        rows = "".join(f"{'ab'[n // 4]}/{n // 4}_{n % 4}.png,{n // 4},p{n // size}\n" for n in range(8))
        (tmp_path / "list.csv").write_text(f"file,label,patient\n{rows}")
        identities.append(Library(ignore).identity(Data(path=str(tmp_path / "list.csv"), folds=2)))
    assert identities[0].digest == identities[1].digest
    assert identities[0].splits != identities[1].splits


def test_groups_that_each_hold_every_class_still_give_splits_of_the_right_size():
    dataset = replace(PLAIN, groups=[str(row % 20) for row in range(180)])
    [partition] = partitions_of(dataset, Data(validation=0.25), 0)
    assert {name: len(rows) for name, rows in partition.rows.items()} == {
        "train": 108,
        "validation": 36,
        "test": 36,
    }


def test_an_npz_has_groups_and_says_what_it_leaves_out(tmp_path):
    np.savez(tmp_path / "d.npz", x=X, y=Y, groups=np.arange(12) // 2, ages=Y)
    dataset = load(tmp_path / "d.npz")
    assert dataset.groups == [str(row // 2) for row in range(12)]
    assert dataset.findings.remarks == ["these arrays are not used: ages"]
