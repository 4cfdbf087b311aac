"""Figures by class: ROC curves, confusion matrices and the worst mistakes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cbam_cli.analysis.classes import FALSE_RATES, Breakdown, Mistake
from cbam_cli.analysis.rows import Row
from cbam_cli.data.dataset import Integers, Pixels
from cbam_cli.report.drawing import BLUE, GREEN, GREY, ORANGE, RED, Panels
from cbam_cli.report.gate_sheet import Sheet
from cbam_cli.text.widths import ems

LOOKS = [*zip([BLUE, ORANGE, GREEN, RED] * 2, ["-", "--", "-.", ":", ":", "-.", "--", "-"], strict=True)]
MOST_CONFUSED = 100  # classes in a matrix
MOST_NAMED, MOST_COUNTED = 20, 10
MISTAKES_ACROSS = 6


def roc_curves(breakdowns: Mapping[Row, Breakdown]) -> Figure:
    classes = next(iter(breakdowns)).result.data.classes
    is_named = len(classes) <= len(LOOKS)
    panels = Panels([row.label for row in breakdowns], 2.1, "false positive rate", "true positive rate")
    lines: list[Any] = []
    for axes, breakdown in zip(panels.axes, breakdowns.values(), strict=True):
        curves = breakdown.true_rates
        axes.plot([0, 1], [0, 1], color="#dddddd", linewidth=0.8)
        if is_named:
            lines = [
                axes.plot(
                    np.append(0, FALSE_RATES),
                    np.append(0, curve),
                    color=colour,
                    linestyle=line,
                    linewidth=1.2,
                )[0]
                for curve, (colour, line) in zip(curves, LOOKS, strict=False)
            ]
        elif len(curves := curves[~np.isnan(curves[:, 0])]):
            band = axes.fill_between(
                FALSE_RATES, curves.min(axis=0), curves.max(axis=0), color=BLUE, alpha=0.2, linewidth=0
            )
            lines = [*axes.plot(FALSE_RATES, curves.mean(axis=0), color=BLUE), band]
        if not np.isnan(areas := breakdown.scores["AUROC"]).all():
            axes.text(
                0.97, 0.04, f"mean AUROC {100 * np.nanmean(areas):.2f}%", ha="right", size=7, color=GREY
            )
        axes.set(xlim=(-0.02, 1), ylim=(0, 1.02), xticks=(0, 0.5, 1), yticks=(0, 0.5, 1))
    if lines:
        panels.legend(
            lines, classes if is_named else [f"the mean of {len(classes):,} classes", "their range"]
        )
    return panels.figure


def confusion_matrices(
    answers: Mapping[str, Integers], classes: Sequence[str], counts: bool = False
) -> Figure:
    """`answers` has the true and the guessed classes, by title. Cells show `counts`, or else per cent."""
    every = np.concatenate(list(answers.values()))
    errors = np.bincount(every[every[:, 0] != every[:, 1]].ravel(), minlength=len(classes))
    shown = np.sort(np.argsort(-errors, kind="stable")[:MOST_CONFUSED])
    are_short = len(shown) <= MOST_NAMED and max(ems(classes[each]) for each in shown) <= 1.5
    names = [classes[each] if are_short else str(each + 1) for each in shown]
    which = f" (the {len(shown)} most confused)" if len(shown) < len(classes) else ""
    side = 4.4 if len(answers) == 1 else 2.1 if len(shown) <= 6 else 2.8
    panels = Panels(list(answers), side, f"predicted class{which}", "true class")
    for axes, pairs in zip(panels.axes, answers.values(), strict=True):
        image = _matrix(axes, pairs, shown, names, counts)
    panels.colour_bar(image, "% of the true class")
    if not are_short:
        keys = [f"{name}: {classes[each]}" for name, each in zip(names, shown, strict=True)]
        panels.legend([], keys if len(shown) <= MOST_NAMED else ["classes count from 1, in table order"])
    return panels.figure


def _matrix(axes: Axes, pairs: Integers, shown: Integers, names: list[str], counts: bool) -> object:
    cells = np.zeros((len(shown), len(shown)), np.int64)
    np.add.at(cells, tuple(np.searchsorted(shown, pairs[np.isin(pairs, shown).all(axis=1)]).T), 1)
    shares = cells / np.maximum(1, np.bincount(pairs[:, 0], minlength=shown[-1] + 1)[shown, None])
    ticks = range(0, len(shown), 1 if len(shown) <= 12 else -(-len(shown) // 6))
    axes.set_xticks(ticks, [names[tick] for tick in ticks])
    axes.set_yticks(ticks, [names[tick] for tick in ticks])
    if len(shown) <= MOST_COUNTED:
        for row, column in np.argwhere(cells if counts else shares >= 0.005):
            text = f"{cells[row, column]}" if counts else f"{100 * shares[row, column]:.0f}"
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, text, ha="center", va="center", size=7, color=colour)
    return axes.imshow(100 * shares, cmap="Blues", vmin=0, vmax=100, aspect="auto", interpolation="nearest")


def mistake_sheet(mistakes: Sequence[Mistake], images: Pixels, classes: Sequence[str]) -> Figure:
    sheet = Sheet(columns=MISTAKES_ACROSS, margin=0)
    for start in range(0, len(mistakes), MISTAKES_ACROSS):
        captions = [
            f"{str(each.image).rpartition('/')[2]}\nis {classes[each.label]}\ngot {classes[each.guess]}"
            for each in mistakes[start : start + MISTAKES_ACROSS]
        ]
        sheet.images(list(images[start : start + MISTAKES_ACROSS]), captions, "")
    return sheet.finished()
