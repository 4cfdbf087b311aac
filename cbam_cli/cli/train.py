"""`cbam train`."""

from pathlib import Path
from typing import Annotated

import typer

import cbam_cli
from cbam_cli.cli import options, output
from cbam_cli.errors import InputError


def train(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="The same as --config.")] = None,
    config: Annotated[
        Path | None, typer.Option("--config", "-c", metavar="FILE", help="A YAML config.")
    ] = None,
    sets: options.Sets = None,
    seed: Annotated[str | None, typer.Option(metavar="N", help="Override the config's seed.")] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Train again, even if this run is finished.")
    ] = False,
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Also write the curves for TensorBoard.")
    ] = False,
    runs: options.Runs = None,
    device: options.Device = "auto",
    plugin: options.Plugins = None,
    format: options.Format = "table",
    quiet: options.Quiet = False,
) -> None:
    """Train one run, or report it if it is already finished."""
    if file and config:
        raise InputError(f"two configs were given, {file} and {config}. `cbam compare` takes several")
    run = cbam_cli.train(
        file or config,
        set=sets,
        seed=seed,
        force=force,
        tensorboard=tensorboard,
        runs=runs,
        device=device,
        plugin=plugin,
        quiet=quiet,
    )
    output.emit_result(run, format)
