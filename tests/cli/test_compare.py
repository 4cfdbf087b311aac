"""What `cbam compare` says of stored runs whose scores the test chooses."""

import os
import shutil

import numpy as np
import pytest

from tests.helpers import NONE, edited, invent_runs, invented_scores


def labels(comparison):
    return [row["variant"] for row in comparison["variants"]]


def test_rows_verdicts_and_sentences(cbam, three):
    found = cbam.json("compare")
    assert labels(found) == ["none", "max", "avg+spatial reduction=4"]
    assert [row["verdict"] for row in found["variants"]] == ["baseline", "better", "unclear"]
    none, better, _ = found["variants"]
    assert (found["baseline"], none["seeds"], none["scores"], none["difference"]) == (
        "none",
        [0, 1, 2, 3],
        NONE,
        None,
    )
    assert (better["difference"], better["inactive"], better["runs"]) == (pytest.approx(0.0101), 4, 4)
    text = cbam("compare").stdout
    for expected in (
        "97.15 ± 0.13",
        "+1.01",
        "Against the baseline (none), max is better on these images.",
        "fresh seeds",
        "attention.reduction",
        "per row",
    ):
        assert expected in text
    for format, file in [
        ("markdown", "table.md"),
        ("csv", "table.csv"),
        ("latex", "table.tex"),
        ("json", "table.json"),
    ]:
        assert cbam("compare", "--format", format).stdout == (cbam.folder / found["output"] / file).read_text(
            "utf-8"
        )


def test_options_change_the_question_and_its_folder(cbam, three):
    plain, against_max = cbam.json("compare"), cbam.json("compare", "--baseline=max")
    assert against_max["variants"][0]["verdict"] == "worse"
    assert cbam.json("compare", "--baseline", plain["variants"][1]["id"])["baseline"] == "max"
    assert cbam.json("compare", "--margin=5")["variants"][2]["verdict"] == "equivalent"
    early = cbam.json("compare", "--epoch=3")
    assert (early["variants"][1]["scores"], early["variants"][1]["train_seconds"]) == ([0.5] * 4, 3)
    assert len({each["output"] for each in (plain, against_max, early)}) == 3
    assert labels(
        cbam.json("compare", "--where=attention.pooling=Average", "--where=attention.pooling=null")
    ) == ["none", "avg+spatial reduction=4"]
    assert cbam.json("compare", "--where=seed=01", "--where=train.learning_rate=1e-3")["variants"][0][
        "seeds"
    ] == [1]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--baseline=median", "not among the variants: none, max"),
        ("--baseline=combination", "could be any of"),
        ("--epoch=11", "ends at epoch 10"),
        ("--split=validation", "no validation split"),
        ("--where=attention.poolng=max", "Did you mean attention.pooling?"),
        ("--where=train.epochs=99", "no run matches"),
        ("--margin=nan", "above 0"),
        ("--where=attention.pooling=median", "one of none, max"),
        ("--metric=top5", "must be one of accuracy"),
        ("--set=seed=1", "--where"),
    ],
)
def test_bad_questions(cbam, three, invent, option, message):
    for reduction in (1, 2):
        invent(f"attention.pooling=combination attention.reduction={reduction}", [0.9])
    assert message in cbam.refusal("compare", option)


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "macro_f1", "loss"])
def test_each_metric_is_read_under_its_own_name_and_direction(cbam, three, metric):
    none, better, _ = cbam.json("compare", "--metric", metric)["variants"]
    assert none["scores"] == [invented_scores(each)[f"test_{metric}"] for each in NONE]
    assert (better["verdict"], better["difference"] < 0) == ("better", metric == "loss")


def test_seeds_completes_what_a_shell_loop_stored(cbam, invent):
    invent("attention.pooling=none", {7: 0.9, 42: 0.9})
    invent("name=mine", {42: 0.9})
    found = cbam.json("compare", "--seeds=3", "--dry-run")["variants"]
    assert [(row["variant"], row["missing"]) for row in found] == [("none", [8]), ("mine", [7, 8])]
    assert cbam.json("compare", "--seeds=1", "--dry-run")["missing"] == 0


