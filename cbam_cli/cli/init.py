"""`cbam init`."""

from pathlib import Path
from typing import Annotated

import typer

from cbam_cli.cli import options, output


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write.")] = Path(),
    data: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Write DIR/study.yaml for these images instead.")
    ] = None,
    quiet: options.Quiet = False,
) -> None:
    """Write the shipped configs into DIR/configs, or a study for your own data. Existing files are kept."""
    if data:
        from cbam_cli.api.proposing import write_study

        output.emit(f"{write_study(data, folder, quiet)}\n")
    else:
        from cbam_cli.api.starting import write_configs

        output.emit("".join(f"{path}\n" for path in write_configs(folder, quiet)))
