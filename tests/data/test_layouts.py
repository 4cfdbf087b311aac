"""Folders as archives really unpack."""

import pytest

from cbam_cli.errors import InputError
from tests.data.samples import digest, load, sizes, tree


def two_splits(root, train, test, form="{split}/{name}"):
    return tree(
        root, *(form.format(split=split, name=name) for split in (train, test) for name in ("cat", "dog"))
    )


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set", "test_set"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("train_images", "test_images"),
        ("TrainSet", "TestSet"),
        ("trainset", "testset"),
        ("Train Data", "Test-Data"),
        ("train2017", "val2017"),
        ("train", "valid"),
        ("train", "evaluation"),
        ("archive/data/train", "archive/data/test"),
        ("train/images", "test/images"),
    ],
)
def test_split_names_and_wrappers_read_as_the_clean_folder(tmp_path, train, test):
    found, clean = two_splits(tmp_path / "a", train, test), two_splits(tmp_path / "b", "train", "test")
    assert digest(found) == digest(clean) == load(found).digest
    assert load(found).classes == ["cat", "dog"]
    remarks = [f"there is no labelled test set, so {test}/ is the test set"] if "val" in test else []
    assert load(found).findings.remarks == remarks


def test_splits_inside_the_classes(tmp_path):
    found = two_splits(tmp_path / "a", "train", "test", "{name}/{split}")
    assert digest(found) == digest(two_splits(tmp_path / "b", "train", "test"))


@pytest.mark.parametrize(
    ("folders", "classes", "expected", "remark"),
    [
        ("cat dog test", "cat dog", {"all": 8}, "left out test/ (4 images), as its images have no labels"),
        ("cat dog test_images", "cat dog", {"all": 8}, "left out test_images/"),
        ("train/cat train/dog test", "cat dog", {"all": 8}, "left out test/"),
        ("train/cat train/dog test/unknown", "cat dog", {"all": 8}, "left out test/unknown/"),
        ("train/a train/b val/a seg_pred/seg_pred", "a b", {"train": 8, "test": 4}, "left out seg_pred/"),
        ("cat dog test/cat", "cat dog", {"train": 8, "test": 4}, None),
        ("train/cat train/dog", "cat dog", {"all": 8}, None),
        ("bus train test_tube", "bus test_tube train", {"all": 12}, None),
        ("valid invalid", "invalid valid", {"all": 8}, None),
        ("cat/images dog/images", "cat dog", {"all": 8}, None),
        ("ill/p1 ill/p2 well/p3 well/p4", "ill well", {"all": 16}, None),
        (". cat dog", "cat dog", {"all": 8}, "in no class's folder: 4 images"),
    ],
)
def test_what_is_a_class_and_what_is_left_out(tmp_path, folders, classes, expected, remark):
    dataset = load(tree(tmp_path, *folders.split()))
    assert (dataset.classes, sizes(dataset)) == (classes.split(), expected)
    assert (
        any(remark in each for each in dataset.findings.remarks) if remark else not dataset.findings.remarks
    )


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        ("A/cat A/dog B/cat B/dog", "same subfolders"),
        ("train/x/cat train/x/dog train/y/cat train/y/dog", "same subfolders"),
        ("ill/images ill/masks well/images well/masks", "same subfolders"),
        ("train/cat train/dog holdout/cat", "may be a test set or a class"),
        ("train/a train/b training/a test/a", "could both be the train set"),
        ("train test", "have no labels"),
        ("train valid test", "have no labels"),
        ("cat dog holdout/cat holdout/dog", "named like the classes beside it"),
        ("train train/a train/b test/a", "in no class's folder"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(tmp_path, folders, message):
    with pytest.raises(InputError, match=message):
        load(tree(tmp_path, *folders.split()))
