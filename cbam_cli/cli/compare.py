"""`cbam compare`."""

from pathlib import Path
from typing import Annotated

import typer

import cbam_cli
from cbam_cli.cli import options, output
from cbam_cli.errors import RunError
from cbam_cli.metrics import METRICS
from cbam_cli.text.words import plural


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
    where: options.Where = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="LABEL_OR_ID", help="The row to test the others against.")
    ] = None,
    margin: Annotated[
        float, typer.Option(metavar="POINTS", help="The largest difference that counts as none.")
    ] = 0.25,
    metric: Annotated[
        str, typer.Option(metavar="NAME", help=f"The score to compare: {', '.join(METRICS)}.")
    ] = "accuracy",
    split: Annotated[str, typer.Option(metavar="test|validation", help="The images to score on.")] = "test",
    epoch: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Judge the runs at this epoch.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="The table's columns, such as score,diff,auroc,params."),
    ] = None,
    sort: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Order the rows. Scores come best first; -COLUMN descends."),
    ] = None,
    report: Annotated[
        bool,
        typer.Option("--report", help="Also write report.html, and a paper's tables, figures and methods."),
    ] = False,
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
    runs: options.Runs = None,
    device: options.Device = "auto",
    plugin: options.Plugins = None,
    format: options.TableFormat = "table",
    quiet: options.Quiet = False,
) -> None:
    """Train the runs that are missing, and test each variant against a baseline."""
    result = cbam_cli.compare(
        paths,
        config=config,
        set=sets,
        seeds=seeds,
        where=where,
        baseline=baseline,
        margin=margin,
        metric=metric,
        split=split,
        epoch=epoch,
        columns=columns,
        sort=sort,
        report=report,
        dry_run=dry_run,
        jobs=jobs,
        cluster=cluster,
        runs=runs,
        device=device,
        plugin=plugin,
        quiet=quiet,
    )
    output.emit_result(result, format)
    if isinstance(result, cbam_cli.Comparison) and result.failures:
        raise RunError(f"{plural(result.failures, 'run')} failed")
