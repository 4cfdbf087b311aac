"""Pixels of any depth, alike as files and as arrays."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from cbam_cli.data.scales import quantised_alone
from cbam_cli.errors import InputError
from tests.data.samples import X, Y, image_folders, load, npz

BY_CLASS = np.argsort(Y, kind="stable")
FORMS = {
    "8-in-16": lambda x: x.astype("uint16"),
    "10-bit": lambda x: (x / 255 * 1023).round().astype("uint16"),
    "12-bit": lambda x: (x / 255 * 4095).round().astype("uint16"),
    "thermal": lambda x: (51_200 + x / 255 * 1000).round().astype("uint16"),
    "signed": lambda x: x.astype("int16") * 10 - 1024,
    "signed bytes": lambda x: (x.astype("int16") - 128).astype("int8"),
    "32-bit": lambda x: x.astype("uint32") * 2**24,
    "standardised": lambda x: ((x - 120.0) / 70).astype("float32"),
    "faint floats": lambda x: x / 1e6,
    "a little over 1": lambda x: x / 200,
}


def as_tiffs(root, form, **options):
    return image_folders(
        root, save=lambda image, path: tifffile.imwrite(f"{path}.tif", form(np.asarray(image)), **options)
    )


@pytest.mark.parametrize("name", FORMS)
def test_any_depth_gives_the_clean_pixels_in_both_forms_and_to_predict(tmp_path, name):
    assert (X.min(), X.max()) == (0, 255)
    files, arrays = load(as_tiffs(tmp_path, FORMS[name])), load(npz(tmp_path, FORMS[name](X)))
    np.testing.assert_array_equal(files.split("test").images[..., 0], X[BY_CLASS])
    np.testing.assert_array_equal(arrays.split("train").images[..., 0], X)
    assert files.pixel_range == arrays.pixel_range
    np.testing.assert_array_equal(quantised_alone("it", FORMS[name](X[0] // 4), files.pixel_range), X[0] // 4)


@pytest.mark.parametrize("bands", [3, 4, 13])
@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_deep_files_keep_every_band(tmp_path, bands, planar):
    def form(x):
        return np.stack(
            [np.roll(FORMS["12-bit"](x), band) for band in range(bands)], 0 if planar == "separate" else 2
        )

    images = load(
        as_tiffs(tmp_path, form, photometric="minisblack", planarconfig=planar, compression="lzw")
    ).everything.images
    np.testing.assert_array_equal(images[0], np.dstack([np.roll(X[0], band) for band in range(bands)]))


def test_a_colour_png_of_twelve_bits_keeps_its_detail(tmp_path):
    def save(image, path):
        x = FORMS["12-bit"](np.asarray(image))
        imagecodecs.imwrite(f"{path}.png", np.dstack([x, x[::-1], x]))

    np.testing.assert_array_equal(load(image_folders(tmp_path, save=save)).everything.images[0, ..., 0], X[0])


@pytest.mark.parametrize("far", [-32768, 32767])
def test_one_far_value_does_not_crush_the_others(tmp_path, far):
    x = X.astype("int16") * 4
    x[0, 0, 0] = far
    assert len(np.unique(load(npz(tmp_path, x)).everything.images)) > 150


@pytest.mark.parametrize(
    ("train", "test"),
    [
        (X / 255, X / 255 / 255),
        (FORMS["standardised"](X), X / 255),
        (X / 255, X / 127 - 1),
        (FORMS["10-bit"](X), X),
        (X, X * 0),
        (FORMS["10-bit"](X), FORMS["12-bit"](X)),
        (FORMS["thermal"](X), FORMS["12-bit"](X)),
    ],
)
def test_splits_on_different_scales_are_refused(tmp_path, train, test):
    with pytest.raises(InputError, match="the splits' scales differ"):
        load(npz(tmp_path, train, x_test=test[:6]))


def test_a_few_deep_files_among_ordinary_ones(tmp_path):
    image_folders(tmp_path)
    Image.fromarray(X[0].astype("uint16") * 257).save(tmp_path / "train/0/00.png")
    np.testing.assert_array_equal(load(tmp_path).split("train").images[..., 0], X[BY_CLASS])
    Image.fromarray(FORMS["12-bit"](X[0])).save(tmp_path / "train/0/00.png")
    with pytest.raises(InputError, match=r"some images have 8 bits, but others, such as train/0/00\.png"):
        load(tmp_path)


def test_masks_of_0_and_1_can_be_seen_in_both_forms_and_by_predict(tmp_path):
    def form(x):
        return (x > 127).astype("uint8")

    files, arrays = load(as_tiffs(tmp_path, form)), load(npz(tmp_path, form(X)))
    np.testing.assert_array_equal(files.split("train").images[..., 0], 255 * form(X[BY_CLASS]))
    np.testing.assert_array_equal(arrays.split("train").images[..., 0], 255 * form(X))
    np.testing.assert_array_equal(quantised_alone("it", form(X[0]), files.pixel_range), 255 * form(X[0]))
