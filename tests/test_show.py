"""`cbam show`, `cbam predict` and the report."""

import json
import re
import shutil

import keras
import numpy as np
import pytest
from PIL import Image

import cbam_cli.layers  # noqa: F401
from tests.helpers import ROOT, Cbam

STUDY = """
train: {learning_rate: 0.01}
study:
  seeds: 1
  variants:
    none: {attention.pooling: none}
    both: {attention: {pooling: combination, spatial: true, reduction: 2}}
    deep: {attention: {block: coordinate, stages: [1, 3]}, model: {backbone: resnet, width: 4}}
"""


@pytest.fixture(scope="module")
def trained(tmp_path_factory, quick):
    cbam = Cbam(tmp_path_factory.mktemp("show"))
    table = cbam.json("compare", cbam.write("s.yaml", STUDY), *quick, "--report")
    runs = {row["variant"]: next(cbam.folder.glob(f"runs/*-{row['id']}/seed-0")) for row in table["variants"]}
    return cbam, runs, cbam.folder / table["output"]


def test_the_report_is_one_offline_file_with_figures_beside_it(trained):
    _, _, output = trained
    page = (output / "report.html").read_text("utf-8")
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:"}
    assert all(
        text in page for text in ("Nothing was shown", "cbam compare", "tensorflow 2.", "backbone: resnet")
    )
    for name in ("differences", "seeds", "curves", "cost", "attention"):
        assert (output / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert np.asarray(Image.open(output / f"{name}.png")).std() > 0
    assert page.count("<img") == 5


@pytest.mark.parametrize(
    ("variant", "gates"),
    [
        ("both", ["channel", "spatial"]),
        ("deep", [f"stage{stage}_attention1.{side}" for stage in (1, 3) for side in ("height", "width")]),
    ],
)
def test_show_measures_each_gate_and_draws(trained, variant, gates):
    cbam, runs, _ = trained
    found = cbam.json("show", runs[variant])
    assert [gate["name"] for gate in found["gates"]] == gates
    assert all(gate["spread"] > 0 and 0 < gate["knocked_out_accuracy"] < 1 for gate in found["gates"])
    assert np.trace(found["confusion"]) / 200 == found["test_accuracy"]
    assert sum(layer["parameters"] for layer in found["layers"]) == found["parameters"]
    for name in ("attention", "curves", "confusion"):
        assert np.asarray(Image.open(runs[variant] / f"{name}.png")).std() > 0


def test_show_says_when_there_is_no_gate_or_no_run(trained):
    cbam, runs, _ = trained
    assert "This run has no attention gate." in cbam("show", runs["none"].parent).stdout
    assert "holds 3 runs" in cbam.refusal("show", "runs")
    assert "no such run" in cbam.refusal("predict", "nowhere", "a.png")
    assert "no longer the data" in cbam.refusal("show", runs["none"], "--set=data.path=s.yaml")


def test_predict_gives_the_models_own_answers(trained, cbam, mnist):
    run, images = trained[1]["both"], mnist.test.images[:70]
    names = [f"{index}.png" for index in range(70)]
    for name, image in zip(names, images, strict=True):
        Image.fromarray(image[..., 0]).save(cbam.folder / name)
    Image.fromarray(255 - images[0, ..., 0]).resize((280, 280)).convert("RGB").save(cbam.folder / "ink.JPG")
    cbam.write("broken.png", "not an image")
    result = cbam("predict", run, "broken.png", *names, "missing.png", "ink.JPG", "--format=json", status=2)
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    expected = keras.models.load_model(run / "model.keras")(images / np.float32(255)).numpy()
    assert [each["image"] for each in answers] == [*names, "ink.JPG"]
    assert [each["class"] for each in answers[:70]] == [str(each) for each in expected.argmax(axis=1)]
    assert [each["probability"] for each in answers[:70]] == pytest.approx(expected.max(axis=1), abs=1e-5)
    assert all(
        text in result.stderr
        for text in ("broken.png: is not an image", "missing.png", "ink.JPG is unlike", "--invert")
    )
    inverted = cbam("predict", run, "ink.JPG", "--invert")
    assert (inverted.stdout.splitlines()[2].split()[:2], inverted.stderr) == (["ink.JPG", "7"], "")


def test_a_users_colour_folders_from_training_to_prediction(cbam):
    random = np.random.default_rng(0)
    for name, colour in {"red $x^": (200, 0, 0), "blue": (0, 0, 200)}.items():
        for index in range(15):
            pixels = (random.integers(50, size=(20 + index, 30, 3)) + colour).astype(np.uint8)
            Image.fromarray(pixels).save(cbam.write(f"pets/{name}/{index}.jpg", ""))
    config = cbam.write(
        "pets.yaml",
        "data: {path: pets, size: [12, 16]}\nattention: {block: simam}\ntrain: {learning_rate: 0.01}",
    )
    result = cbam("train", config, "--format=json")
    record = json.loads(result.stdout)
    assert ("80/20" in result.stderr, record["test_accuracy"]) == (True, 1)
    assert len(json.loads((cbam.folder / record["run"] / "split.json").read_text())["test"]) == 6
    assert cbam.json("predict", record["run"], "pets/red $x^/0.jpg")["class"] == "red $x^"
    (cbam.folder / "pets").rename(cbam.folder / "moved")
    assert "--set data.path" in cbam.refusal("show", record["run"])
    assert "energy" in cbam("show", record["run"], "--set=data.path=moved").stdout


def test_runs_of_format_1_still_open(cbam, mnist):
    shutil.copytree(ROOT / "tests/fixtures/format-1", cbam.folder / "runs")
    rows = cbam.json("compare", "--report")["variants"]
    assert [(row["variant"], row["seeds"]) for row in rows] == [("none", [0]), ("CBAM", [0, 1])]
    run = next(cbam.folder.glob("runs/combination*/seed-0"))
    assert cbam.json("train", run / "config.yaml")["reused"]
    assert np.trace(cbam.json("show", run)["confusion"]) / 10_000 == pytest.approx(
        rows[1]["scores"][0], abs=2.01e-4
    )
    Image.fromarray(mnist.test.images[0, ..., 0]).save(cbam.folder / "seven.png")
    assert cbam.json("predict", run, "seven.png")["class"] == "7"
