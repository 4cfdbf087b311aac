"""`cbam show`, `cbam predict` and the report, on one set of trained runs."""

import csv
import ctypes
import json
import os
import re
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest
from PIL import Image

import cbam_cli.layers
from tests.helpers import Cbam, edited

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
    names = (
        "differences",
        "seeds",
        "curves",
        "cost",
        "attention",
        "grad-cam",
        "roc",
        "confusion",
        "mistakes",
    )
    for name in names:
        assert (output / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert np.asarray(Image.open(output / f"{name}.png")).std() > 0
    assert page.count("<img") == len(names)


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
    for name in ("attention", "grad-cam", "curves", "confusion"):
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
    assert answers[0]["probabilities"] == pytest.approx(
        dict(zip("0123456789", expected[0], strict=True)), abs=1e-5
    )
    assert answers[-1]["class"] == "7"
    assert all(
        text in result.stderr for text in ("broken.png: is not an image", "missing.png", "matched 1 image ")
    )

    (cbam.folder / "negatives/deeper").mkdir(parents=True)
    Image.fromarray(255 - images[0, ..., 0]).save(cbam.folder / "negatives/deeper/a.png")
    result = cbam("predict", run, "negatives", "0.png", "--invert", "--as-is", "--format=csv")
    inverted, spoilt = csv.DictReader(result.stdout.splitlines())
    assert (inverted["image"], result.stderr) == ("negatives/deeper/a.png", "")
    assert float(inverted["p_7"]) == pytest.approx(expected[0, 7], abs=1e-5) != float(spoilt["p_7"])


def test_a_scene_reaches_a_model_of_marks_unchanged_and_is_named(trained, cbam):
    coarse = np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype="uint8")
    Image.fromarray(coarse).resize((32, 32)).save(cbam.folder / "scene.png")
    usual, as_is = (
        cbam("predict", trained[1]["none"], "scene.png", "--format=json", *flags)
        for flags in ([], ["--as-is"])
    )
    assert usual.stdout == as_is.stdout
    assert "found no mark on a plain background in 1 image, such as scene.png" in usual.stderr


def test_a_users_colour_folders_from_training_to_prediction(cbam):
    random = np.random.default_rng(0)
    for name, colour in {"red $x^": (200, 0, 0), "bl\udce9u": (0, 0, 200)}.items():
        for index in range(15):
            pixels = (random.integers(50, size=(20 + index, 30, 3)) + colour).astype(np.uint8)
            Image.fromarray(pixels).save(cbam.write(f"p\udce9ts/{name}/{index}.jpg", ""))
    config = cbam.write(
        "pets.yaml",
        "data: {size: [12, 16]}\nattention: {block: simam}\ntrain: {learning_rate: 0.01}",
    )
    result = cbam("train", config, "--set=data.path=p\udce9ts", "--format=json")
    record = json.loads(result.stdout)
    assert ("80/20" in result.stderr, record["test_accuracy"]) == (True, 1)
    assert len(json.loads((cbam.folder / record["run"] / "split.json").read_text())["test"]) == 6
    assert cbam.json("predict", record["run"], "p\udce9ts/red $x^/0.jpg")["class"] == "red $x^"
    (cbam.folder / "p\udce9ts").rename(cbam.folder / "moved")
    assert "--set data.path" in cbam.refusal("show", record["run"])
    shown = cbam("show", record["run"], "--set=data.path=moved").stdout
    assert "energy" in shown
    assert r"bl\xe9u" in shown


def test_a_run_is_found_by_its_folder_a_file_its_id_or_its_label(trained, monkeypatch):
    cbam, runs, _ = trained
    run = runs["both"]
    monkeypatch.chdir(cbam.folder)
    for name in (run / "model.keras", run.parent.name, run.parent.name[-8:], "combination+spatial"):
        assert cbam_cli.open_run(name).folder.resolve() == run
    with pytest.raises(cbam_cli.InputError, match="no finished run with seed 4, only with 0"):
        cbam_cli.open_run("none", seed=4)


def without_roots_rights():
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(24, 1)  # PR_CAPBSET_DROP of CAP_DAC_OVERRIDE


def test_show_works_inside_a_read_only_run(trained, cbam):
    run = shutil.copytree(trained[1]["none"], cbam.folder / "run", ignore=shutil.ignore_patterns("*.png"))
    run.chmod(0o555)
    found = Cbam(run).json("show", ".", preexec_fn=without_roots_rights, env={"TMPDIR": str(cbam.folder)})
    assert not list(run.glob("*.png"))
    assert [Path(each).is_file() for each in found["figures"]] == [True] * 4


def test_damaged_files_of_a_run_are_named(trained, cbam):
    run = shutil.copytree(trained[1]["both"], cbam.folder / "runs/both/seed-0")
    arrays = dict(np.load(run / "gates.npz"))
    np.savez(run / "gates.npz", **arrays | {"labels": arrays["labels"] + 100})
    assert "gates.npz: is damaged" in cbam("compare", "--report").stderr
    with edited(run / "result.json") as record:
        record["data"]["image_shape"] = [9000, 9000, 3]
    assert "result.json: is damaged" in cbam.refusal("predict", run, "a.png")
    model = (run / "model.keras").read_bytes()
    for content in (b"", model[:5000], model[:-9000] + bytes(100) + model[-8900:].replace(b"\0", b"\1", 9)):
        (run / "model.keras").write_bytes(content)
        assert "model.keras: is damaged" in cbam.refusal("show", run)
