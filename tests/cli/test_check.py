"""`cbam check`, and training on data with copies."""

import json

import numpy as np
import pytest
from PIL import Image

import cbam_cli


@pytest.fixture
def leaky(cbam):
    """Noise with arbitrary labels, so anything above chance is a leak."""
    for number in range(120):
        noise = Image.fromarray(np.random.default_rng(number).integers(256, size=(8, 8), dtype=np.uint8))
        noise, label = noise.resize((48, 48), Image.Resampling.NEAREST), "ab"[number % 2]
        noise.save(cbam.write(f"d/train/{label}/{number}.png", ""))
        if number < 60:
            noise.save(cbam.write(f"d/test/{'a' if number == 1 else label}/scan{number}.jpg", ""), quality=90)
    return "--set=data.path=d"


def test_the_audit_in_words_as_json_and_as_a_picture(cbam, leaky, monkeypatch):
    Image.new("L", (5, 7)).save(cbam.folder / "d/train/a/small.png")
    found = cbam.json("check", leaky)
    assert (found["classes"], found["counts"]) == (["a", "b"], {"train": [61, 60], "test": [31, 29]})
    assert (found["copies"], found["dropped"], found["conflicts"]) == ({"test": 60, "validation": 0}, 60, 1)
    assert [each["image"] for each in found["pairs"][0]] == ["train/b/1.png", "test/a/scan1.jpg"]
    assert (found["sizes"], found["guess"]) == ({"48×48": 180, "7×5": 1}, {"class": "a", "accuracy": 31 / 60})
    assert np.asarray(Image.open(cbam.folder / found["picture"])).std() > 0
    monkeypatch.chdir(cbam.folder)
    assert cbam_cli.check({"data.path": "d"}).as_json() == found

    for name in ("x", "y"):
        cbam.write(f"d/test/a/{name}.png", "not an image")
    text = cbam("check", leaky, status=2).stdout
    for expected in (
        "60 of the 60 test images have a copy",
        "needs data.size",
        "x.png: is not",
        "y.png: is not",
    ):
        assert expected in text
    assert not cbam.finished()


def test_copies_leave_training_unless_they_are_kept(cbam, leaky):
    study = "train: {epochs: 12}\nstudy: {seeds: 1, vary: {data.duplicates: [drop, keep]}}"
    result = cbam("compare", cbam.write("s.yaml", study), leaky, "--jobs=1", "--format=json")
    dropped, kept = json.loads(result.stdout)["variants"]
    assert dropped["mean"] < 0.65 < 0.75 < kept["mean"]
    assert "d: 2 classes (a, b); 60 train and 60 test images of 48×48×1; dropped 60 images" in result.stderr
    assert cbam.json("train", leaky, "--set=train.epochs=12")["data"]["dropped"] == 60
