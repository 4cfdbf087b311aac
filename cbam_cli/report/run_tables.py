"""The tables of one run."""

from typing import TYPE_CHECKING

from cbam_cli.analysis.question import Question
from cbam_cli.report.run_notes import dropped_copies, guessing, inactive_gates
from cbam_cli.runs.records import Result, StoredRun
from cbam_cli.text.tables import Table
from cbam_cli.text.words import dimensions, percent, setting_text

if TYPE_CHECKING:
    from cbam_cli.inspection.findings import Examination


def summary_table(run: StoredRun) -> Table:
    result = run.result
    cells = {
        "variant": result.variant,
        "seed": str(result.seed),
        **({"folds": str(result.config.data.folds)} if result.config.data.folds else {}),
        "epochs": str(len(result.history)),
        **{f"{split} %": percent(result.final.score(split, "accuracy")) for split in result.splits},
        "params": f"{result.parameters:,}",
        "train s": f"{result.train_seconds():.1f}",
        "device": result.device,
    }
    notes = [note] if (note := guessing(result.data, Question())) else []
    if result.data.dropped:
        notes.append(dropped_copies(result.data.dropped))
    if result.kept:
        which = "the median over the folds of the best" if result.config.data.folds else "the best"
        notes.append(f"Kept epoch {result.kept.epoch}, {which} on validation.")
    if chosen := [trial.settings for trial in result.trials if trial.chosen]:
        choices = "; ".join(" ".join(setting_text(*each) for each in settings.items()) for settings in chosen)
        notes.append(f"Chosen on validation{', fold by fold' if len(chosen) > 1 else ''}: {choices}.")
    if result.inactive:
        notes.append(f"Inactive: {inactive_gates(result.inactive, [result])}")
    return Table(
        result.source.name, list(cells), [list(cells.values())], notes=[*notes, f"Saved in {run.folder}"]
    )


def layer_table(result: Result, found: Examination) -> Table:
    rows = [[each.name, each.kind, dimensions(each.shape), f"{each.parameters:,}"] for each in found.layers]
    work = "" if result.multiply_adds is None else f"; {result.multiply_adds:,} multiply-adds an image"
    summary = f"{result.parameters:,} parameters{work}."
    return Table("Layers", ["layer", "kind", "output", "params"], rows, (0, 1), summary)


def gate_table(result: Result, found: Examination) -> Table:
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
    inactive = [gate.name for gate in found.gates if gate.inactive]
    note = (
        "Spread is the sd across test images. Knocked out is the test accuracy with the gate replaced "
        f"by its mean over the training images; intact, the model scores {percent(found.accuracy)}%."
    )
    summary = f"Inactive: {inactive_gates(inactive, [result])}" if inactive else ""
    return Table("Gates", header, rows, summary=summary, notes=[note])
