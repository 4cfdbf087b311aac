"""Records that are damaged, older or newer, through the commands that read them."""

import json
import shutil

import pytest

import cbam_cli
from cbam_cli.metrics import METRICS, Metric
from tests.helpers import NONE, edited


@pytest.mark.parametrize("content", ['{"format": 1, "id', "[]", '{"format": 1}', '{"format": 99}', "\0\0"])
def test_a_bad_record_is_named_and_the_rest_tabulate(cbam, three, content):
    (three / "seed-1/result.json").write_text(content)
    result = cbam("compare", "--format=json")
    assert f"{three.name}/seed-1/result.json" in result.stderr
    assert json.loads(result.stdout)["variants"][0]["seeds"] == [0, 2, 3]


def test_a_run_of_a_newer_format_is_never_replaced(cbam, three):
    (three / "seed-0/result.json").write_text('{"format": 99}')
    for force in ([], ["--force"]):
        assert "newer cbam" in cbam.refusal("train", "--set=attention.pooling=none", *force)
    found = cbam.json("compare", cbam.write("c.yaml", "attention.pooling: none"), "--seeds=2", status=1)
    assert ([each["seed"] for each in found["failed"]], found["variants"][0]["seeds"]) == ([0], [1])


def test_a_force_killed_between_its_renames_loses_nothing(cbam, three):
    (three / "seed-0").rename(three / ".seed-0.replaced")
    assert cbam.json("compare")["variants"][0]["scores"] == NONE
    assert cbam.json("train", "--set=attention.pooling=none")["reused"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda record: record.pop("parameters"), "parameters: Field required"),
        (lambda record: record["data"].update(image_shape=[10**6, 10**6, 3]), "image_shape"),
        (lambda record: record["data"].update(image_shape=[28]), "image_shape"),
        (lambda record: record["data"]["class_counts"].pop("test"), "class_counts"),
        (lambda record: record["data"]["classes"].append("c"), "class_counts"),
        (lambda record: record["history"][3].pop("test_loss"), "lacks test_loss"),
        (lambda record: record["history"][-1].update(test_accuracy="high"), "test_accuracy"),
        (lambda record: record["config"]["train"].update(epochs=-1), "epochs"),
    ],
)
def test_a_record_that_makes_no_sense_is_named_as_damaged(three, damage, message):
    with edited(three / "seed-0/result.json") as record:
        damage(record)
    with pytest.raises(cbam_cli.InputError, match=rf"seed-0/result\.json: is damaged: .*{message}"):
        cbam_cli.open_run(three / "seed-0")


def test_runs_open_after_a_metric_is_added(three, monkeypatch):
    monkeypatch.setitem(METRICS, "errors", Metric("errors", "errors", lambda t: t.count - t.right))
    runs = three.parent
    assert cbam_cli.train(set={"attention.pooling": "none"}, runs=runs).reused
    assert len(cbam_cli.compare(runs=runs).rows) == 3
    with pytest.raises(cbam_cli.InputError, match="has no test errors"):
        cbam_cli.compare(runs=runs, metric="errors")


def test_a_key_that_a_run_lacks_is_at_its_default_and_one_that_we_lack_is_kept(cbam, three):
    for path in three.glob("*/result.json"):
        with edited(path) as record:
            del record["config"]["train"]["schedule"], record["config"]["model"]["width"]
            record["config"]["train"]["later"] = 1
    found = cbam.json("compare", "--where=train.schedule=constant", "--where=model.width=16")["variants"]
    assert (len(found), found[0]["config"]["train"]["later"]) == (3, 1)


def test_differing_copies_of_a_run_are_named_and_not_pooled(cbam, three):
    copy = shutil.copytree(three / "seed-1", cbam.folder / "runs/a-copy/seed-1")
    with edited(copy / "result.json") as record:
        record["history"][-1]["test_accuracy"] = 0.1
    result = cbam("compare", "--format=json")
    assert f"{three.name}/seed-1 and runs/a-copy/seed-1 are copies of one run, but" in result.stderr
    scores = {row["variant"]: row["scores"] for row in json.loads(result.stdout)["variants"]}
    assert (scores["none"], scores["none (in runs/a-copy)"]) == (NONE, [0.1])


def test_runs_of_one_id_with_unequal_parameter_counts_are_not_pooled(cbam, three):
    with edited(three / "seed-3/result.json") as record:
        record["parameters"] = 101
    result = cbam("compare", "--format=json", "--where=attention.pooling=none")
    assert "seed-3 have one id, but unequal parameter counts" in result.stderr
    assert [row["seeds"] for row in json.loads(result.stdout)["variants"]] == [[0, 1, 2], [3]]
