"""What a release stored opens in every later one."""

import shutil

import numpy as np
import pytest
from PIL import Image

import cbam_cli.layers  # noqa: F401
from tests.helpers import ROOT


def test_runs_of_format_1_still_open(cbam, mnist):
    shutil.copytree(ROOT / "tests/fixtures/format-1", cbam.folder / "runs")
    rows = cbam.json("compare", "--report")["variants"]
    assert [(row["variant"], row["seeds"]) for row in rows] == [("none", [0]), ("CBAM (outdated)", [0, 1])]
    run = next(cbam.folder.glob("runs/combination*/seed-0"))
    assert cbam.json("train", next(cbam.folder.glob("runs/none*/seed-0/config.yaml")))["reused"]
    assert cbam.json("compare", run / "config.yaml", "--dry-run")["missing"] == 1  # it has a norm
    assert np.trace(cbam.json("show", run)["confusion"]) / 10_000 == pytest.approx(
        rows[1]["scores"][0], abs=2.01e-4
    )
    Image.fromarray(mnist.test.images[0, ..., 0]).save(cbam.folder / "seven.png")
    assert cbam.json("predict", run, "seven.png")["class"] == "7"
