import shutil

import numpy as np
import pytest
from PIL import Image

from cbam_cli.data.images import read_image
from cbam_cli.data.source import Source
from cbam_cli.data.splits import prepared
from cbam_cli.errors import InputError
from tests.data.samples import Y, assert_clean, image_folders, load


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
    digests = [Source("", str(each)).digest() for each in (first, moved, edited)]
    assert digests[0] == digests[1] != digests[2]
