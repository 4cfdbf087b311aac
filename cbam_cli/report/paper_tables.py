"""The tables that a paper needs beside the main one. Each has plain records too, for its CSV."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from cbam_cli.analysis.classes import Breakdown, Mistake
from cbam_cli.analysis.comparison import Group
from cbam_cli.analysis.rows import Row
from cbam_cli.data.split_names import UNSPLIT
from cbam_cli.report.columns import count_cell, score_cell
from cbam_cli.report.comparison_tables import over_seeds, scored_on
from cbam_cli.report.run_notes import copies_found
from cbam_cli.report.sentences import verdict_text
from cbam_cli.text.tables import Table
from cbam_cli.text.words import percent

Records = list[dict[str, Any]]
HEADERS = {
    "accuracy": "accuracy",
    "macro_precision": "precision",
    "balanced_accuracy": "recall",
    "macro_specificity": "specificity",
    "macro_f1": "F1",
    "auroc": "AUROC",
}


def data_table(group: Group) -> tuple[Table, Records]:
    result, settings = group.rows[0].result, group.rows[0].spec.config.data
    data, counts = result.data, dict(result.data.class_counts)
    caption = f"The images of {group.data}, by class and split."
    if settings.folds:
        counts = {split: each for split, each in data.given_counts.items() if split != UNSPLIT}
        caption = (
            f"The images of {group.data}, by class{' and by the split that they came in' if counts else ''}."
        )
        caption += " All were pooled, and each was scored once, in cross-validation."
        counts["all"] = data.class_counts["test"]
    else:
        counts["all"] = [*map(sum, zip(*counts.values(), strict=True))]
        if any(row.result.data.class_counts != data.class_counts for row in group.rows):
            caption += f" The variants' splits differ, and these are those of {group.rows[0].label}."
    findings = copies_found(data) if data.copies else []
    if data.dropped:
        findings.append(f"Left out as copies of scored images: {data.dropped:,}.")
    records = [
        {"class": name, **{split: each[index] for split, each in counts.items()}}
        for index, name in enumerate(data.classes)
    ]
    totals = {"class": "all", **{split: sum(each) for split, each in counts.items()}}
    rows = [[str(each["class"]), *(f"{each[split]:,}" for split in counts)] for each in (*records, totals)]
    return Table("The data", ["class", *counts], rows, caption=" ".join([caption, *findings])), records


def metric_table(group: Group) -> tuple[Table, Records]:
    question, rows, records = group.question, [], []
    for row in group.rows:
        asked = {name: row.asking(name) for name in HEADERS}
        rows.append([row.label, *map(score_cell, asked.values()), verdict_text(row, advises=False)])
        record: dict[str, Any] = {"variant": row.label, "id": row.spec.id}
        for name, each in asked.items():
            record |= {
                HEADERS[name].lower(): each.mean if each.scores else None,
                f"{HEADERS[name].lower()}_sd": each.sd,
            }
        records.append(record | {"verdict_on": question.metric, "verdict": row.judgement.verdict})
    caption = (
        f"{question.split.capitalize()} scores (%) on {scored_on(group)}, {over_seeds(group)}. "
        f"All but accuracy are means over the classes, each against the rest. "
        f"The verdict is on {question.measure.title} alone."
    )
    header = ["variant", *HEADERS.values(), "verdict"]
    return Table("Every metric", header, rows, (0, len(header) - 1), caption=caption), records


def class_table(group: Group, breakdowns: Mapping[Row, Breakdown]) -> tuple[Table, Records]:
    records, rows, headings = [], list[list[str]](), {}
    for row, breakdown in breakdowns.items():
        headings[len(rows)] = row.label
        for index, name in enumerate(row.result.data.classes):
            scores = {
                key: None if math.isnan(each[index]) else float(each[index])
                for key, each in breakdown.scores.items()
            }
            records.append(
                {"variant": row.label, "class": name, **{key.lower(): each for key, each in scores.items()}}
            )
            rows.append([name, *map(percent, scores.values())])
    caption = f"{group.question.split.capitalize()} scores (%) on {scored_on(group)}"
    caption += " for each class against the rest, as means over the seeds."
    if any(len(row.result.history) > (group.question.epoch or math.inf) for row in breakdowns):
        caption += " AUROC is approximate, as that epoch's logits were stored rounded."
    header = ["class", *next(iter(breakdowns.values())).scores]
    return Table("By class", header, rows, caption=caption, headings=headings), records


def mistake_table(group: Group, mistakes: Sequence[Mistake]) -> tuple[Table, Records]:
    classes = group.rows[0].result.data.classes
    records: Records = [
        {
            "image": each.image,
            "class": classes[each.label],
            "predicted": classes[each.guess],
            "share_wrong": each.share_wrong,
            "true_probability": each.chance,
        }
        for each in mistakes
    ]
    rows = [
        [str(each["image"]), each["class"], each["predicted"], percent(each["share_wrong"])]
        for each in records
    ]
    caption = (
        f"The {group.question.split} images of {scored_on(group)} whose true class got the lowest "
        "probability, over all variants and seeds, with the commonest wrong answer and the share of "
        "runs that erred."
    )
    return Table(
        "The worst mistakes", ["image", "class", "predicted", "wrong %"], rows, (0, 1, 2), caption=caption
    ), records


def cost_table(group: Group, seconds: Mapping[Row, float], hardware: str) -> tuple[Table, Records]:
    records: Records = [
        {
            "variant": row.label,
            "parameters": row.result.parameters,
            "multiply_adds": row.result.multiply_adds,
            "inference_ms": 1000 * seconds[row] if row in seconds else None,
        }
        for row in group.rows
    ]
    rows = [
        [
            each["variant"],
            count_cell(each["parameters"]),
            count_cell(each["multiply_adds"]),
            f"{each['inference_ms']:#.3g}".rstrip(".") if each["inference_ms"] else "",
        ]
        for each in records
    ]
    caption = (
        "Each model's parameters, with its batch norms' statistics, and its multiply-adds for one image."
    )
    if any(not key.startswith("train.") for row in group.rows for key in row.tuned):
        caption += " Where tuning changes the model, they are those of its first choice."
    if seconds:
        caption += f" Inference is the time for each image of a batch, measured in one sitting on {hardware}."
    return Table(
        "Cost", ["variant", "parameters", "multiply-adds", "inference, ms"], rows, caption=caption
    ), records
