"""The files of a report, for code that must not pay for importing Matplotlib."""

import re
from pathlib import Path

REPORT = "report.html"
MOST_DRAWN = 60  # variants; beyond that no figure can be read
CAPTIONS = {
    "differences": "Differences from the baseline",
    "seeds": "Each seed",
    "curves": "Learning curves",
    "cost": "Score against cost",
    "attention": "The last block's gates, on the same test images",
    "grad-cam": "Grad-CAM: the evidence for the true class, on the same test images",
}


def report_files(folder: Path) -> list[Path]:
    """Only ours: a user may keep notes beside them."""
    figure = re.compile(rf"({'|'.join(CAPTIONS)})(-\d+)?\.(png|pdf)")
    return [path for path in folder.iterdir() if path.name == REPORT or figure.fullmatch(path.name)]
