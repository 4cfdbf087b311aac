"""report.html: one file that works offline, made only from what the runs stored."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import yaml

from cbam_cli import __version__
from cbam_cli.analysis import drawing, study_figures
from cbam_cli.analysis.comparison import Group, Row
from cbam_cli.analysis.formats import table_of
from cbam_cli.store.files import write_text

MOST_DRAWN = 60  # variants; beyond that no figure can be read
CAPTIONS = {
    "differences": "Differences from the baseline",
    "seeds": "Each seed",
    "curves": "Learning curves",
    "cost": "Score against cost",
    "attention": "The last block's gates, on the same test images",
}


def write_report(groups: list[Group], folder: Path, command: str) -> list[str]:
    """Also saves each figure as PNG and PDF. Returns what it could not include."""
    problems: list[str] = []
    sections = []
    for number, group in enumerate(groups, 1):
        suffix = f"-{number}" if len(groups) > 1 else ""
        figures = _figures(group, folder, suffix, problems) if 0 < len(group.rows) <= MOST_DRAWN else []
        if len(group.rows) > MOST_DRAWN:
            problems.append(f"figures are drawn for up to {MOST_DRAWN} variants. Pick some with --where")
        sections.append(
            {"table": table_of(group), "figures": figures, "variants": [*map(_details, group.rows)]}
        )
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cbam_cli.analysis", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html.jinja").render(
        sections=sections, command=command, version=__version__, problems=problems
    )
    write_text(folder / "report.html", page)
    return problems


def _figures(group: Group, folder: Path, suffix: str, problems: list[str]) -> list[dict[str, str]]:
    embedded = []
    with drawing.style():
        for name, caption in CAPTIONS.items():
            figure = (
                study_figures.attention(group, problems)
                if name == "attention"
                else getattr(study_figures, name)(group)
            )
            png = drawing.save(figure, folder / f"{name}{suffix}.png")
            figure.set_layout_engine("none")  # the PDF keeps the layout just found
            drawing.save(figure, png.with_suffix(".pdf"))
            embedded.append({"caption": caption, "png": base64.b64encode(png.read_bytes()).decode()})
    return embedded


def _details(row: Row) -> dict[str, Any]:
    values, records = row.as_json(), [run.record for run in row.runs]
    return {
        "label": row.label,
        "id": values["id"],
        "seeds": ", ".join(map(str, values["seeds"])),
        "config": yaml.safe_dump(
            values["config"], sort_keys=False, default_flow_style=None, allow_unicode=True, width=200
        ),
        "devices": sorted({f"{each['device']} ({each['hardware']})" for each in records}),
        "versions": sorted(
            {f"{name} {version}" for each in records for name, version in each["versions"].items()}
        ),
        "plugins": list(row.record["plugins"]),
    }
