"""`cbam devices`."""

from typing import Annotated

import typer

from cbam_cli.cli import options, output
from cbam_cli.errors import RunError


def devices(
    check: Annotated[
        bool, typer.Option("--check", help="Train a few steps there and on the CPU, and compare them.")
    ] = False,
    device: options.Device = "auto",
    format: options.Format = "table",
    quiet: options.Quiet = False,
) -> None:
    """Show what was detected, what will be used, and why a GPU is not."""
    from cbam_cli.api.devices import Devices

    found = Devices(device, check)
    output.emit_result(found, format)
    if found.agrees is False:
        raise RunError(f"{found.chosen} does not compute what the CPU does")
