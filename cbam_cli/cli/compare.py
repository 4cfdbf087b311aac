"""`cbam compare`."""

import math
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from cbam_cli.cli import options, output
from cbam_cli.errors import InputError, RunError
from cbam_cli.metrics import Metric
from cbam_cli.tables import plural

if TYPE_CHECKING:
    from cbam_cli.analysis.comparison import Group, Question
    from cbam_cli.study.plan import Plan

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
        int | None,
        typer.Option(
            min=1, metavar="N", help="How many seeds each variant gets. For a list: --set study.seeds=1,5."
        ),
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
    question = Question(metric, split, epoch, margin, baseline or plan.baseline, bool(where and not baseline))
    planned = labelled(list(plan.entries.values()), question)
    if dry_run:
        from cbam_cli.cli.dry_run import list_runs

        list_runs(plan, planned, format)
        return

    folder = runs / "comparisons" / _name(inputs, plan, where or (), question)
    require_writable(folder)
    failures = plan.blocked
    if plan.jobs():
        from cbam_cli.cli.missing_runs import train_missing

        failures += train_missing(plan, planned, cluster, device, jobs, quiet)
    groups = compared(list(plan.entries.values()), question)
    if not any(group.rows for group in groups):
        for row, obstacle in (each for group in groups for each in group.left_out):
            raise InputError(f"no run can be scored: {row.label!r} {obstacle}")
    _publish(groups, folder, format, report)
    output.say(
        f"saved {folder / ('report.html' if report else 'table.md')} and the files beside it", quiet=quiet
    )
    if failures:
        raise RunError(f"{plural(failures, 'run')} failed")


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
