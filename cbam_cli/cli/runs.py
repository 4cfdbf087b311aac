"""`cbam runs`."""

from typing import Annotated

import typer

import cbam_cli
from cbam_cli.cli import options, output


def runs(
    where: options.Where = None,
    sort: Annotated[
        str | None,
        typer.Option(
            metavar="KEY", help="A column, such as mean or finished, or a config key. -KEY descends."
        ),
    ] = None,
    runs: options.Runs = None,
    format: options.TableFormat = "table",
    quiet: options.Quiet = False,
) -> None:
    """List the stored variants."""
    output.emit_result(cbam_cli.list_runs(runs, where=where, sort=sort, quiet=quiet), format)
