"""The figures of a comparison. Variants are told apart by position and name, never by colour alone."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from cbam_cli.analysis.comparison import Group
from cbam_cli.analysis.rows import Row
from cbam_cli.errors import InputError
from cbam_cli.report.drawing import BLUE, GREEN, GREY, RED, Panels
from cbam_cli.report.gate_sheet import Sheet
from cbam_cli.runs.gate_file import read_gates
from cbam_cli.text.widths import wrapped

VERDICT_COLOURS = {"better": GREEN, "worse": RED}


def differences(group: Group) -> Figure:
    figure, axes = _by_variant(group)
    scale, margin = _scale(group), group.question.margin / 100
    axes.axvspan(-margin * scale, margin * scale, color="#eeeeee")
    axes.axvline(0, color=GREY, linewidth=0.8)
    for position, row in enumerate(group.rows):
        judgement = row.judgement
        colour = VERDICT_COLOURS.get(judgement.verdict, BLUE if judgement.test else GREY)
        if judgement.test:
            axes.plot([judgement.test.low * scale, judgement.test.high * scale], [position] * 2, color=colour)
        axes.plot((judgement.difference or 0) * scale, position, "o", color=colour)
        axes.text(1.02, position, judgement.verdict, transform=axes.get_yaxis_transform(), va="center")
    baselines = {row.baseline.label for row in group.rows}
    against = wrapped(min(baselines), 40, 1) if len(baselines) == 1 else "each row's baseline"
    unit = "" if scale == 1 else ", points"
    axes.set_xlabel(
        f"{group.question.title} minus {against}{unit}\n(95% interval; the grey band is the margin)"
    )
    return figure


def seeds(group: Group) -> Figure:
    figure, axes = _by_variant(group)
    for position, row in enumerate(group.rows):
        scores = np.array(list(row.scores.values())) * _scale(group)
        # So that ties show.
        spread = np.linspace(-0.22, 0.22, len(scores)) if len(scores) > 1 else np.zeros(1)
        faces = ["white" if run.result.inactive else BLUE for run in row.runs]
        axes.scatter(scores, position + spread, s=18, facecolors=faces, edgecolors=BLUE)
        axes.vlines(scores.mean(), position - 0.35, position + 0.35, color="black")
    axes.set_xlabel(
        f"{_axis_name(group)}\n(a dot is a seed, hollow if a gate is inactive; the bar is the mean)"
    )
    return figure


def cost(group: Group) -> Figure:
    # The space keeps Matplotlib from hiding a name that starts with an underscore.
    names = [f" {wrapped(row.label, 50)}" for row in group.rows]
    figure = Figure(
        (9, max(3.2, 0.6 + 0.17 * sum(1 + name.count("\n") for name in names))), layout="constrained"
    )
    panels = figure.subplots(1, 2, sharey=True)
    for axes, key in zip(panels, ("parameters", "multiply_adds"), strict=True):
        for index, row in enumerate(group.rows):
            look = {"marker": "os^DvP"[index % 6], "color": (BLUE, RED, GREEN, "black")[index // 6 % 4]}
            axes.plot(
                getattr(row.result, key) or math.nan,
                row.mean * _scale(group),
                linestyle="",
                fillstyle="none",
                label=row.label,
                **look,
            )
        axes.set_xlabel(key.replace("_", "-"))
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    panels[0].set_ylabel(f"mean {_axis_name(group)}")
    figure.legend(panels[0].lines, names, loc="outside right upper", fontsize=7)
    return figure


def curves(group: Group) -> Figure:
    split = "validation" if all(row.result.has_validation for row in group.rows) else "test"
    across = "epoch (the band is ± 1 sd over seeds; the dashed line is the baseline)"
    panels = Panels(
        [row.label for row in group.rows], 2.1, across, _axis_name(group).replace(group.question.split, split)
    )
    for axes, row in zip(panels.axes, group.rows, strict=True):
        _curve(axes, row.baseline, split, GREY, band=False)
        _curve(axes, row, split, BLUE, band=True)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(4))
    limits = np.array([axes.axis() for axes in panels.axes])
    for axes in panels.axes:
        axes.axis((limits[:, 0].min(), limits[:, 1].max(), limits[:, 2].min(), limits[:, 3].max()))
    return panels.figure


def on_samples(group: Group, problems: list[str], is_grad_cam: bool) -> Figure:
    """Each variant's Grad-CAM or its last block's gates, for the lowest seed that it has."""
    sheet, shown = Sheet(), None
    for row in group.rows:
        run = row.runs[0]
        try:
            samples = read_gates(run)
        except InputError as error:
            problems.append(f"{error}. The report lacks its pictures")
            sheet.remark(row.label, "its stored gates could not be read")
            continue
        if shown != samples.images.tobytes():
            shown, classes = samples.images.tobytes(), run.result.data.classes
            sheet.images(list(samples.images), [classes[label] for label in samples.labels])
        if is_grad_cam:
            if samples.grad_cam:
                sheet.grad_cam(row.label, samples.grad_cam, samples.images, range(len(samples.images)))
            else:
                sheet.remark(row.label, "stored without Grad-CAM; `cbam show` draws it")
            continue
        if not samples.maps:
            sheet.remark(row.label, "no attention gate")
        for gate in samples.maps:
            if gate.name.rpartition(".")[0] == samples.maps[-1].name.rpartition(".")[0]:
                state = ", inactive" if gate.name in run.result.inactive else ""
                which = f"{gate.name.rpartition('.')[2]}, seed\N{NO-BREAK SPACE}{run.result.seed}{state}"
                label = f"{wrapped(row.label, 100, 1)}: {which}"
                sheet.gate(label, gate, samples.images, range(len(samples.images)))
    return sheet.finished()


def _by_variant(group: Group) -> tuple[Figure, Axes]:
    names = [wrapped(row.label, 50) for row in group.rows]
    pitch = 0.36 if any("\n" in name for name in names) else 0.28
    figure = Figure((8, 1 + pitch * len(names)), layout="constrained")
    axes = figure.subplots()
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    for boundary in range(1, len(names)):
        axes.axhline(boundary - 0.5, color="#dddddd", linewidth=0.5)
    return figure, axes


def _curve(axes: Axes, row: Row, split: str, colour: str, band: bool) -> None:
    metric = row.question.measure
    scores = [[epoch.score(split, metric.name) for epoch in history] for history in row.histories]
    shortest = min(map(len, scores))  # they differ if train.epochs is tuned
    values = np.array([each[:shortest] for each in scores], float) * metric.scale
    epochs, mean = np.arange(1, values.shape[1] + 1), values.mean(axis=0)
    axes.plot(
        epochs, mean, color=colour, linestyle="-" if band else "--", linewidth=1.2, marker="." if band else ""
    )
    if band and len(values) > 1:
        spread = values.std(axis=0, ddof=1)
        axes.fill_between(epochs, mean - spread, mean + spread, color=colour, alpha=0.25, linewidth=0)


def _scale(group: Group) -> float:
    return group.question.measure.scale


def _axis_name(group: Group) -> str:
    return group.question.title + ("" if _scale(group) == 1 else ", %")
