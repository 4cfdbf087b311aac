"""`cbam train`, as a user runs it."""

import csv
import json
import os
import pty
import subprocess
import sys

import pytest

from tests.helpers import Cbam, weights

REOPEN = """
import sys, keras, cbam_cli.layers
from cbam_cli.data.loading import load
from cbam_cli.data.source import Source
test = load(Source("mnist")).split("test")
guesses = keras.models.load_model(sys.argv[1]).predict(test.images / 255, 1000, verbose=0).argmax(axis=1)
print((guesses == test.labels).mean())
"""


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    cbam = Cbam(tmp_path_factory.mktemp("reference"))
    cbam("init")
    result = cbam("train", "--config", "configs/combination-spatial.yaml", "--format=json")
    return cbam, json.loads(result.stdout), result.stderr


def test_the_reference_model_learns_mnist(reference):
    cbam, record, said = reference
    assert record["test_accuracy"] >= 0.974
    expected = {
        "format": 2,
        "variant": "combination+spatial",
        "parameters": 27_278,
        "device": "cpu",
        "reused": False,
    }
    assert expected.items() <= record.items()
    assert record["run"] == f"runs/combination+spatial-{record['id']}/seed-0"
    folder = cbam.folder / record["run"]
    files = {
        "config.yaml",
        "accuracy.csv",
        "accuracy.md",
        "model.keras",
        "train.log",
        "result.json",
        "gates.npz",
        "predictions.npz",
    }
    assert set(os.listdir(folder)) == files
    assert sum(path.stat().st_size for path in folder.iterdir()) < 1_000_000
    rows = list(csv.DictReader((folder / "accuracy.csv").read_text().splitlines()))
    assert list(rows[0]) == ["epoch", "train_loss", "train_accuracy", "test_loss", "test_accuracy", "seconds"]
    assert (len(rows), float(rows[-1]["test_accuracy"])) == (10, record["test_accuracy"])
    assert [line.split()[0] for line in said.splitlines()] == ["training", *["epoch"] * 10]  # and no chatter


def test_the_saved_model_opens_in_a_new_process(reference):
    cbam, record, _ = reference
    command = [sys.executable, "-c", REOPEN, cbam.folder / record["run"] / "model.keras"]
    accuracy = float(subprocess.run(command, capture_output=True, check=True).stdout)
    assert accuracy == pytest.approx(record["test_accuracy"], abs=2.01e-4)


def test_a_runs_own_config_is_the_same_run(reference):
    cbam, record, _ = reference
    result = cbam("train", f"{record['run']}/config.yaml", "--format=json")
    assert json.loads(result.stdout) == record | {"reused": True}
    assert f"{record['finished']} with cpu" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "status"),
    [("--help", 0), ("train --set a=b", 2), ("train configs/combination-spatial.yaml", 0), ("compare", 0)],
)
def test_quick_commands_never_import_tensorflow(reference, arguments, status):
    imports = reference[0](*arguments.split(), status=status, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in modules
    assert not modules & {"tensorflow", "keras", "numpy", "matplotlib"}


def test_weights_repeat_whatever_the_path_locale_or_keras_settings(cbam, quick):
    first = cbam.json("train", *quick, "--seed=010")
    before = weights(cbam.folder / first["run"])
    cbam.write(
        "home/keras.json", '{"floatx": "float16", "image_data_format": "channels_first", "backend": "torch"}'
    )
    config = cbam.write("é [b] c/my run.yml", "seed: 10")
    env = {
        "KERAS_BACKEND": "jax",
        "KERAS_HOME": str(cbam.folder / "home"),
        "LC_ALL": "C",
        "CBAM_RUNS": "é [b] c",
    }
    result = cbam("train", config, *quick, "--quiet", env=env)
    folder = first["run"].replace("runs", "é [b] c")
    assert (f"Saved in {folder}\n" in result.stdout, result.stderr) == (True, "")
    assert weights(cbam.folder / folder) == before

    forced = cbam.json("train", *quick, "--seed=10", "--force")
    assert (forced["reused"], weights(cbam.folder / forced["run"])) == (False, before)
    edited = cbam.json("train", *quick, "--seed=10", "--set=train.learning_rate=0.002", "--set=name=../x")
    assert weights(cbam.folder / edited["run"]) != before
    assert len(cbam.finished()) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train nowhere.yaml", "nowhere.yaml: no such file"),
        ("train configs", "is a folder"),
        ("compare configs", "a folder of configs"),
        ("compare", "holds no runs"),
        ("train configs/ablation.yaml", "cbam compare"),
        ("train --set attention.pooling", "KEY=VALUE"),
        ("train --set attention.pooling=", "attention.pooling is empty"),
        ("compare configs/ablation.yaml --set attention.pooling=max", "varied or tuned by the study"),
        ("train --seed -1", "from 0 to"),
        ("train --device tpu", "auto, cpu, gpu or gpu:N"),
        ("train --device gpu", "TensorFlow"),
        ("compare configs/ablation.yaml --device gpu:1", "TensorFlow"),
        ("train --runs configs/max.yaml/runs", "cannot be written"),
        ("train --set data.train_size=60001", "there are 60,000"),
        ("train --set data.path=configs", "holds no data set"),
        ("compare configs/max.yaml --split validation", "data.validation"),
    ],
)
def test_refusals(cbam, arguments, message):
    cbam("init")
    last_line = cbam.refusal(*arguments.split()).splitlines()[-1]
    assert last_line.startswith("error: ")
    assert message in last_line


def test_a_terminal_gets_live_progress_and_names_as_typed(cbam, quick):
    ours, theirs = pty.openpty()
    process = cbam.start(
        "train", *quick, "--set=name=[red]x", stdout=theirs, stderr=theirs, env={"TERM": "xterm"}
    )
    os.close(theirs)
    screen = b""
    with open(ours, "rb", buffering=0) as terminal:
        while b"Saved in" not in screen:
            screen += terminal.read(4096)
        assert process.wait(60) == 0
    assert all(each in screen.decode() for each in ("\x1b[", "━", "[red]x"))


def test_tensorboard_finds_the_curves(cbam, quick):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    for _ in range(2):  # the second time, the run is finished already
        record = cbam.json("train", *quick, "--tensorboard")
    events = EventAccumulator(str(cbam.folder / record["run"].replace("runs", "runs/tensorboard"))).Reload()
    found = [each.value for each in events.Scalars("test/accuracy")]
    assert found == pytest.approx([row["test_accuracy"] for row in record["history"]])


def test_with_validation_the_test_set_is_scored_only_at_the_end(cbam, quick):
    history = cbam.json("train", *quick, "--set=data.validation=0.25")["history"]
    assert [("validation_accuracy" in row, "test_accuracy" in row) for row in history] == [
        (True, False),
        (True, True),
    ]
    found = cbam.json("compare", "--split=validation")
    assert found["variants"][0]["scores"] == [history[-1]["validation_accuracy"]]
    assert "test" not in cbam("compare", "--split=validation").stdout
    assert "--split validation" in cbam.refusal("compare", "--epoch=1")
