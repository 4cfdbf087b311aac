"""Tables of variants that test nothing: what is stored, and what a study would train."""

from collections.abc import Sequence
from typing import Any

from cbam_cli.analysis.comparison import Group
from cbam_cli.analysis.rows import Row
from cbam_cli.config.tuning import candidates
from cbam_cli.execution.job import Job
from cbam_cli.report.columns import score_cell
from cbam_cli.report.presentation import Presentable
from cbam_cli.text.tables import Table
from cbam_cli.text.words import plural


class Listing(Presentable):
    """`rows` are plain dicts, as the JSON's `variants`."""

    def __init__(self, rows: list[dict[str, Any]], table: Table, **totals: int) -> None:
        self.rows, self._table, self._totals = rows, table, totals

    def tables(self) -> list[Table]:
        return [self._table]

    def as_json(self) -> dict[str, Any]:
        return {"variants": self.rows, **self._totals}

    def _csv_rows(self) -> list[dict[str, Any]]:
        return [{key: _cell(value) for key, value in row.items() if key != "config"} for row in self.rows]


def dry_run(groups: Sequence[Group], jobs: Sequence[Job]) -> Listing:
    missing: dict[str, list[int]] = {}
    for job in jobs:
        missing.setdefault(job.spec.digest, []).append(job.spec.seed)
    rows: list[dict[str, Any]] = [
        {
            "variant": row.label,
            "id": row.spec.id,
            "data": group.data,
            "finished": sorted(row.variant.runs),
            "missing": missing.pop(row.spec.digest, []),
        }
        for group in groups
        for row in group.everyone
    ]
    finished = sum(
        len(row.runs) * len(candidates(row.spec.config)) for group in groups for row in group.everyone
    )
    to_train = sum(len(candidates(job.spec.config)) for job in jobs)
    models = sum(len(candidates(job.spec.config)) * (job.spec.config.data.folds or 1) for job in jobs)
    header = ["variant", "id", "data", "finished seeds", "seeds to train"]
    summary = f"{plural(to_train, 'run')} to train, {finished:,} finished."
    if to_train > len(jobs):
        summary += f" That counts each candidate of the tuning, of which {len(jobs):,} are kept."
    if models > to_train:
        summary += f" With the folds, that is {models:,} models."
    table = Table(
        "Dry run", header, [[*map(_cell, row.values())] for row in rows], range(len(header)), summary
    )
    return Listing(rows, table, finished=finished, missing=to_train, models=models)


def stored_variant(row: Row) -> dict[str, Any]:
    return {
        "variant": row.label,
        "id": row.spec.id,
        "data": row.spec.source.name,
        "runs": len(row.runs),
        "seeds": list(row.scores),
        "mean": row.mean if row.runs else None,
        "sd": row.sd,
        "parameters": row.result.parameters if row.runs else None,
        "train_seconds": row.train_seconds if row.runs else None,
        "finished": max((run.result.finished for run in row.runs), default=None),
        "unfinished": list(row.variant.failures),
        "folder": str(row.runs[0].folder.parent) if row.runs else None,
        "config": row.config,
    }


def stored_table(rows: Sequence[Row], title: str) -> Table:
    header = ["variant", "id", "data", "seeds", "test %", "params", "finished"]
    cells = [
        [
            *(row.label, row.spec.id, row.spec.source.name, str(len(row.runs))),
            score_cell(row) if row.runs else "",
            f"{row.result.parameters:,}" if row.runs else "",
            max((run.result.finished[:10] for run in row.runs), default="not yet"),
        ]
        for row in rows
    ]
    summary = f"{plural(len(rows), 'variant')}, {plural(sum(len(row.runs) for row in rows), 'run')}."
    return Table(title, header, cells, (0, 1, 2), summary)


def _cell(value: Any) -> Any:
    return " ".join(map(str, value)) if isinstance(value, list) else value
