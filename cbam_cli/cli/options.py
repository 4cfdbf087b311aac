"""The options that commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from cbam_cli.errors import InputError

ConfigFile = Annotated[Path | None, typer.Argument(metavar="[FILE]", help="The same as --config.")]
ConfigOption = Annotated[Path | None, typer.Option("--config", "-c", metavar="FILE", help="A YAML config.")]
Sets = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Override a setting, such as attention.pooling=avg. Repeatable."
    ),
]
Where = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="KEY=VALUE", help="Keep only the runs with this setting. Repeatable."),
]
Runs = Annotated[
    str | None, typer.Option("--runs", metavar="DIR", help="The runs folder. Default: $CBAM_RUNS, or runs.")
]
Device = Annotated[str, typer.Option("--device", metavar="DEVICE", help="auto, cpu, gpu or gpu:N.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print only results, warnings and errors.")]
_FORMAT = typer.Option("--format", case_sensitive=False, help="How to print the result.")
Format = Annotated[Literal["table", "json"], _FORMAT]
TableFormat = Annotated[Literal["table", "json", "csv", "markdown", "latex"], _FORMAT]
Plugins = Annotated[
    list[Path] | None,
    typer.Option(
        "--plugin", metavar="FILE.py", help="Run this file, to register its blocks and backbones. Repeatable."
    ),
]
Run = Annotated[
    str,
    typer.Argument(metavar="RUN", help="A run's folder, a file in it, or an id or label from `cbam runs`."),
]
RunSeed = Annotated[
    int | None,
    typer.Option("--seed", metavar="N", help="Which seed of an id or a label. Default: the lowest."),
]


def one_config(file: Path | None, option: Path | None) -> Path | None:
    if file and option:
        raise InputError(f"two configs were given, {file} and {option}. `cbam compare` takes several")
    return file or option
