"""Whatever a user typed stays text, in every format."""

import csv
import io
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from tests.helpers import invent_runs

HOSTILE = ["=1+1", "<b>x</b>", "a_b & 50%", "[red]", "a|b", "../x", r"$\frac$ *é* `x` {#~^}", "_x_"]


@pytest.fixture
def hostile(cbam):
    for width, name in enumerate(HOSTILE, 1):
        invent_runs(
            cbam.folder / "runs", [f"name={name}", f"model.width={width}"], [0.9, 0.91, 0.93 + width / 1000]
        )


def test_names_stay_text(cbam, hostile):
    assert [row["variant"] for row in cbam.json("compare")["variants"]] == HOSTILE
    assert all(name in cbam("compare").stdout for name in HOSTILE[:4])
    cells = [row["variant"] for row in csv.DictReader(io.StringIO(cbam("compare", "--format=csv").stdout))]
    assert cells == ["'=1+1", *HOSTILE[1:]]
    tokens = MarkdownIt().enable("table").parse(cbam("compare", "--format=markdown").stdout)
    texts = [
        [(child.type, child.content) for child in token.children]
        for token in tokens
        if token.type == "inline"
    ]
    assert all([("text", name)] in texts for name in HOSTILE)
    assert r"a\_b \& 50\%" in cbam("compare", "--format=latex").stdout
    page = (cbam.folder / cbam.json("compare", "--report")["output"] / "report.html").read_text("utf-8")
    assert "&lt;b&gt;x" in page
    assert "<b>" not in page


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles(cbam, hostile):
    table = cbam("compare", "--format=latex").stdout
    cbam.write(
        "paper.tex",
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{table}\end{{document}}",
    )
    subprocess.run(
        ["pdflatex", "-halt-on-error", "paper.tex"], cwd=cbam.folder, check=True, stdin=subprocess.DEVNULL
    )
    assert (cbam.folder / "paper.pdf").exists()
