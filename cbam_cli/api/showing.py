"""`Run.show`."""

import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cbam_cli.config.schema import Settings
from cbam_cli.errors import InputError
from cbam_cli.events import Listener, Notice
from cbam_cli.execution import tasks
from cbam_cli.execution.rescoring import predictions_of
from cbam_cli.execution.setup import Setup
from cbam_cli.execution.stored_data import as_trained, stored_data
from cbam_cli.execution.worker import Worker
from cbam_cli.report.file_names import MOST_CLASSES
from cbam_cli.report.presentation import Presentable
from cbam_cli.report.run_tables import gate_table, layer_table
from cbam_cli.runs.model_file import model_files
from cbam_cli.runs.records import StoredRun
from cbam_cli.runs.run_files import class_table, epoch_table
from cbam_cli.system.files import require_writable
from cbam_cli.text.tables import Table

if TYPE_CHECKING:
    from cbam_cli.inspection.findings import Examination


class Inspection(Presentable):
    """What `show` found. `figures` are the paths of the pictures that it saved."""

    def __init__(self, run: StoredRun, found: Examination, figures: list[Path]) -> None:
        self._run, self._found, self.figures = run, found, figures

    def tables(self) -> list[Table]:
        result = self._run.result
        return [
            layer_table(result, self._found),
            epoch_table(result),
            class_table(result),
            gate_table(result, self._found),
        ]

    def as_json(self) -> dict[str, Any]:
        found = self._found
        return self._run.result.as_json() | {
            "layers": [asdict(layer) | {"shape": list(layer.shape)} for layer in found.layers],
            "gates": [
                {key: each for key, each in vars(gate).items() if key != "by_class"} for gate in found.gates
            ],
            "accuracy_without_gates": found.accuracy_without_gates,
            "confusion": _confusion(found, len(self._run.result.data.classes)),
            "run": str(self._run.folder),
            "figures": [*map(str, self.figures)],
        }

    def _pictures(self) -> list[bytes]:
        return [figure.read_bytes() for figure in self.figures]


def _confusion(found: Examination, classes: int) -> list[list[int]] | None:
    if classes > MOST_CLASSES:
        return None
    counts = [[0] * classes for _ in range(classes)]
    for label, guess in found.answers.tolist():
        counts[label][guess] += 1
    return counts


def show(run: StoredRun, setup: Setup, changes: Settings, listener: Listener) -> Inspection:
    models, data = model_files(run), stored_data(run.result, changes)
    with Worker() as worker:
        # These are slow to import, so they wait until the worker is starting.
        import numpy as np

        from cbam_cli.inspection.findings import merged
        from cbam_cli.report.prediction_table import write_prediction_table
        from cbam_cli.report.run_figures import draw_run
        from cbam_cli.runs.predictions import StoredAnswers

        dataset, partitions = as_trained(run.result, data, listener)
        setup = replace(setup, is_repeatable=True)
        worker.call(tasks.hold, setup, listener, dataset, None)
        folds = [
            worker.call(tasks.examine, setup, listener, model, run.result.config, partition.rows)
            for model, partition in zip(models, partitions, strict=True)
        ]
    found = merged(folds)
    try:
        require_writable(folder := run.folder)
    except InputError:
        folder = Path(tempfile.mkdtemp(prefix="cbam-show-"))
        listener(Notice(f"{run.folder} is read-only, so the files go to {folder}", "warning"))
    figures = draw_run(run.result, found, folder)
    saved = list(figures)
    try:
        answers = StoredAnswers(predictions_of(run, changes, setup.plugins, listener), run, "test")
        predictions = answers.predictions()
        if dataset.names:  # renamed files are still the same data
            rows = sorted(row for partition in partitions for row in partition.rows["test"].tolist())
            predictions = replace(predictions, images=np.array(dataset.names)[rows])
        saved.append(write_prediction_table(folder, predictions))
    except InputError as error:
        listener(Notice(str(error), "warning"))
    listener(Notice(f"saved {', '.join(each.name for each in saved)} in {folder}"))
    return Inspection(run, found, figures)
