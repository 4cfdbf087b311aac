import os
import re

import numpy as np
import tifffile
import yaml

from tests.helpers import ROOT


def test_init_overwrites_nothing(cbam):
    mine = cbam.write("lab/configs/max.yaml", "seed: 7")
    assert "kept your lab/configs/max.yaml" in cbam("init", "lab").stderr
    assert mine.read_text() == "seed: 7"
    assert sorted(os.listdir(mine.parent)) == sorted(os.listdir(ROOT / "configs"))


def pictures(folder, counts, size=(30, 30), bands=3):
    random = np.random.default_rng(0)
    for name, count in counts.items():
        (folder / name).mkdir(parents=True)
        for index in range(count):
            pixels = random.integers(256, size=(*size, bands), dtype="uint8")
            tifffile.imwrite(folder / name / f"{index}.tif", pixels, photometric="rgb")


def test_a_study_for_a_small_folder_is_tuned_and_cross_validated(cbam):
    pictures(cbam.folder / "my scans: #1", {"a": 40, "b": 8}, size=(200, 400))
    result = cbam("init", "--data", "my scans: #1")
    assert result.stdout == "study.yaml\n"
    assert "48 images in 2 classes. The study trains 135 models" in result.stderr
    assert re.search(r"about \d+ minutes? on this CPU: cbam compare study.yaml --report", result.stderr)
    study = yaml.safe_load((cbam.folder / "study.yaml").read_text())
    assert study["data"] == {"path": "my scans: #1", "size": [160, 320], "folds": 5}
    assert study["train"]["class_weight"] == "balanced"
    planned = cbam.json("compare", "study.yaml", "--dry-run")
    assert ([row["variant"] for row in planned["variants"]], planned["models"]) == (
        ["none", "SE", "CBAM"],
        135,
    )
    assert "study.yaml: is there already" in cbam.refusal("init", "--data", "my scans: #1")


def test_a_large_test_set_is_kept_and_small_pictures_are_enlarged(cbam, mnist):
    train, test = mnist.train.take(np.arange(500)), mnist.test.take(np.arange(2000))
    np.savez(
        cbam.folder / "d.npz",
        x_train=train.images,
        y_train=train.labels,
        x_test=test.images,
        y_test=test.labels,
    )
    cbam("init", "lab", "--data=d.npz")
    study = yaml.safe_load((cbam.folder / "lab/study.yaml").read_text())
    assert study["data"] == {"path": str(cbam.folder.resolve() / "d.npz"), "size": 96}
    assert "class_weight" not in study["train"]


def test_data_that_the_study_could_not_train_on_get_none(cbam):
    pictures(cbam.folder / "bands", {"a": 3, "b": 3}, bands=6)
    assert "has 6 bands" in cbam.refusal("init", "--data=bands")
    cbam.write("bands/a/cut.png", b"\x89PNG")
    assert "a/cut.png" in cbam.refusal("init", "--data=bands")


def test_a_runs_folder_among_the_data_is_no_class(cbam):
    pictures(cbam.folder, {"a": 3, "b-0123abcd": 3})
    first, again = (cbam.json("check", "--set=data.path=.") for _ in range(2))
    assert (cbam.folder / first["picture"]).exists()
    assert again["classes"] == ["a", "b-0123abcd"]
