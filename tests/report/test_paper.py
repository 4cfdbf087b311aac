"""What a report gives a paper, checked against the runs and against scikit-learn."""

import csv
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image
from sklearn import metrics

import cbam_cli
from cbam_cli.analysis.classes import FALSE_RATES, roc
from cbam_cli.plugins import BACKBONES, BLOCKS
from cbam_cli.report import citations
from cbam_cli.text.widths import ems, wrapped
from tests.helpers import Cbam

CLASSES = {3: "three_written_in_a_hurry & 50% more words than fit", 5: "five", 8: "eight"}
STUDY = """
    data: {path: scans, folds: 2}
    train: {epochs: 2, schedule: cosine}
    study:
      seeds: 3
      variants: {plain: {attention: none}, +SE: {attention: se}}
      tune: {train.learning_rate: [0.001, 0.004]}
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory, mnist):
    """60 training and 20 test digits of each class. Two of the test images are also in training."""
    with Cbam(tmp_path_factory.mktemp("paper")) as cbam:
        for digit, name in CLASSES.items():
            images = mnist.train.images[mnist.train.labels == digit][:80, ..., 0]
            images[60] = images[60] if digit == 8 else images[0]
            for index, pixels in enumerate(images):
                path = cbam.write(f"scans/{'train' if index < 60 else 'test'}/{name}/{index}.png", b"")
                Image.fromarray(pixels).save(path)
        result = cbam("compare", cbam.write("study.yaml", STUDY), "--report", "--quiet")
        assert result.stderr == ""
        [cbam.report] = (cbam.folder / "runs/comparisons").iterdir()
        yield cbam


def records(study, name):
    return list(csv.DictReader((study.report / f"{name}.csv").read_text("utf-8").splitlines()))


def predictions(study, label):
    return [
        cbam_cli.open_run(label, seed=seed, runs=study.folder / "runs").predictions() for seed in range(3)
    ]


def test_the_methods_are_true_of_the_runs_and_cite_what_was_used(study):
    text = (study.report / "methods.tex").read_text("utf-8")
    for fact in (
        "240 images in 3 classes",
        "238 distinct",
        "2 of the 60 test images had a copy in training",
        r"used at 28$\times$28 pixels; all 240 images were cross-validated in 2 stratified folds",
        r"about 20\% of the training images",
        r"no attention and squeeze-and-excitation~\cite{hu2018squeeze}",
        "for 2 epochs in batches of 32 with Adam",
        "cosine",
        "from 0.001 and 0.004 by validation accuracy, anew in each variant, seed and fold",
        "over 3 seeds",
        "against the baseline (plain)",
        "over 1 comparison,",
    ):
        assert fact in text
    assert "at a learning rate" not in text
    entries = re.findall(r"@\w+\{(\w+),", (study.report / "references.bib").read_text("utf-8"))
    assert set(entries) == set(re.findall(r"\\cite\{(\w+)\}", text))
    assert "(Hu et al., 2018)" in (study.report / "report.html").read_text("utf-8")


def test_every_built_in_reference_has_an_entry():
    keys = {entry.reference for entry in (*BLOCKS.values(), *BACKBONES.values())} - {None}
    assert all(key in citations.bibtex(citations.cite(key)) for key in keys)


def test_the_tables_match_scikit_learn(study):
    assert [(each["train"], each["test"], each["all"]) for each in records(study, "data")] == [
        ("60", "20", "80")
    ] * 3
    runs = predictions(study, "+SE")
    by_class = [
        metrics.precision_recall_fscore_support(each.labels, each.probabilities.argmax(1)) for each in runs
    ]
    areas = [
        metrics.roc_auc_score(each.labels, each.probabilities, multi_class="ovr", average=None)
        for each in runs
    ]
    expected = dict(zip(("precision", "recall", "f1"), np.mean(by_class, axis=0), strict=False))
    expected["auroc"] = np.mean(areas, axis=0)
    rows, [_, overall] = (
        [each for each in records(study, "classes") if each["variant"] == "+SE"],
        records(study, "metrics"),
    )
    assert [each["class"] for each in rows] == runs[0].classes
    for key, values in expected.items():
        assert [float(each[key]) for each in rows] == pytest.approx(values)
        assert float(overall[key]) == pytest.approx(values.mean())
    assert np.mean([float(each["specificity"]) for each in rows]) == pytest.approx(
        float(overall["specificity"])
    )
    assert [each["verdict_on"] for each in records(study, "metrics")] == ["accuracy"] * 2
    costs = records(study, "cost")
    assert int(costs[1]["parameters"]) - int(costs[0]["parameters"]) == 49
    assert all(float(each["inference_ms"]) > 0 for each in costs)


def test_the_worst_mistake_is_named(study):
    runs = [*predictions(study, "plain"), *predictions(study, "+SE")]
    chances = np.mean([each.probabilities[np.arange(240), each.labels] for each in runs], axis=0)
    worst = records(study, "mistakes")[0]
    assert (worst["image"], float(worst["true_probability"])) == (
        runs[0].images[chances.argmin()],
        pytest.approx(chances.min()),
    )
    assert worst["class"] == worst["image"].split("/")[1] != worst["predicted"]
    for name in ("roc", "confusion", "mistakes", "grad-cam", "differences"):
        assert (study.report / f"{name}.pdf").read_bytes().startswith(b"%PDF")


def test_a_curve_matches_scikit_learn_with_ties():
    random = np.random.default_rng(0)
    is_member = random.random(500) < 0.3
    scores = (random.normal(size=500) + is_member).round(1)
    false, true, _ = metrics.roc_curve(is_member, scores, drop_intermediate=False)
    np.testing.assert_allclose(roc(scores, is_member), np.interp(FALSE_RATES, false, true))


def test_stored_runs_keep_their_names_unless_a_config_asks_for_them(study):
    assert [row["variant"] for row in study.json("runs")["variants"]] == ["plain", "+SE"]
    assert study.json("compare", "--baseline=avg", "--dry-run")["missing"] == 0
    unnamed = STUDY.replace(
        "variants: {plain: {attention: none}, +SE: {attention: se}}", "vary: {attention.pooling: [none, avg]}"
    )
    found = study.json("compare", study.write("unnamed.yaml", unnamed), "--dry-run")
    assert ([row["variant"] for row in found["variants"]], found["missing"]) == (["none", "avg"], 0)


def test_a_tuned_keys_column_has_the_choice(study):
    rows = cbam_cli.compare(
        study.folder / "runs", runs=study.folder / "shaped", columns="train.learning_rate", quiet=True
    )
    assert [row[1] for row in rows.tables()[0].rows] == [
        str(row["tuned"]["train.learning_rate"]) for row in rows.rows
    ]


def test_captions_give_the_method_and_no_advice(study):
    for name in ("table", "data", "metrics", "classes", "mistakes", "cost"):
        text = (study.report / f"{name}.tex").read_text("utf-8")
        assert re.search(r"\\caption\{.+\.\}\\label\{tab:scans-\w+\}", text)
        assert not re.search(r"margin|cbam|data\.folds|more images|fresh seeds", text)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_every_table_fits_the_page(study, columns, tmp_path):
    tables = "".join(path.read_text("utf-8") for path in study.report.glob("*.tex") if path.stem != "methods")
    paper = rf"\documentclass[{columns}]{{article}}\usepackage{{booktabs}}"
    paper += rf"\begin{{document}}{tables}\end{{document}}"
    (tmp_path / "paper.tex").write_text(paper, "utf-8")
    command = ["pdflatex", "-halt-on-error", "paper.tex"]
    log = subprocess.run(
        command, cwd=tmp_path, check=True, stdin=subprocess.DEVNULL, capture_output=True
    ).stdout
    assert not re.search(rb"Overfull|too large", log)


@pytest.mark.parametrize(
    "name", ["Tomato___Spider_mites Two-spotted_spider_mite 17", "W" * 40 + "17", "猫" * 30 + "17"]
)
@pytest.mark.parametrize("lines", [1, 3])
def test_a_long_name_fits_its_room_and_keeps_its_end(name, lines):
    found = wrapped(name, 12, lines).splitlines()
    assert len(found) == lines
    assert max(map(ems, found)) <= 6.05
    assert found[-1].endswith("17")
