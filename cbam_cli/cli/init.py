"""`cbam init`."""

from pathlib import Path
from typing import Annotated

import typer

from cbam_cli.cli import options, output
from cbam_cli.errors import InputError

PACKAGE = Path(__file__).resolve().parent.parent


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to put configs/.")] = Path(),
    quiet: options.Quiet = False,
) -> None:
    """Write the shipped configs into DIR/configs. Existing files are kept."""
    # A wheel carries them inside the package; a checkout has them beside it.
    shipped = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"
    try:
        (folder / "configs").mkdir(parents=True, exist_ok=True)
        for source in sorted(shipped.glob("*.yaml")):
            target = folder / "configs" / source.name
            try:
                with target.open("xb") as file:
                    file.write(source.read_bytes())
                output.emit(f"{target}\n")
            except FileExistsError:
                output.say(f"kept your {target}", quiet=quiet)
    except OSError as error:
        raise InputError(f"{error.filename or folder}: cannot be written: {error.strerror}") from None
