"""A comparison as tables for people, and as plain data for programs."""

from collections.abc import Sequence
from typing import Any

from cbam_cli.analysis.comparison import Group
from cbam_cli.analysis.rows import Row
from cbam_cli.report import notes, sentences
from cbam_cli.text.tables import Table
from cbam_cli.text.words import percent, setting_text

CSV_COLUMNS = (
    *("variant", "id", "data", "runs", "mean", "sd", "train_accuracy", "difference", "ci_low", "ci_high"),
    *("p_adjusted", "verdict", "seeds_needed", "parameters", "multiply_adds", "train_seconds", "inactive"),
    *("error", "baseline", "baseline_id", "covers", "test_size", "advice", "tuned"),
)
TEXT_COLUMNS = ("variant", "settings", "verdict", "against", "tuned")


def document_of(groups: Sequence[Group]) -> dict[str, Any]:
    question = groups[0].question
    return {
        "baseline": next((group.rows[0].baseline.label for group in groups if group.rows), None),
        "metric": question.metric,
        "split": question.split,
        "epoch": question.epoch,
        "margin": question.margin,
        "variants": [_plain(row, group) for group in groups for row in group.rows],
        "failed": [
            {
                "id": row.spec.id,
                "variant": row.label,
                "data": group.data,
                "seed": seed,
                "status": "failed" if error else "unfinished",
                "error": error or "interrupted, or still running",
            }
            for group in groups
            for row in group.everyone
            for seed, error in row.variant.failures.items()
        ],
        "tables": [
            {"data": each.data, "summary": sentences.summary(each), "notes": notes.notes(each)}
            for each in groups
        ],
    }


def csv_rows(document: dict[str, Any]) -> list[dict[str, Any]]:
    rows = []
    for row in document["variants"]:
        tuned = " ".join(setting_text(*each) for each in (row["tuned"] or {}).items())
        rows.append({key: row.get(key) for key in CSV_COLUMNS} | {"tuned": tuned})
    for failure in document["failed"]:
        known = {key: failure[key] for key in ("variant", "id", "data")} | {"verdict": failure["status"]}
        rows.append(
            dict.fromkeys(CSV_COLUMNS) | known | {"error": f"seed {failure['seed']}: {failure['error']}"}
        )
    return rows


def table_of(group: Group) -> Table:
    has_families = len({row.baseline for row in group.rows}) > 1
    question, rows = group.question, [_cells(row, has_families) for row in group.rows]
    header = [column for column in rows[0] if any(row[column] for row in rows)] if rows else ["variant"]
    when = f"after epoch {question.epoch}" if question.epoch else "after the last epoch"
    if not question.epoch and any(row.result.kept for row in group.rows):
        when = "of the kept epoch"
    return Table(
        title=f"{group.data}: {question.title} {when}, mean ± sd over seeds",
        header=header,
        rows=[[row[column] for column in header] for row in rows],
        text_columns=[index for index, column in enumerate(header) if column in TEXT_COLUMNS],
        summary=sentences.summary(group),
        notes=notes.notes(group),
    )


def score_cell(row: Row) -> str:
    return " ± ".join(row.question.measure.shown(each) for each in (row.mean, row.sd) if each is not None)


def _plain(row: Row, group: Group) -> dict[str, Any]:
    judgement, test = row.judgement, row.judgement.test
    return {
        "id": row.spec.id,
        "variant": row.label,
        "data": group.data,
        "config": row.config,
        "runs": len(row.runs),
        "seeds": list(row.scores),
        "scores": list(row.scores.values()),
        "mean": row.mean,
        "sd": row.sd,
        "train_accuracy": row.train_accuracy,
        "train_seconds": row.train_seconds,
        "parameters": row.result.parameters,
        "multiply_adds": row.result.multiply_adds,
        "inactive": row.inactive_count,
        "difference": judgement.difference,
        "ci_low": test and test.low,
        "ci_high": test and test.high,
        "p_adjusted": judgement.p_adjusted,
        "test": test and ("paired" if test.paired else "welch"),
        "verdict": judgement.verdict,
        "seeds_needed": judgement.seeds_needed,
        "advice": judgement.advice,
        "baseline": row.baseline.label,
        "baseline_id": row.baseline.spec.id,
        "covers": "seeds and images" if row.covers_images else "seeds",
        "test_size": row.test_size,
        "tuned": row.tuned or None,
    }


def _cells(row: Row, names_baseline: bool) -> dict[str, str]:
    metric, judgement, result = row.question.measure, row.judgement, row.result
    test, p = judgement.test, judgement.p_adjusted
    return {
        "variant": row.label,
        f"{row.question.split} {metric.unit or metric.title}": score_cell(row),
        "diff": "" if judgement.difference is None else metric.shown(judgement.difference, "+"),
        "95% interval": f"{metric.shown(test.low, '+')}, {metric.shown(test.high, '+')}" if test else "",
        "verdict": sentences.verdict_text(row),
        "p": "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}",
        "against": row.baseline.label if names_baseline and row.baseline is not row else "",
        "tuned": " ".join(setting_text(key.rpartition(".")[2], value) for key, value in row.tuned.items()),
        "seeds": str(len(row.runs)),
        "train %": percent(row.train_accuracy),
        "params": f"{result.parameters:,}",
        "mult-adds": "" if result.multiply_adds is None else f"{result.multiply_adds:,}",
        "train s": f"{row.train_seconds:.1f}",
        "inactive": str(row.inactive_count or ""),
        "settings": row.details,
    }
