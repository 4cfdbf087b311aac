"""The files of a report, for code that must not pay for importing Matplotlib."""

import re
from pathlib import Path

REPORT = "report.html"
METHODS = "methods"
BIBLIOGRAPHY = "references.bib"
TABLES = ("data", "metrics", "classes", "mistakes", "cost")
MOST_DRAWN = 60  # variants; beyond that no figure can be read
MOST_CLASSES = 1000  # beyond that, nothing is written for each pair of classes, or of a class and an image
CAPTIONS = {
    "differences": "Differences from the baseline",
    "seeds": "Each seed",
    "curves": "Learning curves",
    "roc": "ROC curves, each class against the rest, averaged over the seeds",
    "confusion": "Confusion matrices, in per cent of the true class over all seeds",
    "mistakes": "The worst mistakes, over all variants and seeds",
    "cost": "Score against cost",
    "attention": "The last block's gates, on the same test images",
    "grad-cam": "Grad-CAM: the evidence for the true class, on the same test images",
}


def report_files(folder: Path) -> list[Path]:
    """Only ours: a user may keep notes beside them."""
    ours = rf"({'|'.join(CAPTIONS)})(-\d+)?\.(png|pdf)|({'|'.join([*TABLES, METHODS])})(-\d+)?\.(tex|csv)"
    return [
        path
        for path in folder.iterdir()
        if path.name in (REPORT, BIBLIOGRAPHY) or re.fullmatch(ours, path.name)
    ]
