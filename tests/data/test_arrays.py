import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cbam_cli.data.idx import read_idx
from cbam_cli.errors import InputError
from tests.data.samples import X, Y, assert_clean, load, npz, sizes
from tests.helpers import idx


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (X[..., None], Y[:, None]),
        (X[:, None], np.eye(3)[Y]),
        (X / 255, Y + 1),
        (X.astype("float32"), Y.astype(float)),
        (X.astype("uint16") * 257, np.array(["ant", "bee", "cat"])[Y]),
        (X.astype("int16"), Y.astype("int8") * 10),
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
        ({"x_train": X / 128 - 1}, "scales differ"),
        ({"x_train": X.reshape(12, -1)}, "rows of 48 values, which is no square"),
        ({"x_test": X[:6, :5]}, "data.size"),
        ({"y_test": Y[:6] + 1}, "label 3 is not among"),
        ({"y_train": Y / 2}, "whole numbers"),
        ({"y_train": np.ones((12, 3))}, "not one-hot"),
        ({"y_train": np.eye(3)[Y], "y_test": np.eye(2)[Y[:6] % 2]}, "widths differ"),
        ({"train_images": X}, "could both be"),
        ({"y": Y * 0}, "two or more"),
        ({"y_train": Y.astype(object)}, "pickled"),
        ({"x_val": X}, "y_val"),
        ({"x_train": X.astype("uint16") * 16}, "scales differ"),
    ],
)
def test_bad_arrays(tmp_path, arrays, message):
    with pytest.raises(InputError, match=message):
        load(npz(tmp_path, **arrays))


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("x y", {"all": 12}),
        ("images labels", {"all": 12}),
        ("arr_0 arr_1", {"all": 12}),
        ("X_train Y_train", {"all": 12}),
        ("trainX trainY x_val y_val", {"train": 12, "test": 12}),
    ],
)
def test_unsplit_and_flat_arrays(tmp_path, keys, expected):
    square = X[:, :, :6]
    np.savez(tmp_path / "d.npz", **dict(zip(keys.split(), [square.reshape(12, 36), Y] * 2, strict=False)))
    dataset = load(tmp_path / "d.npz")
    assert sizes(dataset) == expected
    np.testing.assert_array_equal(dataset.everything.images[:12, ..., 0], square)


@pytest.mark.parametrize(
    ("shape", "axis"), [((6, 8, 2), 3), ((6, 8, 4), 3), ((4, 6, 8), 1), ((13, 9, 9), 1), ((9, 9, 30), 3)]
)
def test_every_band_is_kept(tmp_path, shape, axis):
    x = np.random.default_rng(0).integers(256, size=(12, *shape), dtype=np.uint8)
    np.testing.assert_array_equal(load(npz(tmp_path, x)).split("train").images, np.moveaxis(x, axis, 3))
    assert load(tmp_path / "d.npz", (3, 4)).image_shape == (3, 4, x.shape[axis])


def test_a_cut_npz_and_more_than_memory_holds(tmp_path):
    path = npz(tmp_path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="cut short"):
        load(path)
    (tmp_path / "huge").write_bytes(idx(X)[:4] + b"\xff" * 12)
    with pytest.raises(InputError, match="GB is free"):
        read_idx(tmp_path / "huge", (tmp_path / "huge").read_bytes())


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
        assert read_idx(tmp_path / "file", (tmp_path / "file").read_bytes()).size
    except InputError as error:
        assert str(tmp_path / "file") in str(error)
