"""`cbam compare`."""

import json
import math
import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cbam_cli.cli import options, output
from cbam_cli.errors import InputError, RunError
from cbam_cli.tables import Table, as_csv, as_latex, as_markdown, plural

if TYPE_CHECKING:
    from cbam_cli.analysis.comparison import Group, Question
    from cbam_cli.study.plan import Plan
    from cbam_cli.study.pool import Pool

Metric = Literal["accuracy", "balanced_accuracy", "macro_f1", "loss"]
Format = Literal["table", "json", "csv", "markdown", "latex"]


def compare(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PATH]...", help="Config or study files, or folders of runs. Default: the runs folder."
        ),
    ] = None,
    config: Annotated[
        list[Path] | None,
        typer.Option("--config", "-c", metavar="FILE", help="A config or study file. Repeatable."),
    ] = None,
    sets: options.Sets = None,
    seeds: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many seeds each variant gets.")
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="Keep only the runs with this setting. Repeatable."),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="LABEL_OR_ID", help="The row to test the others against.")
    ] = None,
    margin: Annotated[
        float, typer.Option(metavar="POINTS", help="The largest difference that counts as none.")
    ] = 0.25,
    metric: Annotated[Metric, typer.Option(case_sensitive=False, help="The score to compare.")] = "accuracy",
    split: Annotated[
        Literal["test", "validation"], typer.Option(case_sensitive=False, help="The images to score on.")
    ] = "test",
    epoch: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Judge the runs at this epoch.")
    ] = None,
    report: Annotated[bool, typer.Option("--report", help="Also write report.html and its figures.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would train and what is finished.")
    ] = False,
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", min=1, metavar="N", help="Runs at once. Default: as many as fit."),
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Train on Dask: tcp://host:8786, or a scheduler file."),
    ] = None,
    runs: options.Runs = options.DEFAULT_RUNS,
    device: options.Device = "auto",
    plugin: options.Plugins = None,
    format: Annotated[Format, typer.Option(case_sensitive=False, help="How to print the table.")] = "table",
    quiet: options.Quiet = False,
) -> None:
    """Train the runs that are missing, and test each variant against a baseline."""
    from cbam_cli.analysis.comparison import Question, compared, labelled
    from cbam_cli.config.matching import Where
    from cbam_cli.store.files import require_writable
    from cbam_cli.study.plan import make_plan

    if not (math.isfinite(margin) and margin > 0):
        raise InputError(f"--margin must be a number of points above 0, not {margin}")
    options.load_plugins(plugin)
    inputs, wanted = [*(paths or ()), *(config or ())], Where(where or ())
    plan = make_plan(inputs, runs, sets or (), seeds, wanted)
    for problem in plan.problems:
        output.warn(problem)
    wanted.require_known_keys()
    if not plan.entries:
        raise InputError(f"no run matches --where {' '.join(where)}" if where else "no run could be read")
    question = Question(metric, split, epoch, margin, baseline or plan.baseline)
    planned = labelled(list(plan.entries.values()), question)
    if dry_run:
        _list_runs(plan, planned, format)
        return

    folder = runs / "comparisons" / _name(inputs, plan, where or (), question)
    require_writable(folder)
    failures = plan.blocked
    if plan.jobs():
        with closing(_pool(cluster, device, jobs)) as pool:
            failures += _train_missing(plan, planned, pool, quiet)
    groups = compared(list(plan.entries.values()), question)
    if not any(group.rows for group in groups):
        for row, obstacle in (each for group in groups for each in group.left_out):
            raise InputError(f"no run can be scored: {row.label} {obstacle}")
    _publish(groups, folder, format, report)
    output.say(
        f"saved {folder / ('report.html' if report else 'table.md')} and the files beside it", quiet=quiet
    )
    if failures:
        raise RunError(f"{plural(failures, 'run')} failed")


def _pool(cluster: str | None, device: str, jobs: int | None) -> "Pool":
    if cluster is None:
        from cbam_cli.study.pool import LocalPool

        return LocalPool(device, jobs)
    from cbam_cli.study.cluster import ClusterPool

    return ClusterPool(cluster, device)


def _train_missing(plan: "Plan", planned: list["Group"], pool: "Pool", quiet: bool) -> int:
    """Returns how many failed."""
    from cbam_cli.cli.progress import View
    from cbam_cli.study.execute import load_data, outcomes

    jobs, question = plan.jobs(), planned[0].question
    finished = sum(len(entry.runs) for entry in plan.entries.values())
    datasets = load_data(jobs)
    obstacles = [
        question.obstacle(
            config["train"]["epochs"], bool(config["data"]["validation"] or datasets[job.source].validation)
        )
        for job in jobs
        for config in [job.heading["config"]]
    ]
    if all(obstacles) and not finished:
        raise InputError(f"no run could be scored: {jobs[0].heading['variant']} {obstacles[0]}")
    output.say(f"{len(jobs):,} of {plural(len(jobs) + finished, 'run')} missing", quiet=quiet)
    labels = {row.entry.heading["digest"]: row.label for group in planned for row in group.everyone}
    failures = 0
    with View(jobs, quiet, labels) as view:
        view.announce(datasets)
        for job, outcome in outcomes(pool, jobs, datasets, view.watch):
            view.finish(job, outcome)
            if isinstance(outcome, RunError):
                plan.add_failure(job.heading, str(outcome))
                failures += 1
            else:
                plan.entries[job.heading["digest"]].runs[job.heading["seed"]] = outcome.run
    return failures


def _list_runs(plan: "Plan", planned: list["Group"], format: Format) -> None:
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


def _name(inputs: Sequence[Path], plan: "Plan", where: Sequence[str], question: "Question") -> str:
    """The same question of the same inputs replaces its own tables, and no others."""
    from cbam_cli.config.identity import fingerprint

    folders = [str(path.resolve()) for path in inputs if path.is_dir()]
    stem = re.sub(r"[^\w+-]+", "-", inputs[0].resolve().stem).strip("-")[:40] if inputs else "all"
    return f"{stem or 'runs'}-{fingerprint([folders, plan.requested, sorted(where), vars(question)])[:8]}"


def _publish(groups: list["Group"], folder: Path, format: Format, report: bool) -> None:
    from cbam_cli.analysis import formats
    from cbam_cli.store.files import write_text

    texts = formats.rendered(groups, folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name, file in formats.FILES.items():
        write_text(folder / file, texts[name])
    if format == "table":
        for group in groups:
            output.emit_table(formats.table_of(group))
    else:
        output.emit(texts[format])
    if report:
        from cbam_cli.analysis.report import write_report

        for problem in write_report(groups, folder, shlex.join(["cbam", *sys.argv[1:]])):
            output.warn(problem)
