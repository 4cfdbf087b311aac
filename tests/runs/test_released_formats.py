"""What a release stored opens in every later one."""

import shutil

import numpy as np
import pytest
from PIL import Image

import cbam_cli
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


def test_runs_of_format_2_still_open(cbam):
    """Three seeds of two variants: tuned, in grouped folds, and keeping the best epoch."""
    shutil.copytree(ROOT / "tests/fixtures/format-2", cbam.folder / "runs")
    none, paper = cbam.json("compare", "--report")["variants"]
    assert [none["variant"], paper["variant"], paper["covers"]] == ["none", "CBAM", "seeds and images"]
    assert [round(150 * score) for score in paper["scores"]] == [135, 112, 136]

    run, moved = next(cbam.folder.glob("runs/combination*/seed-0")), "--set=data.path=runs/digits.npz"
    assert cbam.json("train", run / "config.yaml", moved)["reused"]
    assert np.trace(cbam.json("show", run, moved)["confusion"]) == 135
    stored = cbam_cli.open_run(run).predictions()
    assert (stored.probabilities.argmax(axis=1) == stored.labels).sum() == 135
    assert (len(set(stored.groups)), set(stored.folds)) == (50, {1, 2})
    digits = np.load(cbam.folder / "runs/digits.npz")
    Image.fromarray(digits["x"][0]).save(cbam.folder / "digit.png")
    assert cbam.json("predict", run, "digit.png")["class"] == str(digits["y"][0])


def test_without_their_models_runs_of_format_1_cover_the_seeds_alone(cbam):
    shutil.copytree(
        ROOT / "tests/fixtures/format-1", cbam.folder / "runs", ignore=shutil.ignore_patterns("*.keras")
    )
    rows = cbam.json("compare", env={"XDG_CACHE_HOME": str(cbam.folder / "cache")})["variants"]
    assert [row["covers"] for row in rows] == ["seeds", "seeds"]
