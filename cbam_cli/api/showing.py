"""`Run.show`."""

import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cbam_cli.config.overrides import anchored
from cbam_cli.config.schema import Settings
from cbam_cli.data.library import Library
from cbam_cli.data.source import Source
from cbam_cli.errors import InputError
from cbam_cli.events import Listener, Notice
from cbam_cli.execution import tasks
from cbam_cli.execution.setup import Setup
from cbam_cli.execution.worker import Worker
from cbam_cli.report.presentation import Presentable
from cbam_cli.report.run_tables import gate_table, layer_table
from cbam_cli.runs.model_file import model_file
from cbam_cli.runs.records import Result, StoredRun
from cbam_cli.runs.run_files import class_table, epoch_table
from cbam_cli.system.files import require_writable
from cbam_cli.text.tables import Table

if TYPE_CHECKING:
    from cbam_cli.inspection.findings import Examination


class Inspection(Presentable):
    """What `show` found. `figures` are the paths of the pictures that it saved."""

    def __init__(self, run: StoredRun, found: "Examination", figures: list[Path]) -> None:
        self._run, self._found, self.figures = run, found, figures

    def tables(self) -> list[Table]:
        result = self._run.result
        return [
            layer_table(result, self._found),
            epoch_table(result),
            class_table(result),
            gate_table(self._found),
        ]

    def as_json(self) -> dict[str, Any]:
        found = self._found
        return self._run.result.as_json() | {
            "layers": [asdict(layer) | {"shape": list(layer.shape)} for layer in found.layers],
            "gates": [
                {key: each for key, each in vars(gate).items() if key != "by_class"} for gate in found.gates
            ],
            "accuracy_without_gates": found.accuracy_without_gates,
            "confusion": found.confusion.tolist(),
            "run": str(self._run.folder),
            "figures": [*map(str, self.figures)],
        }

    def _pictures(self) -> list[bytes]:
        return [figure.read_bytes() for figure in self.figures]


def show(run: StoredRun, setup: Setup, changes: Settings, listener: Listener) -> Inspection:
    library, model, data = Library(listener), model_file(run), run.result.config.data
    source = _source(run.result, changes, library)
    with Worker() as worker:
        # These are slow to import, so they wait until the worker is starting.
        from cbam_cli.data.splits import prepared
        from cbam_cli.report.run_figures import draw_run

        dataset = prepared(library.dataset(source), data.validation, data.train_size)
        found = worker.call(tasks.examine, setup, listener, model, dataset)
    try:
        require_writable(folder := run.folder)
    except InputError:
        folder = Path(tempfile.mkdtemp(prefix="cbam-show-"))
        listener(Notice(f"{run.folder} is read-only, so the pictures go to {folder}", "warning"))
    figures = draw_run(run.result, found, folder)
    listener(Notice(f"saved {', '.join(each.name for each in figures)} in {folder}"))
    return Inspection(run, found, figures)


def _source(result: Result, changes: Settings, library: Library) -> Source:
    if changes.keys() - {"data.path"}:
        raise InputError(
            "--set: a finished run's settings are fixed. Only data.path may be set, if the data have moved"
        )
    source = Source.of(result.config.data)
    source = replace(source, path=anchored(changes, Path()).get("data.path", source.path))
    hint = "If they have moved, add --set data.path=PLACE"
    if source.path and not Path(source.path).exists():
        raise InputError(f"{source.path}: this run's data are not there. {hint}")
    if library.digest(source) != result.source.digest:
        raise InputError(f"{source.path}: these are no longer the data that this run was trained on. {hint}")
    return source
