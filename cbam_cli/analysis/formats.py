"""A comparison as tables for people, and as JSON and CSV for programs."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cbam_cli import tables
from cbam_cli.analysis import wording
from cbam_cli.analysis.comparison import Group, Question, Row
from cbam_cli.tables import Table, percent

FILES = {"markdown": "table.md", "csv": "table.csv", "json": "table.json", "latex": "table.tex"}
CSV_COLUMNS = (
    *("variant", "id", "data", "runs", "mean", "sd", "train_accuracy", "difference", "ci_low", "ci_high"),
    *("p_adjusted", "verdict", "seeds_needed", "parameters", "multiply_adds", "train_seconds", "inactive"),
)
TEXT_COLUMNS = ("variant", "settings", "verdict")


def rendered(groups: Sequence[Group], output: Path) -> dict[str, str]:
    """The text of each format in `FILES`."""
    for_people, document = [table_of(group) for group in groups], as_json(groups, output)
    records = [{key: row[key] for key in CSV_COLUMNS} | {"error": None} for row in document["variants"]]
    for failure in document["failed"]:
        known = {key: failure[key] for key in ("variant", "id", "data")} | {"verdict": failure["status"]}
        records.append(
            dict.fromkeys(CSV_COLUMNS) | known | {"error": f"seed {failure['seed']}: {failure['error']}"}
        )
    return {
        "markdown": "\n".join(map(tables.as_markdown, for_people)),
        "latex": "\n".join(map(tables.as_latex, for_people)),
        "csv": tables.as_csv(records),
        "json": json.dumps(document, indent=1, allow_nan=False) + "\n",
    }


def as_json(groups: Sequence[Group], output: Path) -> dict[str, Any]:
    question = groups[0].question
    scored = [(group, group.baseline) for group in groups if group.baseline]
    return {
        "baseline": scored[0][1].label if scored else None,
        "metric": question.metric,
        "split": question.split,
        "epoch": question.epoch,
        "margin": question.margin,
        "variants": [
            row.as_json() | {"baseline": baseline.label} for group, baseline in scored for row in group.rows
        ],
        "failed": [
            {
                "id": row.entry.heading["id"],
                "variant": row.label,
                "data": group.data,
                "seed": failure.seed,
                "status": "failed" if failure.error else "unfinished",
                "error": failure.error or "interrupted, or still running",
            }
            for group in groups
            for row in group.everyone
            for failure in row.failures
        ],
        "tables": [
            {"data": each.data, "summary": wording.summary(each), "notes": wording.notes(each)}
            for each in groups
        ],
        "output": str(output),
    }


def table_of(group: Group) -> Table:
    question = group.question
    rows = [_cells(row, question) for row in group.rows]
    header = [column for column in rows[0] if any(row[column] for row in rows)] if rows else ["variant"]
    when = f"after epoch {question.epoch}" if question.epoch else "after the last epoch"
    return Table(
        title=f"{group.data}: {wording.metric_name(question)} {when}, mean ± sd over seeds",
        header=header,
        rows=[[row[column] for column in header] for row in rows],
        text_columns=[index for index, column in enumerate(header) if column in TEXT_COLUMNS],
        summary=wording.summary(group),
        notes=wording.notes(group),
    )


def _cells(row: Row, question: Question) -> dict[str, str]:
    values, is_loss = row.as_json(), question.metric == "loss"

    def number(key: str, sign: str = "") -> str:
        if values[key] is None:
            return ""
        return (f"{values[key]:{sign}z.4f}" if is_loss else f"{100 * values[key]:{sign}z.2f}").replace(
            "-", "−"
        )

    p, needed = values["p_adjusted"], values["seeds_needed"] or 0
    score = " ± ".join(filter(None, [number("mean"), number("sd")]))
    return {
        "variant": row.label,
        f"{question.split} {'loss' if is_loss else '%'}": score,
        "diff": number("difference", "+"),
        "95% interval": "" if p is None else f"{number('ci_low', '+')}, {number('ci_high', '+')}",
        "verdict": values["verdict"] + (f" ({needed:,} seeds)" if 0 < needed <= wording.MOST_SEEDS else ""),
        "p": "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}",
        "seeds": str(values["runs"]),
        "train %": percent(values["train_accuracy"]),
        "params": f"{values['parameters']:,}",
        "mult-adds": f"{values['multiply_adds']:,}",
        "train s": f"{values['train_seconds']:.1f}",
        "inactive": str(values["inactive"] or ""),
        "settings": row.details,
    }
