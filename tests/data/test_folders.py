import io
import shutil
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps

from cbam_cli.config.schema import Data
from cbam_cli.data.images import decode, fitted
from cbam_cli.data.source import Source
from cbam_cli.data.splits import partitioned
from cbam_cli.errors import InputError
from tests.data.samples import X, Y, assert_clean, image_folders, load


def turned(image, path, suffix="png"):
    exif = Image.Exif()
    exif[0x0112] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(f"{path}.{suffix}", exif=exif)


def turned_with_a_mistyped_tag(image, path):
    tags = struct.pack("<IH HHII HHI4s I", 8, 2, 274, 3, 1, 6, 282, 2, 3, b"72", 0)  # a resolution as text
    image.transpose(Image.Transpose.ROTATE_90).save(f"{path}.png", exif=b"Exif\0\0II*\0" + tags)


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
        lambda image, path: turned(image, path, "tif"),
        turned_with_a_mistyped_tag,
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
    assert load(tmp_path).everything.images[:2, 0, 0].tolist() == [[255, 0, 0], [255, 255, 255]]


def test_a_jpeg_is_turned_upright_and_resized(tmp_path):
    exif, pixels = Image.Exif(), np.zeros((40, 80), np.uint8)
    exif[0x0112], pixels[:, :40] = 6, 255
    Image.fromarray(pixels).save(tmp_path / "a.jpg", exif=exif)
    found = fitted(decode("a", (tmp_path / "a.jpg").read_bytes()).values, (8, 4), 1)
    assert found[:3].min() > 240 > 15 > found[5:].max()


def test_one_level_of_folders_gets_a_fixed_stratified_split(tmp_path):
    dataset = load(image_folders(tmp_path, ["all"]) / "all")
    rows = partitioned(dataset, Data()).rows
    assert [dataset.class_counts(each) for each in rows.values()] == [[3] * 3, [1] * 3]
    assert [dataset.name_of(row) for row in rows["test"]] == ["0/03.png", "1/01.png", "2/11.png"]


def test_a_val_folder_is_the_validation_set(tmp_path):
    dataset = load(image_folders(tmp_path, ["Train", "val", "test"]))
    assert len(dataset.split("validation")) == 12
    with pytest.raises(InputError, match="validation set of their own"):
        partitioned(dataset, Data(validation=0.5, duplicates="keep"))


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
    digests = [Source("", str(each)).digest() for each in (first, moved, edited)]
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_every_orientation_is_turned_as_a_viewer_would(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(X[0]).save(tmp_path / "a.png", exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / "a.png")))
    for values in (X[0], X[0].astype("uint16")):
        Image.fromarray(values).save(path := tmp_path / f"b.{suffix}", exif=exif)
        np.testing.assert_array_equal(decode("b", path.read_bytes()).values[..., 0], expected)


def test_further_pages_are_pointed_out(tmp_path):
    pages = [Image.fromarray(each) for each in X[:2]]
    pages[0].save(image_folders(tmp_path) / "train/0/stack.tif", save_all=True, append_images=pages[1:])
    assert load(tmp_path).findings.remarks == [
        "of the several pages in train/0/stack.tif, only the first is read"
    ]


def test_white_on_clear_stays_visible():
    content = io.BytesIO()
    Image.fromarray(np.dstack([np.full_like(X[0], 255)] * 3 + [X[0] // 2 * (X[0] > 99)])).save(content, "PNG")
    np.testing.assert_array_equal(decode("a", content.getvalue()).values[..., 0], X[0] // 2 * (X[0] > 99))


def test_broken_files_are_all_named_up_to_a_screenful(tmp_path):
    image_folders(tmp_path)
    for number in range(25):
        (tmp_path / f"train/0/bad{number:02}.jpg").write_text("text")
    with pytest.raises(InputError, match=r"(?s)25 files cannot be read.*bad00.*bad19.*and 5 more"):
        load(tmp_path)
