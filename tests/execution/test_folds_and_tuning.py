"""Cross-validation, groups and tuning, through the commands."""

import csv
import json
import shutil

import keras
import numpy as np
import pytest
from PIL import Image

import cbam_cli
import cbam_cli.layers
from cbam_cli.analysis.statistics import difference
from cbam_cli.metrics import METRICS
from cbam_cli.metrics.tally import Tally
from tests.helpers import Cbam, read_until, weights

STUDY = """
data: {path: scans, folds: 3}
train: {epochs: 12, learning_rate: 0.003}
study:
  seeds: 3
  variants:
    plain: {attention.pooling: none}
    SE: {attention.pooling: avg}
  vary: {data.group: [none, 'patient(\\d+)']}
"""
TUNED = """
attention: {pooling: none}
data: {path: d.npz}
train: {epochs: 3}
study:
  seeds: 2
  tune: {train.learning_rate: [1e30, 1e-2, 1e-6]}
"""


@pytest.fixture(scope="module")
def folded(tmp_path_factory):
    """Each patient's scans are alike, and the labels arbitrary: only recognising the patient can score."""
    cbam, random = Cbam(tmp_path_factory.mktemp("folds")), np.random.default_rng(0)
    for patient in range(48):
        own = random.normal(128, 50, (24, 24))
        for scan in range(4):
            pixels = (own + random.normal(0, 15, own.shape)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(
                cbam.write(f"scans/{'ab'[patient % 2]}/patient{patient}_{scan}.png", "")
            )
    table = cbam.json("compare", cbam.write("s.yaml", STUDY))
    return cbam, table["variants"]


def runs_of(cbam, row):
    return [run for run in cbam_cli.list_runs(cbam.folder / "runs") if run.id == row["id"]]


def test_grouped_folds_score_chance_and_ungrouped_ones_far_above_it(folded):
    _, rows = folded
    assert [row["mean"] > 0.85 for row in rows] == [True, False, True, False]
    assert [0.3 < row["mean"] < 0.7 for row in rows] == [False, True, False, True]
    assert [row["baseline_id"] for row in rows] == [rows[0]["id"], rows[1]["id"]] * 2
    assert {(row["covers"], row["test_size"]) for row in rows} == {("seeds and images", 192)}


def test_a_seeds_score_is_over_its_out_of_fold_predictions_and_variants_share_its_folds(folded):
    cbam, rows = folded
    (plain, later, _), (attended, _, _) = runs_of(cbam, rows[1]), runs_of(cbam, rows[3])
    found = plain.predictions()
    assert np.mean(found.probabilities.argmax(axis=1) == found.labels) == plain.scores["test_accuracy"]
    assert found.folds.tolist() == attended.predictions().folds.tolist() != later.predictions().folds.tolist()
    assert len(set(zip(found.groups, found.folds, strict=True))) == 48
    names = found.images[found.folds == 2]
    pixels = np.stack([np.asarray(Image.open(cbam.folder / "scans" / name)) for name in names])[..., None]
    model = keras.models.load_model(plain.folder / "fold-2/model.keras")
    np.testing.assert_allclose(
        model(pixels / np.float32(255)), found.probabilities[found.folds == 2], atol=1e-5
    )


@pytest.mark.parametrize("metric", ["accuracy", "auroc"])
def test_the_tables_interval_leaves_out_whole_groups(folded, metric):
    from cbam_cli.analysis.comparison import FOLDS_WIDENING

    cbam, _ = folded
    rows = cbam_cli.compare(cbam.folder / "s.yaml", runs=cbam.folder / "runs", metric=metric).rows
    scores, deviations = [], []
    for row in (rows[1], rows[3]):
        found = [run.predictions() for run in runs_of(cbam, row)]
        units = np.unique(found[0].groups, return_inverse=True)[1]
        scores.append(dict(enumerate(row["scores"])))
        tallies = [Tally.of(np.log(each.probabilities), each.labels, units) for each in found]
        deviations.append({seed: tally.deviations(METRICS[metric]) for seed, tally in enumerate(tallies)})
    _, test = difference(*scores, deviations, FOLDS_WIDENING)
    assert (rows[3]["ci_low"], rows[3]["ci_high"]) == pytest.approx((test.low, test.high))


def test_show_and_predict_use_every_fold(folded):
    cbam, rows = folded
    run = runs_of(cbam, rows[3])[1]
    shown = cbam.json("show", run.id, "--seed=1")
    assert np.trace(shown["confusion"]) / 192 == pytest.approx(run.scores["test_accuracy"])
    lines = list(csv.DictReader((run.folder / "predictions.csv").read_text().splitlines()))
    assert (len(lines), lines[0]["image"], lines[0]["group"], lines[0]["label"]) == (
        192,
        "a/patient0_0.png",
        "0",
        "a",
    )
    assert np.mean([line["label"] == line["predicted"] for line in lines]) == run.scores["test_accuracy"]
    pixels = np.asarray(Image.open(path := cbam.folder / "scans/a/patient0_0.png"))[
        None, ..., None
    ] / np.float32(255)
    each_fold = [
        keras.models.load_model(model)(pixels)[0, 0] for model in run.folder.glob("fold-*/model.keras")
    ]
    assert run.predict(path)[0]["probabilities"]["a"] == pytest.approx(np.mean(each_fold), abs=1e-5)


def test_tuning_never_looks_at_the_test_labels_and_is_done_once(cbam, digits):
    arrays = dict(np.load(digits))
    np.savez(cbam.folder / "d.npz", **arrays)
    np.savez(cbam.folder / "shuffled.npz", **arrays | {"y_test": np.roll(arrays["y_test"], 1)})
    study = cbam.write("s.yaml", f"{TUNED}  vary: {{data.path: [d.npz, shuffled.npz]}}")
    assert cbam.json("compare", study, "--dry-run")["missing"] == 2 * 2 * 3
    found = cbam.json("compare", study, "--jobs=1")
    assert [row["tuned"] for row in found["variants"]] == [{"train.learning_rate": 0.01}] * 2
    assert found["variants"][0]["mean"] > 0.7 > 0.3 > found["variants"][1]["mean"]
    trials = [[run.as_json()["trials"] for run in runs_of(cbam, row)] for row in found["variants"]]
    choices = [
        [[(each["chosen"], each["validation_accuracy"]) for each in run] for run in row] for row in trials
    ]
    assert choices[0] == choices[1]
    assert choices[0][0][2] == (False, None)  # it diverged

    again = cbam("compare", study, "--format=json")
    assert (json.loads(again.stdout), "missing" in again.stderr) == (found, False)
    run = runs_of(cbam, found["variants"][0])[0]
    assert cbam.json("train", run.folder / "config.yaml")["reused"]
    assert (len(run.predictions("validation").labels), len(run.predictions().labels)) == (128, 200)
    assert "tuned on its validation images" in cbam.refusal("compare", study, "--split=validation")


def test_a_tuned_and_folded_run_resumes_to_the_same_result(cbam, digits):
    shutil.copy(digits, cbam.folder / "d.npz")
    text = (
        TUNED.replace("seeds: 2\n  ", "")
        .replace("1e30, 1e-2, 1e-6", "1e-2, 1e-4")
        .replace("epochs: 3", "epochs: 12")
    )
    arguments = ["train", cbam.write("c.yaml", text), "--set=data.folds=2", "--format=json"]
    unbroken = json.loads(cbam(*arguments, "--runs=unbroken").stdout)
    process = cbam.start(*arguments, env={"CBAM_CHECKPOINT_SECONDS": "0"})
    read_until(process.stderr, "fold 2, learning_rate=0.0001, epoch  2/")
    process.kill()
    resumed = cbam(*arguments)
    assert ("resuming" in resumed.stderr, "fold 1" in resumed.stderr) == (True, False)
    folders = [cbam.folder / record["run"] for record in (unbroken, json.loads(resumed.stdout))]
    for fold in ("fold-1", "fold-2"):
        assert weights(folders[0] / fold) == weights(folders[1] / fold)
    np.testing.assert_array_equal(*(cbam_cli.open_run(each).predictions().probabilities for each in folders))
    assert "At the list's edge: 1 row (none) chose the highest train.learning_rate" in cbam("compare").stdout
