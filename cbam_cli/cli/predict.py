"""`cbam predict`."""

from pathlib import Path
from typing import Annotated

import typer

import cbam_cli
from cbam_cli.cli import options, output


def predict(
    run: options.Run,
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGE...", help="Image files of any size, or folders of them.")
    ],
    invert: Annotated[
        bool, typer.Option("--invert", help="Swap dark and light, as for dark ink on white paper.")
    ] = False,
    as_is: Annotated[
        bool, typer.Option("--as-is", help="Do not match a drawing's polarity, contrast, size and centring.")
    ] = False,
    seed: options.RunSeed = None,
    runs: options.Runs = None,
    device: options.Device = "auto",
    plugin: options.Plugins = None,
    format: options.TableFormat = "table",
    quiet: options.Quiet = False,
) -> None:
    """Give each image's class and probability."""
    from cbam_cli.api.predicting import UnreadableImagesError

    opened = cbam_cli.open_run(run, seed=seed, runs=runs, plugin=plugin, quiet=quiet)
    try:
        output.emit_result(
            opened.predict(images, invert=invert, as_is=as_is, device=device, quiet=quiet), format
        )
    except UnreadableImagesError as error:
        output.emit_result(error.answers, format)
        raise
