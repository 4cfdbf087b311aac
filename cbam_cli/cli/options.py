"""The options that commands share."""

import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Literal

import typer

from cbam_cli.errors import InputError


def _device(value: str) -> str:
    if not re.fullmatch(r"auto|cpu|gpu(:[0-9]{1,4})?", value.lower()):
        raise InputError(f"--device must be auto, cpu, gpu or gpu:N, not {value!r}")
    return value.lower()


def _runs(value: str) -> Path:
    if not str(value).strip():
        raise InputError("--runs is empty")
    return Path(value).expanduser()


Sets = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Override a setting, such as attention.pooling=avg. Repeatable."
    ),
]
Runs = Annotated[
    Path, typer.Option("--runs", envvar="CBAM_RUNS", parser=_runs, metavar="DIR", help="The runs folder.")
]
Device = Annotated[
    str, typer.Option("--device", callback=_device, metavar="DEVICE", help="auto, cpu, gpu or gpu:N.")
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only results, warnings and errors.")]
Format = Annotated[
    Literal["table", "json"], typer.Option("--format", case_sensitive=False, help="How to print the result.")
]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin", metavar="FILE.py", help="Run this file, to register its blocks and backbones. Repeatable."
    ),
]
RunFolder = Annotated[
    Path, typer.Argument(metavar="RUN", help="A run's folder, such as runs/max-1a2b3c4d/seed-0.")
]
DEFAULT_RUNS = Path("runs")


def load_plugins(paths: Sequence[Path] | None) -> None:
    from cbam_cli import plugins
    from cbam_cli.plugin_files import Plugin

    with redirect_stdout(sys.stderr):  # what a plug-in prints is no result
        plugins.load([Plugin.read(path) for path in paths or ()])
