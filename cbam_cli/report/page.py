"""A comparison's report: one page that works offline, and beside it each part as a paper would take it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml
from matplotlib.figure import Figure

from cbam_cli import __version__
from cbam_cli.analysis.classes import Breakdown, Mistake, worst_mistakes
from cbam_cli.analysis.comparison import Group
from cbam_cli.analysis.rows import Row
from cbam_cli.errors import InputError
from cbam_cli.execution.stored_data import scored_images
from cbam_cli.execution.timing import Timings
from cbam_cli.plugins import BACKBONES
from cbam_cli.report import citations, class_figures, drawing, paper_tables, study_figures
from cbam_cli.report.comparison_tables import label_of
from cbam_cli.report.file_names import BIBLIOGRAPHY, CAPTIONS, METHODS, MOST_DRAWN, REPORT
from cbam_cli.report.html import rendered
from cbam_cli.report.methods import methods
from cbam_cli.report.sentences import some
from cbam_cli.runs.gate_file import read_gates
from cbam_cli.system.files import write_text
from cbam_cli.text.latex import as_latex
from cbam_cli.text.tables import Table, as_csv

MISTAKES = 12


def write_report(
    groups: list[Group], tables: list[Table], folder: Path, command: str, timings: Timings
) -> list[str]:
    """`tables` are the groups' main ones. Returns what it could not include."""
    problems: list[str] = []
    sections, prose = [], ""
    for number, (group, table) in enumerate(zip(groups, tables, strict=True), 1):
        sections.append({"table": table, "variants": [*map(_details, group.rows)]})
        if group.rows:
            section = _Section(group, folder, f"-{number}" if len(groups) > 1 else "", problems)
            paragraph = methods(
                group, has_grad_cam=len(group.rows) <= MOST_DRAWN and any(map(_has_grad_cam, group.rows))
            )
            write_text(folder / f"{METHODS}{section.suffix}.tex", citations.in_latex(paragraph) + "\n")
            sections[-1] |= {"methods": citations.in_plain(paragraph), **section.parts(timings)}
            prose += paragraph
    write_text(folder / BIBLIOGRAPHY, citations.bibtex(prose))
    problems = list(dict.fromkeys([*problems, *timings.problems]))
    values = {
        "command": command,
        "version": __version__,
        "problems": problems,
        "bibtex": citations.bibtex(prose),
    }
    write_text(folder / REPORT, rendered("report", sections=sections, **values))
    return problems


@dataclass
class _Section:
    group: Group
    folder: Path
    suffix: str  # of its files' names
    problems: list[str]

    def parts(self, timings: Timings) -> dict[str, Any]:
        """Saves each table and figure, and returns them by name."""
        group, breakdowns = self.group, self._breakdowns()
        mistakes = worst_mistakes(list(breakdowns.values()), MISTAKES) if breakdowns else []
        seconds = {
            row: timings.seconds[row.runs[0].folder]
            for row in group.rows
            if row.runs[0].folder in timings.seconds
        }
        tables = {
            "data": paper_tables.data_table(group),
            "metrics": paper_tables.metric_table(group),
            "cost": paper_tables.cost_table(group, seconds, timings.hardware),
        }
        if breakdowns:
            tables["classes"] = paper_tables.class_table(group, breakdowns)
        if mistakes:
            tables["mistakes"] = paper_tables.mistake_table(group, mistakes)
        for name, (table, records) in tables.items():
            labelled = replace(table, label=label_of(group, name) + self.suffix)
            write_text(self.folder / f"{name}{self.suffix}.tex", as_latex(labelled))
            write_text(self.folder / f"{name}{self.suffix}.csv", as_csv(records))
        figures = {}
        if len(group.rows) > MOST_DRAWN:
            self.problems.append(f"figures are drawn for up to {MOST_DRAWN} variants. Pick some with --where")
        else:
            with drawing.style():
                figures = {
                    name: self._saved(name, figure) for name, figure in self._figures(breakdowns, mistakes)
                }
        return {"tables": {name: table for name, (table, _) in tables.items()}, "figures": figures}

    def _breakdowns(self) -> dict[Row, Breakdown]:
        found = {}
        for row in self.group.rows:
            try:
                if answers := row.answers():
                    found[row] = Breakdown.of(answers)
            except InputError as error:
                self.problems.append(str(error))
        if lacking := [row.label for row in self.group.rows if row not in found]:
            self.problems.append(
                f"scores by class need predictions for each image, and there are none for {some(lacking)}"
            )
        return found

    def _figures(
        self, breakdowns: dict[Row, Breakdown], mistakes: list[Mistake]
    ) -> Iterator[tuple[str, Figure]]:
        group, classes = self.group, self.group.rows[0].result.data.classes
        yield "differences", study_figures.differences(group)
        yield "seeds", study_figures.seeds(group)
        yield "curves", study_figures.curves(group)
        yield "cost", study_figures.cost(group)
        yield "attention", study_figures.on_samples(group, self.problems, is_grad_cam=False)
        yield "grad-cam", study_figures.on_samples(group, self.problems, is_grad_cam=True)
        if breakdowns:
            yield "roc", class_figures.roc_curves(breakdowns)
            yield (
                "confusion",
                class_figures.confusion_matrices(
                    {row.label: each.answers for row, each in breakdowns.items()}, classes
                ),
            )
        if mistakes:
            try:
                images = scored_images(
                    next(iter(breakdowns)).result, group.question.split, [each.image for each in mistakes]
                )
            except InputError as error:
                self.problems.append(f"the mistakes cannot be drawn: {error}")
            else:
                yield "mistakes", class_figures.mistake_sheet(mistakes, images, classes)

    def _saved(self, name: str, figure: Figure) -> dict[str, Any]:
        png = drawing.save(figure, self.folder / f"{name}{self.suffix}.png")
        figure.set_layout_engine("none")  # the PDF keeps the layout just found
        drawing.save(figure, png.with_suffix(".pdf"))
        return {"caption": CAPTIONS[name], "png": png.read_bytes()}


def _has_grad_cam(row: Row) -> bool:
    with suppress(InputError):  # the figure reports it
        return read_gates(row.runs[0]).grad_cam is not None
    return False


def _details(row: Row) -> dict[str, Any]:
    results, backbone = [run.result for run in row.runs], BACKBONES.get(row.spec.config.model.backbone)
    published = backbone.published if backbone else None
    is_published = published and published.sha256 == row.spec.weights
    return {
        "label": row.label,
        "id": row.spec.id,
        "seeds": ", ".join(map(str, row.scores)),
        "config": yaml.safe_dump(
            row.config, sort_keys=False, default_flow_style=None, allow_unicode=True, width=200
        ),
        "devices": sorted({f"{each.device} ({each.hardware})" for each in results}),
        "versions": sorted(
            {f"{name} {version}" for each in results for name, version in each.versions.items()}
        ),
        "plugins": list(row.spec.plugins),
        "weights": [f"weights {published.repository} ({published.licence})"]
        if published and is_published
        else [],
    }
