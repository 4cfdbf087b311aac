"""report.html: one file that works offline, made only from what the runs stored."""

from pathlib import Path
from typing import Any

import yaml

from cbam_cli import __version__
from cbam_cli.analysis.comparison import Group
from cbam_cli.analysis.rows import Row
from cbam_cli.plugins import BACKBONES
from cbam_cli.report import drawing, study_figures
from cbam_cli.report.comparison_tables import table_of
from cbam_cli.report.figure_names import CAPTIONS, MOST_DRAWN, REPORT
from cbam_cli.report.html import rendered
from cbam_cli.system.files import write_text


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
    page = rendered(
        "report",
        sections=sections,
        command=command,
        version=__version__,
        problems=list(dict.fromkeys(problems)),
    )
    write_text(folder / REPORT, page)
    return list(dict.fromkeys(problems))


def _figures(group: Group, folder: Path, suffix: str, problems: list[str]) -> list[dict[str, Any]]:
    embedded = []
    with drawing.style():
        for name, caption in CAPTIONS.items():
            if name in ("attention", "grad-cam"):
                figure = study_figures.on_samples(group, problems, is_grad_cam=name == "grad-cam")
            else:
                figure = getattr(study_figures, name)(group)
            png = drawing.save(figure, folder / f"{name}{suffix}.png")
            figure.set_layout_engine("none")  # the PDF keeps the layout just found
            drawing.save(figure, png.with_suffix(".pdf"))
            embedded.append({"caption": caption, "png": png.read_bytes()})
    return embedded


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
