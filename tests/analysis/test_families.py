"""Which row each is tested against, on stored runs whose scores the test chooses."""

import json

import cbam_cli
from tests.helpers import NONE, configured, job_for

LOW = [each - 0.43 + index / 1000 for index, each in enumerate(NONE)]


def compared(cbam, **options):
    comparison = cbam_cli.compare(runs=cbam.folder / "runs", **options)
    return {row["variant"]: (row["baseline"], row["verdict"]) for row in comparison.rows}, comparison


def test_a_crossed_study_tests_like_against_like(cbam, invent):
    invent("attention.pooling=none data.train_size=100", LOW)
    invent("data.train_size=100", LOW[::-1])
    invent("", NONE[::-1])
    invent("attention.pooling=avg", NONE)
    found, comparison = compared(cbam)
    assert {label: baseline for label, (baseline, _) in found.items()} == {
        "none train_size=100": "none train_size=100",
        "max train_size=100": "none train_size=100",
        "max": "max",
        "avg": "max",
    }
    assert "better" not in {verdict for _, verdict in found.values()}
    ids = {row["variant"]: row["id"] for row in comparison.rows}
    assert all(row["baseline_id"] == ids[row["baseline"]] for row in comparison.rows)
    assert "over 2 rows" in comparison.text()

    found, comparison = compared(cbam, baseline="none")
    assert found["max"] == ("none train_size=100", "better")
    assert "max and avg also differ from the baseline in data.train_size" in comparison.text()


def test_a_sweep_is_one_family(cbam, invent):
    invent("", NONE)
    invent("train.learning_rate=0.1", LOW)
    assert compared(cbam)[0] == {"max": ("max", "baseline"), "max learning_rate=0.1": ("max", "worse")}


def test_rows_with_nothing_in_common_are_not_compared_unless_an_epoch_makes_them_alike(cbam, invent):
    invent("attention.pooling=none train.epochs=2", LOW)
    invent("", NONE)
    assert "nothing was compared" in compared(cbam)[1].text()
    assert compared(cbam, epoch=2)[0]["max"][0] == "none epochs=2"


def test_survivors_are_never_better(cbam, invent):
    invent("attention.pooling=none", LOW)
    folder = invent("", NONE[:3])
    assert compared(cbam)[0]["max"][1] == "better"
    failed = job_for(configured("seed=3")).spec.as_json() | {"error": "the loss became NaN"}
    cbam.write(folder / ".seed-3.a-b/attempt.json", json.dumps(failed))
    found, comparison = compared(cbam)
    assert (found["max"][1], comparison.rows[1]["advice"]) == ("unclear", "failures")
    assert compared(cbam, baseline="max")[0]["none"][1] == "unclear"


def test_a_run_from_before_copies_were_dropped_is_outdated_and_meets_no_later_one(cbam, invent):
    invent("attention.pooling=none", LOW, revisions=["copies"])
    invent("", NONE)
    found = compared(cbam)[0]
    assert found["max (outdated)"][0] != "none"
    assert "better" not in {verdict for _, verdict in found.values()}
