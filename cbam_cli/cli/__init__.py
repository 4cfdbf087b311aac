"""The `cbam` command. It parses, calls the API, prints the result, and is the only code that exits."""

import gc
import os
import signal
import sys
from typing import Annotated, Any

import typer

from cbam_cli import __version__
from cbam_cli.cli import check, compare, devices, init, output, predict, runs, show, train
from cbam_cli.errors import InputError, RunError

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    check.check,
    train.train,
    compare.compare,
    runs.runs,
    show.show,
    predict.predict,
    init.init,
    devices.devices,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        output.emit(f"cbam {__version__}\n")
        raise typer.Exit


@app.callback()
def cbam(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Find out whether an attention block really helps a convolutional network."""


def main() -> None:
    output.prepare_streams()
    gc.set_threshold(200_000)  # imports and records make many objects, and little garbage
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "__all__"  # or it searches every installed package
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _unwind)
    try:
        app(prog_name="cbam")
    except (InputError, RunError, OSError) as error:
        output.say(f"error: {error}", "error")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except SystemExit as stop:
        if stop.code in (128 + signal.SIGINT, 128 + signal.SIGTERM):
            output.say("stopped. Finished runs are kept, and the same command carries on")
        if stop.code == 128 + signal.SIGINT and os.name == "posix" and (os.isatty(1) or os.isatty(2)):
            # A shell reports 130 either way, but leaves its loop only if the signal itself ended us.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            signal.raise_signal(signal.SIGINT)
        gc.freeze()  # or the exit would look through them all once more
        raise


def _unwind(number: int, frame: Any) -> None:
    sys.exit(128 + number)
