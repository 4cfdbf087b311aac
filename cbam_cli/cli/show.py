"""`cbam show`."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cbam_cli.cli import options, output
from cbam_cli.errors import InputError
from cbam_cli.tables import Table, percent

if TYPE_CHECKING:
    from cbam_cli.data.source import Source
    from cbam_cli.gate_maps import Examination
    from cbam_cli.store.records import Record


def show(
    run_folder: options.RunFolder,
    sets: options.Sets = None,
    runs: options.Runs = options.DEFAULT_RUNS,
    device: options.Device = "auto",
    plugin: options.Plugins = None,
    format: options.Format = "table",
    quiet: options.Quiet = False,
) -> None:
    """Show a run's layers, accuracy and gates, and draw what its attention does."""
    from cbam_cli import runner
    from cbam_cli.cli.stored import open_run, setup_for
    from cbam_cli.store.files import require_writable
    from cbam_cli.store.run_files import class_table, epoch_table
    from cbam_cli.worker import Worker

    run = open_run(run_folder, runs)
    options.load_plugins(plugin)
    record, setup, source = run.record, setup_for(run, device), _source(run.record, sets or [])
    require_writable(run.folder)
    with Worker() as worker:
        from cbam_cli.analysis.run_figures import draw_run  # slow, so while the worker starts

        found = worker.call(runner.examine, setup, runner.ignore, run, source.load())
    figures = draw_run(record, found, run.folder)

    if format == "json":
        output.emit(
            json.dumps(_as_json(record, found) | {"run": str(run.folder), "figures": [*map(str, figures)]})
            + "\n"
        )
        return
    for table in (
        _layer_table(record, found),
        epoch_table(record),
        class_table(record),
        _gate_table(record, found),
    ):
        output.emit_table(table)
    output.say(f"saved {', '.join(each.name for each in figures)} in {run.folder}", quiet=quiet)


def _source(record: "Record", sets: list[str]) -> "Source":
    from cbam_cli.config.overrides import anchored, assignments
    from cbam_cli.job import source_of

    changes = anchored(dict(assignments("--set", sets)), Path())
    if changes.keys() - {"data.path"}:
        raise InputError(
            "--set: a finished run's settings are fixed. Only data.path may be set, if the data have moved"
        )
    source = source_of(record["config"])
    source = replace(source, path=changes.get("data.path", source.path))
    mend = "If they have moved, add --set data.path=PLACE"
    if source.path and not Path(source.path).exists():
        raise InputError(f"{source.path}: this run's data are not there. {mend}")
    if source.digest != record["source"]["digest"]:
        raise InputError(f"{source.path}: these are no longer the data that this run was trained on. {mend}")
    return source


def _layer_table(record: "Record", found: "Examination") -> Table:
    rows = [
        [name, kind, "×".join(map(str, shape)), f"{count:,}"] for name, kind, shape, count in found.layers
    ]
    summary = f"{record['parameters']:,} parameters; {record['multiply_adds']:,} multiply-adds an image."
    return Table("Layers", ["layer", "kind", "output", "params"], rows, (0, 1), summary)


def _gate_table(record: "Record", found: "Examination") -> Table:
    from cbam_cli.analysis.wording import INACTIVE_HINT

    def knocked_out(accuracy: float) -> list[str]:
        return [percent(accuracy), f"{100 * (accuracy - found.accuracy):+z.2f}"]

    rows = [
        [gate.name, f"{gate.mean:.4f}", f"{gate.spread:.4f}", *knocked_out(gate.knocked_out_accuracy)]
        for gate in found.gates
    ]
    if len(found.gates) > 1:
        rows.append(["all gates", "", "", *knocked_out(found.accuracy_without_gates)])
    header = ["gate", "mean", "spread", "knocked out %", "change"]
    if not rows:
        return Table("Gates", header, rows, summary="This run has no attention gate.")
    inactive = ", ".join(gate.name for gate in found.gates if gate.inactive)
    note = (
        "Spread is the sd across test images. Knocked out is the test accuracy with the gate replaced "
        f"by its mean over the training images; intact, the model scores {percent(found.accuracy)}%."
    )
    summary = f"Inactive, so the same for every image: {inactive}. {INACTIVE_HINT}" if inactive else ""
    return Table("Gates", header, rows, summary=summary, notes=[note])


def _as_json(record: "Record", found: "Examination") -> dict[str, Any]:
    return record | {
        "layers": [
            dict(zip(("name", "kind", "shape", "parameters"), each, strict=True)) for each in found.layers
        ],
        "gates": [
            {key: value for key, value in vars(gate).items() if key != "by_class"} for gate in found.gates
        ],
        "accuracy_without_gates": found.accuracy_without_gates,
        "confusion": found.confusion.tolist(),
    }
