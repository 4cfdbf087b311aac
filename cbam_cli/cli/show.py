"""`cbam show`."""

import cbam_cli
from cbam_cli.cli import options, output


def show(
    run: options.Run,
    seed: options.RunSeed = None,
    sets: options.Sets = None,
    runs: options.Runs = None,
    device: options.Device = "auto",
    plugin: options.Plugins = None,
    format: options.Format = "table",
    quiet: options.Quiet = False,
) -> None:
    """Show a run's layers, accuracy and gates, and draw what its attention does."""
    opened = cbam_cli.open_run(run, seed=seed, runs=runs, plugin=plugin, quiet=quiet)
    output.emit_result(opened.show(set=sets, device=device, quiet=quiet), format)