def test_a_report_goes_when_its_tables_change(cbam, three, invent):
    folder = cbam.folder / cbam.json("compare", "--report")["output"]
    (folder / "notes.txt").touch()
    cbam("compare", f"--runs={cbam.folder / 'runs'}")
    assert (folder / "report.html").exists()
    invent("attention.block=eca", NONE)
    cbam("compare")
    assert {path.stem for path in folder.iterdir()} == {"table", "notes"}


def test_other_data_get_their_own_table(cbam, three, invent):
    invent("data.name=cluttered-mnist", [0.5, 0.6, 0.7])
    found = cbam.json("compare")
    assert [table["data"] for table in found["tables"]] == ["mnist", "cluttered-mnist"]
    assert found["variants"][-1]["verdict"] == "baseline"


def test_one_seed_claims_nothing_and_a_copy_is_not_a_seed(cbam, invent):
    invent("attention.pooling=none", [0.5])
    shutil.copytree(invent("", [0.99]), cbam.folder / "runs/copy")
    found = cbam.json("compare")
    assert [(row["runs"], row["sd"], row["verdict"]) for row in found["variants"]] == [
        (1, None, "baseline"),
        (1, None, "untested"),
    ]
    assert found["tables"][0]["summary"].startswith("Nothing was shown")


def test_a_study_is_checked_before_it_trains(cbam, three):
    study = cbam.write("s.yaml", "study: {seeds: 4, vary: {attention.pooling: [none, max]}, baseline: max}")
    assert cbam.json("compare", study, "--where=attention.pooling=none")["baseline"] == "none"
    assert "no validation split" in cbam.refusal("compare", study, "--seeds=5", "--split=validation")


def test_settings_that_would_do_nothing_are_pointed_out(cbam):
    study = cbam.write("s.yaml", "study: {seeds: [0, 1], vary: {attention.spatial_kernel: [3, 7]}}")
    assert "attention.spatial_kernel has no effect" in cbam("compare", study, "--dry-run").stderr
    short = cbam.write("short.yaml", "study: {vary: {attention: [none, se]}}")
    assert "no effect" not in cbam("compare", short, "--dry-run").stderr
    assert "study.seeds lists the seeds" in cbam.refusal("compare", study, "--set=seed=100")


def test_partly_shared_seeds_are_pointed_out(cbam, invent):
    invent("attention.pooling=none", NONE)
    invent("", {1: 0.98, 2: 0.97, 3: 0.99, 9: 0.5})
    found = cbam.json("compare")
    assert found["variants"][1]["difference"] == pytest.approx(0.008)
    assert "the differences of max only the shared ones" in found["tables"][0]["notes"][1]


def test_names_hide_no_setting_and_mixed_devices_get_a_note(cbam, invent):
    invent("name=a model.width=8", [0.9])
    invent("name=b model.width=8 train.epochs=3", [0.9], device="gpu:0", versions={"keras": "3.17.0"})
    text = cbam("compare").stdout
    assert "max epochs=3" in text
    assert "Every row has width=8." in text
    assert "mix devices: cpu (a CPU), gpu (a CPU); keras versions: 3.16.0, 3.17.0" in text


@pytest.mark.parametrize(
    ("metric", "score"), [("accuracy", "80.00%"), ("balanced_accuracy", "50.00%"), ("macro_f1", "44.44%")]
)
def test_unequal_classes_show_what_guessing_scores(cbam, invent, metric, score):
    with edited(invent("", [0.9]) / "seed-0/result.json") as record:
        record["data"]["class_counts"] = {"train": [90, 10], "test": [20, 80]}
    assert f"the largest, b, scores {score}" in cbam("compare", "--metric", metric).stdout
    assert "the largest, b, scores 80.00%" in cbam("train").stdout


