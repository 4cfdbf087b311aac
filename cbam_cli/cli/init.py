"""`cbam init`."""

from pathlib import Path
from typing import Annotated

import typer

from cbam_cli.cli import options, output


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to put configs/.")] = Path(),
    quiet: options.Quiet = False,
) -> None:
    """Write the shipped configs into DIR/configs. Existing files are kept."""
    from cbam_cli.api.starting import write_configs

    output.emit("".join(f"{path}\n" for path in write_configs(folder, quiet)))
