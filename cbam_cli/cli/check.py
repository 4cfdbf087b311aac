"""`cbam check`."""

import cbam_cli
from cbam_cli.cli import options, output
from cbam_cli.errors import InputError
from cbam_cli.text.words import plural


def check(
    file: options.ConfigFile = None,
    config: options.ConfigOption = None,
    sets: options.Sets = None,
    runs: options.Runs = None,
    plugin: options.Plugins = None,
    format: options.Format = "table",
    quiet: options.Quiet = False,
) -> None:
    """Say what is in the data, and what is wrong with it."""
    result = cbam_cli.check(options.one_config(file, config), set=sets, runs=runs, plugin=plugin, quiet=quiet)
    output.emit_result(result, format)
    if result.problems:
        raise InputError(f"{plural(len(result.problems), 'problem')} would stop training")
