"""A comparison as tables for people, and as plain data for programs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from cbam_cli.analysis.comparison import Group
from cbam_cli.analysis.labels import family_terms
from cbam_cli.analysis.rows import Row
from cbam_cli.metrics import METRICS
from cbam_cli.report import notes, sentences
from cbam_cli.report.columns import IN_PRINT, ON_SCREEN, column, extra, in_order
from cbam_cli.text.tables import Table
from cbam_cli.text.words import capitalised, plural, setting_text, value_text

CSV_COLUMNS = (
    *("variant", "id", "data", "runs", "mean", "sd", "train_accuracy", "difference", "ci_low", "ci_high"),
    *("p_adjusted", "verdict", "seeds_needed", "parameters", "multiply_adds", "train_seconds", "inactive"),
    *("error", "baseline", "baseline_id", "covers", "test_size", "advice", "tuned"),
)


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


def csv_rows(
    groups: Sequence[Group], document: dict[str, Any], columns: Sequence[str]
) -> list[dict[str, Any]]:
    keys = [key for name in columns for key in column(name).keys] or list(CSV_COLUMNS)
    needed = {"data": len(groups) > 1, "error": document["failed"]}
    keys += [key for key, is_needed in needed.items() if is_needed and key not in keys]
    rows = [_values(row, group, keys) for group in groups for row in group.rows]
    for failure in document["failed"]:
        known = {key: failure[key] for key in ("variant", "id", "data")} | {"verdict": failure["status"]}
        known["error"] = f"seed {failure['seed']}: {failure['error']}"
        rows.append({key: known.get(key) for key in keys})
    return rows


def sort_rows(groups: Sequence[Group], name: str, descending: bool) -> None:
    """Scores always come best first."""
    key = column(name).keys[0]
    if name in ("score", "diff", *METRICS):
        descending = METRICS.get(name, groups[0].question.measure).better == "higher"
    for group in groups:
        values = [_values(row, group, [key])[key] for row in group.rows]
        group.rows = in_order(
            group.rows, [each or 0 for each in values] if name == "diff" else values, descending
        )


def table_of(group: Group, columns: Sequence[str] = ()) -> Table:
    question = group.question
    when = f"after epoch {question.epoch}" if question.epoch else "after the last epoch"
    if not question.epoch and any(row.result.kept for row in group.rows):
        when = "of the kept epoch"
    return replace(
        _grid(group, columns or ON_SCREEN, keeps_empty=bool(columns)),
        title=f"{group.data}: {question.title} {when}, mean ± sd over seeds",
        summary=sentences.summary(group),
        notes=notes.notes(group),
    )


def print_table_of(group: Group, columns: Sequence[str], suffix: str) -> Table:
    """For a paper, whose readers need the method and no advice."""
    question, tested = group.question, [row for row in group.rows if row.judgement.test]
    unit = " (%)" if question.measure.unit else ""
    caption = [f"{capitalised(question.title)}{unit} on {scored_on(group)}, {over_seeds(group)}."]
    if tested:
        covers = "the seeds"
        if all(row.covers_images for row in tested):
            covers += f" and the choice of the {tested[0].test_size:,} images"
        caption.append(
            f"Each difference is from the baseline, with a 95% interval that covers {covers}; "
            f"p is adjusted by Holm's method over {plural(len(tested), 'comparison')}."
        )
    caption += sentences.confounds(tested)
    if failed := [row.label for row in group.everyone if row.has_failed]:
        caption.append(f"Seeds that failed are left out of {sentences.some(failed)}.")
    grid = _grid(group, columns or IN_PRINT, keeps_empty=bool(columns), advises=False)
    return replace(grid, caption=" ".join(caption), label=label_of(group, question.metric) + suffix)


def scored_on(group: Group) -> str:
    return group.data + (f" after epoch {group.question.epoch}" if group.question.epoch else "")


def over_seeds(group: Group) -> str:
    counts = [len(row.runs) for row in group.rows] or [0]
    seeds = " to ".join(map(str, sorted({min(counts), max(counts)})))
    text = f"as mean ± standard deviation over {seeds} seeds" if max(counts) > 1 else "from one seed"
    folds = {row.spec.config.data.folds for row in group.rows} - {None}
    if len(folds) == 1:
        return f"{text} of {folds.pop()}-fold cross-validation"
    return f"{text} of cross-validation" if folds else text


def label_of(group: Group, name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", f"{group.data} {name}".lower()).strip("-")


def _grid(group: Group, names: Sequence[str], keeps_empty: bool, advises: bool = True) -> Table:
    """With several families, each gets a heading of the settings that its rows share."""
    families: dict[Row, list[Row]] = {}
    for row in group.rows:
        families.setdefault(row.baseline, []).append(row)
    cells: list[dict[str, str]] = []
    headings = {}
    for family in families.values():
        shared = []
        if len(families) > 1:
            shared = family_terms([row.spec for row in family], [row.spec for row in group.everyone])
            headings[len(cells)] = " ".join(shared) or "with the defaults"
        for row in family:
            cells.append({name: column(name).cell(row) for name in names})
            if "verdict" in names:
                cells[-1]["verdict"] = sentences.verdict_text(row, advises)
            for name, term in product({"variant", "settings"} & set(names), shared):
                cells[-1][name] = f"{cells[-1][name]} ".replace(f" {term} ", " ", 1).rstrip()
    names = [name for name in names if keeps_empty or name == "variant" or any(each[name] for each in cells)]
    question = group.question
    return Table(
        title="",
        header=[
            column(name).header or f"{question.split} {question.measure.unit or question.measure.title}"
            for name in names
        ],
        rows=[[each[name] for name in names] for each in cells],
        text_columns=[index for index, name in enumerate(names) if column(name).is_text],
        headings=headings,
    )


def _values(row: Row, group: Group, keys: Sequence[str]) -> dict[str, Any]:
    tuned = " ".join(setting_text(*each) for each in row.tuned.items())
    plain = _plain(row, group) | {"tuned": tuned, "settings": row.details, "error": None}
    values = {key: plain[key] if key in plain else extra(row, key) for key in keys}
    return {key: value_text(each) if isinstance(each, list) else each for key, each in values.items()}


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