def test_two_versions_of_one_file_are_told_apart(cbam, invent, digits):
    arrays = dict(np.load(digits))
    for count in (100, 200):
        np.savez(cbam.folder / "d.npz", **{key: each[:count] for key, each in arrays.items()})
        invent(f"data.path={cbam.folder / 'd.npz'}", [count / 1000])
    titles = {row["mean"]: row["data"] for row in cbam.json("compare")["variants"]}
    assert titles[0.1].startswith("d.npz (earlier version ")
    assert titles[0.2].startswith("d.npz (current version ")


def test_dry_run_collapses_idle_settings_and_trains_nothing(cbam, three):
    study = cbam.write(
        "s.yaml",
        "study: {seeds: 5, vary: {attention.pooling: [none, combination], attention.merge: [gates, logits]}}",
    )
    found = cbam.json("compare", study, "--dry-run")
    assert labels(found) == ["none", "combination", "combination merge=logits"]
    assert (found["variants"][0]["missing"], found["missing"], found["finished"]) == ([4], 11, 4)
    assert len(cbam.finished()) == 12


def test_a_studys_named_baseline_is_its_first_row_of_that_name(cbam, three, invent):
    invent("attention.spatial=true", NONE)
    invent("attention.pooling=none attention.spatial=true", NONE)
    text = """
        study:
          seeds: 4
          variants: {plain: {attention.pooling: none}, M: {}}
          vary: {attention.spatial: [no, yes]}
          baseline: M
    """
    found = cbam.json("compare", cbam.write("s.yaml", text))
    assert (labels(found), found["baseline"]) == (["plain", "plain spatial=true", "M", "M spatial=true"], "M")


def test_a_closed_stdout_is_no_error(cbam, three):
    process = cbam.start("compare")
    process.stdout.close()
    assert "Error" not in process.stderr.read()
    assert process.wait() == 0
    assert "Error" not in cbam("compare", preexec_fn=lambda: os.closerange(0, 2)).stderr
    assert "max is better" in cbam("compare", preexec_fn=lambda: os.close(2)).stdout


def test_columns_and_sort_shape_the_table(cbam, three):
    shape = ["--columns=score,F1", "--columns=attention.spatial,parameters", "--sort=score"]
    _, header, *rows = cbam("compare", *shape).stdout.splitlines()[:5]
    assert header.split() == ["variant", "test", "%", "macro", "F1", "%", "spatial", "params"]
    assert rows[0].split() == ["max", "98.16", "±", "0.14", "78.16", "±", "0.14", "false", "100"]
    assert [row.split()[0] for row in rows] == ["max", "avg+spatial", "none"]
    assert cbam("compare", *shape, "--format=csv").stdout.startswith(
        "variant,mean,sd,macro_f1,attention.spatial,parameters\nmax,"
    )
    assert labels(cbam.json("compare", "--sort=loss"))[0] == "max"
    assert labels(cbam.json("compare", "--sort=-variant")) == ["none", "max", "avg+spatial reduction=4"]
    assert "--columns takes a metric" in cbam.refusal("compare", "--columns=scor")


def test_mixed_work_has_a_heading_for_each_family(cbam, three, invent):
    for pooling in ("none", "avg"):
        invent(f"attention.pooling={pooling} model.width=8 train.epochs=3", NONE)
    lines = cbam("compare").stdout.splitlines()
    start = lines.index("width=8 epochs=3:")
    assert [line.split()[:2] for line in lines[start + 1 : start + 3]] == [
        ["none", "97.15"],
        ["avg", "97.15"],
    ]
    assert "with the defaults:" in lines
    assert "avg width=8 epochs=3" in labels(cbam.json("compare"))


@pytest.mark.parametrize(("folds", "where"), [("none", ""), (3, ", in at least one fold")])
def test_an_inactive_gate_is_claimed_only_for_where_it_was_seen(cbam, folds, where):
    invent_runs(cbam.folder / "runs", [f"data.folds={folds}"], [0.9], inactive=["channel"])
    [table] = cbam.json("compare")["tables"]
    assert f"in 1 run, a gate (channel) is the same for every image{where}. " in " ".join(table["notes"])
