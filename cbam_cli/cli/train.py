"""`cbam train`."""

from typing import Annotated

import typer

import cbam_cli
from cbam_cli.cli import options, output


def train(
    file: options.ConfigFile = None,
    config: options.ConfigOption = None,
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
    run = cbam_cli.train(
        options.one_config(file, config),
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
