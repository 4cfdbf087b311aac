"""The text files of a finished run, made from its record."""

from pathlib import Path

import yaml

from cbam_cli import tables
from cbam_cli.store.files import write_json, write_text
from cbam_cli.store.records import RESULT, Record
from cbam_cli.tables import Table, percent

CSV_COLUMNS = ["epoch", "train_loss", "train_accuracy", "test_loss", "test_accuracy", "seconds"]


def write_run_files(folder: Path, record: Record) -> None:
    history = record["history"]
    columns = CSV_COLUMNS + [key for key in ("validation_loss", "validation_accuracy") if key in history[0]]
    write_text(folder / "config.yaml", yaml.safe_dump(record["config"], sort_keys=False, allow_unicode=True))
    write_text(
        folder / "accuracy.csv", tables.as_csv([{key: row.get(key) for key in columns} for row in history])
    )
    write_text(
        folder / "accuracy.md", "\n".join(map(tables.as_markdown, [epoch_table(record), class_table(record)]))
    )
    write_json(folder / RESULT, record)  # last, since it marks the run as finished


def epoch_table(record: Record) -> Table:
    splits = [split for split in ("train", "validation", "test") if f"{split}_loss" in record["history"][-1]]
    header = ["epoch", *(f"{split} {what}" for split in splits for what in ("loss", "%")), "seconds"]
    rows = []
    for row in record["history"]:
        cells = [str(row["epoch"])]
        for split in splits:
            scored = f"{split}_loss" in row
            cells += (
                [f"{row[f'{split}_loss']:.4f}", percent(row[f"{split}_accuracy"])] if scored else ["", ""]
            )
        rows.append([*cells, f"{row['seconds']:.2f}"])
    return Table(
        f"{record['variant']}, seed {record['seed']}: accuracy by epoch", header, rows, text_columns=()
    )


def class_table(record: Record) -> Table:
    data = record["data"]
    columns = zip(data["classes"], data["class_counts"]["test"], record["class_accuracy"], strict=True)
    rows = [[name, f"{count:,}", percent(accuracy)] for name, count, accuracy in columns]
    return Table("Test accuracy by class", ["class", "images", "test %"], rows)
