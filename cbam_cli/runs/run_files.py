"""The text files of a finished run, made from its result."""

from pathlib import Path

import yaml

from cbam_cli.runs.reading import RESULT
from cbam_cli.runs.records import Result
from cbam_cli.system.files import write_json, write_text
from cbam_cli.text.tables import Table, as_csv, as_markdown
from cbam_cli.text.words import percent

CSV_COLUMNS = ["epoch", "train_loss", "train_accuracy", "test_loss", "test_accuracy", "seconds"]


def write_run_files(folder: Path, result: Result) -> None:
    columns = (
        [*CSV_COLUMNS, "validation_loss", "validation_accuracy"] if result.has_validation else CSV_COLUMNS
    )
    rows = [{key: getattr(epoch, key, None) for key in columns} for epoch in result.history]
    document = result.config.document()
    for key in ("place", "start"):  # so that they follow the backbone, if the file is reused with another
        if f"attention.{key}" not in result.settings:
            document["attention"].pop(key, None)
    write_text(folder / "config.yaml", yaml.safe_dump(document, sort_keys=False, allow_unicode=True))
    write_text(folder / "accuracy.csv", as_csv(rows))
    write_text(
        folder / "accuracy.md", f"{as_markdown(epoch_table(result))}\n{as_markdown(class_table(result))}"
    )
    write_json(folder / RESULT, result.as_json())  # last, since it marks the run as finished


def epoch_table(result: Result) -> Table:
    header = ["epoch", *(f"{split} {what}" for split in result.splits for what in ("loss", "%")), "seconds"]
    rows = []
    for epoch in result.history:
        cells = [str(epoch.epoch)]
        for split in result.splits:
            loss = epoch.score(split, "loss")
            cells += ["" if loss is None else f"{loss:.4f}", percent(epoch.score(split, "accuracy"))]
        rows.append([*cells, f"{epoch.seconds:.2f}"])
    title = f"{result.variant}, seed {result.seed}: accuracy by epoch"
    kept = (
        f"Kept epoch {result.final.epoch}, with {percent(result.scores['test_accuracy'])}% on the test set."
    )
    return Table(title, header, rows, text_columns=(), summary=kept if result.kept else "")


def class_table(result: Result) -> Table:
    columns = zip(result.data.classes, result.data.class_counts["test"], result.class_accuracy, strict=True)
    rows = [[name, f"{count:,}", percent(accuracy)] for name, count, accuracy in columns]
    return Table("Test accuracy by class", ["class", "images", "test %"], rows)
