"""Studies and mishaps, with real processes and real signals."""

import json
import resource
import shutil
import signal

import pytest

from tests.helpers import Cbam, is_gone, read_until, wait_for, weights, without_times

STUDY = """
data: {{path: {digits}}}
train: {{epochs: 30}}
study:
  seeds: 3
  vary: {{attention.pooling: [none, combination]}}
"""


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, digits):
    cbam = Cbam(tmp_path_factory.mktemp("study"))
    study = cbam.write("study.yaml", STUDY.format(digits=digits))
    return cbam, study, cbam.json("compare", study, "--jobs=2")


def test_a_second_call_trains_nothing(undisturbed):
    cbam, study, table = undisturbed
    assert [(row["variant"], row["seeds"]) for row in table["variants"]] == [
        ("none", [0, 1, 2]),
        ("combination", [0, 1, 2]),
    ]
    again = cbam("compare", study, "--format=json")
    assert json.loads(again.stdout) == table
    assert "missing" not in again.stderr


def test_weights_are_the_same_alone_and_on_any_worker(undisturbed, cbam):
    first, study, _ = undisturbed
    cbam("compare", study, "--jobs=1")
    alone = cbam.json("train", first.finished()[2].with_name("config.yaml"), "--runs=alone")
    expected = [weights(each.parent) for each in first.finished()]
    assert [weights(each.parent) for each in cbam.finished()] == expected
    assert weights(cbam.folder / alone["run"]) == expected[2] != expected[1]


@pytest.mark.parametrize(
    ("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_a_stopped_study_leaves_no_worker_and_carries_on(undisturbed, cbam, sent, status):
    _, study, table = undisturbed
    process = cbam.start("compare", study, "--jobs=2")
    read_until(process.stderr, "done")
    workers = process.children()
    process.send_signal(sent)
    assert (process.wait(60), len(workers)) == (status, 2)
    assert "Traceback" not in process.stderr.read()
    wait_for(lambda: all(map(is_gone, workers)))
    assert 1 <= len(cbam.finished()) < 6
    assert without_times(cbam.json("compare", study)) == without_times(table)
    assert not list(cbam.folder.glob("runs/*/.seed-*/"))


def test_a_killed_worker_fails_one_run_and_the_others_finish(cbam, digits):
    study = cbam.write(
        "s.yaml", f"data: {{path: {digits}}}\nstudy: {{seeds: 1, vary: {{train.epochs: [100000, 1, 2]}}}}"
    )
    process = cbam.start("compare", study, "--jobs=1", "--format=json")
    wait_for(lambda: list(cbam.folder.glob("runs/*/.seed-*/train.log")))
    process.children()[0].kill()
    found = json.loads(process.communicate(timeout=200)[0])
    assert (process.returncode, len(found["variants"])) == (1, 2)
    [failure] = found["failed"]
    assert (failure["variant"], "SIGKILL" in failure["error"]) == ("max epochs=100000", True)
    assert "Unfinished: max epochs=100000, seed 0" in cbam("compare").stdout


def test_a_nan_loss_is_a_failure_and_not_a_row(cbam, quick):
    study = cbam.write("s.yaml", "study: {seeds: 1, vary: {train.learning_rate: [1e30, 1e-3]}}")
    found = cbam.json("compare", study, *quick, "--jobs=1", status=1)
    assert [row["variant"] for row in found["variants"]] == ["max"]
    assert "NaN" in found["failed"][0]["error"]
    assert "NaN" in cbam("compare", "--format=csv").stdout  # a later table still lists it


def test_equal_runs_started_at_once_train_once(cbam, quick):
    processes = [cbam.start("train", *quick, "--format=json") for _ in range(3)]
    records = [json.loads(process.communicate(timeout=200)[0]) for process in processes]
    assert sorted(record["reused"] for record in records) == [False, True, True]
    assert len({record["finished"] for record in records}) == 1


def test_an_interrupted_force_keeps_the_earlier_run_and_a_damaged_one_is_retrained(undisturbed, cbam):
    shutil.copytree(undisturbed[0].folder / "runs", cbam.folder / "runs")
    result = cbam.finished()[0]
    before, config = result.read_bytes(), result.with_name("config.yaml")
    process = cbam.start("train", config, "--force")
    read_until(process.stderr, "training on")
    process.terminate()
    assert (process.wait(60), result.read_bytes()) == (143, before)
    result.write_bytes(before[:99])
    assert cbam.json("train", config)["test_loss"] == json.loads(before)["test_loss"]


def test_a_failed_write_publishes_nothing(cbam, quick):
    def limit_files():
        # As a disk that fills during the model's save.
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    assert "the run failed" in cbam("train", *quick, status=1, preexec_fn=limit_files).stderr
    assert not cbam.finished()
    assert not cbam.json("train", *quick)["reused"]
