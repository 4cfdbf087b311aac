"""Checkpoints, through the command."""

import json
import os

import numpy as np
import pytest

from cbam_cli.system.machine import usable_cores
from tests.helpers import read_until, weights, without_times


@pytest.mark.parametrize(
    "sets",
    [
        "attention.spatial=true attention.spatial_norm=true train.epochs=80",
        "model.backbone=convnet model.width=4 model.dropout=0.3 train.epochs=6 train.batch_size=50 "
        "train.augment=shift,flip,rotate train.schedule=cosine train.optimizer=adamw train.weight_decay=0.1",
        "train.keep=best data.validation=0.2 train.learning_rate=0.05 train.epochs=80",
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(cbam, quick, sets):
    arguments = ["train", *quick, *(f"--set={each}" for each in sets.split()), "--format=json"]
    unbroken = json.loads(cbam(*arguments, "--runs=unbroken").stdout)
    process = cbam.start(*arguments, env={"CBAM_CHECKPOINT_SECONDS": "0"})
    read_until(process.stderr, " 2/")
    process.kill()
    resumed = cbam(*arguments)
    assert "resuming" in resumed.stderr
    record = json.loads(resumed.stdout)
    assert weights(cbam.folder / record["run"]) == weights(cbam.folder / unbroken["run"])
    assert [row["train_loss"] for row in record["history"]] == [
        row["train_loss"] for row in unbroken["history"]
    ]
    assert not list(cbam.folder.rglob("*checkpoint*"))


def test_a_damaged_checkpoint_of_any_kind_starts_its_run_over(cbam, quick):
    process = cbam.start("train", *quick, "--set=train.epochs=9999", env={"CBAM_CHECKPOINT_SECONDS": "0"})
    read_until(process.stderr, " 2/")
    process.kill()
    good = dict(np.load(next(cbam.folder.glob("runs/*/.seed-0.checkpoint.npz"))))
    good["history"] = json.dumps(json.loads(good["history"].item())[:1])
    damages = [
        lambda path: path.write_bytes(b"PK\x03\x04 cut short"),
        lambda path: path.mkdir(),
        lambda path: np.savez(path, **good | {"arr_0": good["arr_0"][:-1]}),
        lambda path: np.savez(path, **good | {"arr_0": good["arr_0"] * np.nan}),
        lambda path: np.savez(path, **good | {"history": '[{"epoch": 1}]'}),
        lambda path: np.savez(path, **good | {"history": "7"}),
        lambda path: np.savez(path, **{key: good[key] for key in good if key != "arr_1"}),
        lambda path: np.savez(path, **good | {"format": "Layout, Keras 3.0.0"}),
    ]
    arguments = ["compare", cbam.write("c.yaml", ""), *quick, f"--seeds={len(damages)}", "--jobs=1"]
    clean = cbam.json(*arguments, "--runs=clean")
    folder = cbam.folder / f"hurt/max-{clean['variants'][0]['id']}"
    folder.mkdir(parents=True)
    for seed, damage in enumerate(damages):
        damage(folder / f".seed-{seed}.checkpoint.npz")
    result = cbam(*arguments, "--runs=hurt", "--format=json")
    assert result.stderr.count("The run starts over") == len(damages)
    assert without_times(json.loads(result.stdout)) == without_times(clean)


def test_a_deep_run_has_the_same_weights_on_any_number_of_threads(cbam, quick):
    sets = ["model.backbone=resnet", "attention.spatial=true", "train.epochs=1", "train.batch_size=128"]
    arguments = ["train", *quick, *(f"--set={each}" for each in sets)]
    every_core = cbam.json(*arguments)
    one_core = cbam.json(
        *arguments, "--runs=one", preexec_fn=lambda: os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    )
    assert (one_core["threads"], every_core["threads"]) == (1, usable_cores())
    assert weights(cbam.folder / one_core["run"]) == weights(cbam.folder / every_core["run"])
