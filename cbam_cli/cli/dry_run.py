"""`cbam compare --dry-run`."""

import json

from cbam_cli.analysis.comparison import Group
from cbam_cli.cli import output
from cbam_cli.study.plan import Plan
from cbam_cli.tables import Table, as_csv, as_latex, as_markdown, plural


def list_runs(plan: Plan, planned: list[Group], format: str) -> None:
    missing: dict[str, list[int]] = {}
    for job in plan.jobs():
        missing.setdefault(job.heading["digest"], []).append(job.heading["seed"])
    variants = [
        {
            "variant": row.label,
            "id": row.entry.heading["id"],
            "data": group.data,
            "finished": sorted(row.entry.runs),
            "missing": missing.get(row.entry.heading["digest"], []),
        }
        for group in planned
        for row in group.everyone
    ]
    finished, to_train = (sum(len(each[key]) for each in variants) for key in ("finished", "missing"))
    cells = [
        {key: " ".join(map(str, each)) if isinstance(each, list) else each for key, each in row.items()}
        for row in variants
    ]
    header = ["variant", "id", "data", "finished seeds", "seeds to train"]
    summary = f"{plural(to_train, 'run')} to train, {finished:,} finished."
    table = Table("Dry run", header, [list(row.values()) for row in cells], range(len(header)), summary)
    if format == "table":
        output.emit_table(table)
    elif format == "json":
        output.emit(json.dumps({"variants": variants, "finished": finished, "missing": to_train}) + "\n")
    else:
        output.emit({"csv": as_csv(cells), "markdown": as_markdown(table), "latex": as_latex(table)}[format])
