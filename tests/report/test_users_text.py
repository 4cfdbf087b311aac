"""Whatever a user typed stays text, in every format."""

import csv
import io
import shutil
import subprocess

import numpy as np
import pytest
from markdown_it import MarkdownIt
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font

from cbam_cli.report import drawing
from cbam_cli.report.gate_sheet import Sheet
from cbam_cli.text.tables import as_csv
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


def test_a_name_that_cannot_run_reaches_a_csv_as_typed():
    harmless = ["+CBAM", "-spatial", "+ SE reduction=4"]
    formulas = ["+A1", "+SUM(1,2)", "-1+2", "+cmd|' /C calc'!A0", "@x", "=x", " +x"]
    cells = [
        each for [each] in csv.reader(as_csv([{"name": each} for each in harmless + formulas]).splitlines())
    ]
    assert cells == ["name", *harmless, *(f"'{each}" for each in formulas)]


def test_a_script_that_the_default_font_lacks_is_drawn_in_another():
    figure = Figure()
    text = figure.text(0, 0, "a 猫")
    if not any(FT2Font(path).get_char_index(0x732B) for path in font_manager.findSystemFonts()):
        pytest.skip("needs a Chinese font")
    drawing.png(figure)
    fonts = [FT2Font(font_manager.findfont(family)) for family in text.get_fontfamily()]
    assert fonts[0].family_name == "DejaVu Sans"
    assert any(font.get_char_index(0x732B) for font in fonts)


def test_long_class_names_stand_whole_over_their_pictures():
    names = [f"Tomato___Spider_mites_{kind}_on_the_lower_leaf" for kind in ("two-spotted", "red")]
    sheet = Sheet(columns=10)
    sheet.images([np.zeros((8, 8, 1), np.uint8)] * 2, names, "")
    assert [each.get_text().replace("\n", "") for each in sheet.finished().axes[0].texts[:2]] == names
