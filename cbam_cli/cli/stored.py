"""Opens the run that `show` or `predict` was given."""

from pathlib import Path

from cbam_cli import machine, plugins
from cbam_cli.errors import InputError
from cbam_cli.runner import Setup
from cbam_cli.store.records import RESULT, Run, read_run, scan


def open_run(path: Path, runs: Path) -> Run:
    """`path` is a run's folder, a file in it, or a folder with just one run. It may count from `runs`."""
    if not path.exists() and (runs / path).exists():
        path = runs / path
    if not path.exists():
        raise InputError(f"{path}: no such run")
    folder = path.parent if path.is_file() else path
    found = [run] if (run := read_run(folder)) else scan(folder).finished
    if not found:
        raise InputError(f"{folder}: is not a finished run, as it has no {RESULT}")
    if len(found) > 1:
        raise InputError(f"{folder}: holds {len(found):,} runs. Name one, such as {found[0].folder}")
    return found[0]


def setup_for(run: Run, device: str) -> Setup:
    loaded = {plugin.digest for plugin in plugins.loaded()}
    for name, digest in run.record["plugins"].items():
        if digest not in loaded:
            state = (
                "differs from the one that made this run"
                if loaded
                else "made this run, and only that flag loads code"
            )
            raise InputError(
                f"a --plugin {state}. "
                f"If you trust the run's copy, add --plugin {run.folder / 'plugin' / name}"
            )
    return Setup(device, machine.usable_cores(), plugins.loaded())
