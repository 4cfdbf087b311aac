"""The pictures that `cbam show` draws of one run."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cbam_cli.inspection.findings import Examination
from cbam_cli.report.class_figures import confusion_matrices
from cbam_cli.report.drawing import BLUE, GREEN, ORANGE, save, style
from cbam_cli.report.gate_sheet import Sheet
from cbam_cli.runs.records import Result
from cbam_cli.text.widths import wrapped

SPLIT_LOOKS = {"train": (ORANGE, "s"), "validation": (GREEN, "^"), "test": (BLUE, "o")}


def draw_run(result: Result, found: Examination, folder: Path) -> list[Path]:
    with style():
        figures = {
            "attention": _attention(result, found),
            "grad-cam": _grad_cam(result, found),
            "curves": curves(result),
            "confusion": confusion_matrices(
                {f"{result.variant}: test images": found.answers}, result.data.classes, counts=True
            ),
        }
        return [save(figure, folder / f"{name}.png") for name, figure in figures.items()]


def _parts(result: Result, found: Examination) -> list[tuple[str, range, list[str]]]:
    """The heading, the samples' rows and their captions, for the examples and for any mistakes."""
    samples = found.samples

    def name(label: int) -> str:
        return result.data.classes[label]

    examples, mistakes = range(found.example_count), range(found.example_count, len(samples.labels))
    heading = f"{result.variant}, seed {result.seed}: test images of each class"
    parts = [(heading, examples, [name(samples.labels[row]) for row in examples])]
    if mistakes:
        captions = [f"is {name(samples.labels[row])}\ngot {name(found.guesses[row])}" for row in mistakes]
        parts.append(("The worst mistakes", mistakes, captions))
    return parts


def _grad_cam(result: Result, found: Examination) -> Figure:
    sheet, samples = Sheet(), found.samples
    for (heading, rows, captions), which in zip(_parts(result, found), ("true", "wrong"), strict=False):
        sheet.heading(heading)
        sheet.images([samples.images[row] for row in rows], captions)
        if samples.grad_cam:
            sheet.grad_cam(f"evidence for the {which} class", samples.grad_cam, samples.images, rows)
    return sheet.finished()


def _attention(result: Result, found: Examination) -> Figure:
    sheet, samples, classes = Sheet(), found.samples, result.data.classes
    labels = {gate.name: f"{gate.name} (inactive)" if gate.inactive else gate.name for gate in found.gates}
    for heading, rows, captions in _parts(result, found):
        sheet.heading(heading)
        sheet.images([samples.images[row] for row in rows], captions)
        for gate in (each for each in samples.maps if each.is_spatial):
            sheet.gate(labels.get(gate.name, gate.name), gate, samples.images, rows)
            sheet.gate_alone(gate, samples.images, rows)
    if not any(gate.is_spatial for gate in samples.maps):
        sheet.remark("", f"This run has no {'gate over positions' if found.gates else 'attention gate'}.")
    for finding in found.gates:
        if finding.by_class is not None:
            sheet.heading(f"{labels[finding.name]}: the mean gate of each class (down) and channel (across)")
            sheet.class_map(finding.by_class, classes)
    return sheet.finished()


def curves(result: Result) -> Figure:
    figure = Figure((8, 3.2), layout="constrained")
    figure.suptitle(wrapped(f"{result.variant}, seed {result.seed}", 90))
    for axes, metric, scale in zip(figure.subplots(1, 2), ("accuracy", "loss"), (100, 1), strict=True):
        for split, (colour, marker) in SPLIT_LOOKS.items():
            scores = {each.epoch: each.score(split, metric) for each in result.history}
            if points := [(epoch, scale * score) for epoch, score in scores.items() if score is not None]:
                axes.plot(
                    *zip(*points, strict=True),
                    color=colour,
                    marker=marker,
                    markersize=4,
                    markevery=-(-len(points) // 30),
                    label=split,
                )
        axes.set(xlabel="epoch", ylabel="accuracy, %" if metric == "accuracy" else metric)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")
    return figure
