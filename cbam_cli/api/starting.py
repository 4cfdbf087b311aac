"""Gives a new folder the shipped configs."""

from pathlib import Path

from cbam_cli.errors import InputError
from cbam_cli.events import Listener, Notice
from cbam_cli.report.display import listening

PACKAGE = Path(__file__).resolve().parent.parent


def write_configs(folder: Path, quiet: bool = False, listener: Listener | None = None) -> list[Path]:
    """Returns those that were written. Existing files are kept."""
    # A wheel carries them inside the package; a checkout has them beside it.
    shipped = PACKAGE / "configs" if (PACKAGE / "configs").is_dir() else PACKAGE.parent / "configs"
    written = []
    with listening(listener, quiet) as listener:
        try:
            (folder / "configs").mkdir(parents=True, exist_ok=True)
            for source in sorted(shipped.glob("*.yaml")):
                target = folder / "configs" / source.name
                try:
                    with target.open("xb") as file:
                        file.write(source.read_bytes())
                    written.append(target)
                except FileExistsError:
                    listener(Notice(f"kept your {target}"))
        except OSError as error:
            raise InputError(f"{error.filename or folder}: cannot be written: {error.strerror}") from None
    return written
