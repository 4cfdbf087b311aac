"""An audit of the data, in words and as plain data."""

from typing import Any

from cbam_cli.data.audit import Audit
from cbam_cli.data.split_names import UNSPLIT
from cbam_cli.report.run_notes import best_guess
from cbam_cli.text.tables import Table
from cbam_cli.text.words import capitalised, dimensions, listed, percent, plural

MOST_LISTED = 5


def document_of(audit: Audit) -> dict[str, Any]:
    dataset, findings, pairs = audit.dataset, audit.dataset.findings, audit.pairs()
    counts = {split: dataset.class_counts(rows) for split, rows in audit.rows.items()}
    largest, share = best_guess(counts["test"])
    sizes = findings.sizes or {dataset.image_shape[:2]: len(dataset.everything)}
    return {
        "data": audit.source.title,
        "classes": dataset.classes,
        "counts": counts,
        "sizes": {
            dimensions(size): count for size, count in sorted(sizes.items(), key=lambda each: -each[1])
        },
        "depths": dict(findings.depths.most_common()) or {"8-bit": len(dataset.everything)},
        "pixel_range": dataset.pixel_range and list(dataset.pixel_range),
        "unreadable": list(findings.unreadable),
        "copies": {split: audit.copies.in_training.get(split, 0) for split in ("test", "validation")},
        "repeats": audit.copies.repeats,
        "conflicts": audit.copies.conflicts,
        "groups": len(set(audit.groups)) if audit.groups else None,
        "dropped": audit.dropped,
        "guess": {"class": dataset.classes[largest], "accuracy": share},
        "remarks": findings.remarks,
        "problems": audit.problems,
        "pairs": [
            [
                {"image": dataset.name_of(row), "split": audit.split_of(row), "class": audit.class_of(row)}
                for row in (pair.first, pair.second)
            ]
            for pair in pairs
        ],
    }


def table_of(audit: Audit, document: dict[str, Any]) -> Table:
    counts, guess = document["counts"], document["guess"]
    columns = [[*each, sum(each)] for each in counts.values()]
    rows = [
        [name, *(f"{count:,}" for count in row)]
        for name, *row in zip([*document["classes"], "all"], *columns, strict=True)
    ]
    notes = [f"Sizes: {_some(document['sizes'])}.", f"Pixels: {_some(document['depths'])}."]
    if len(document["sizes"]) > 1 and audit.data.size == "original":
        notes[0] += " Training needs data.size, which brings them to one."
    if pixel_range := document["pixel_range"]:
        notes[1] += f" Values from {pixel_range[0]:g} to {pixel_range[1]:g} are brought to 8 bits."
    if audit.groups:
        notes.append(f"The images fall into {plural(len(set(audit.groups)), 'group')}.")
    if audit.data.folds:
        notes.append(
            "Training pools these splits, and deals them into folds with copies and groups kept together."
        )
    elif UNSPLIT in audit.dataset.given:
        notes.append("The data have no test set, so this is the fixed 80/20 split that training makes.")
    notes += [f"{capitalised(remark)}." for remark in document["remarks"]]
    if repeats := [f"{count:,} in {split}" for split, count in document["repeats"].items() if count]:
        notes.append(f"Images that repeat another in their own split: {listed(repeats)}. They stay.")
    if document["conflicts"]:
        example = " and ".join(f"{each['image']} ({each['class']})" for each in document["pairs"][0])
        notes.append(
            f"Copies have different labels in {plural(document['conflicts'], 'case')}, such as {example}."
        )
    notes.append(f"Always guessing {guess['class']} scores {percent(guess['accuracy'])}% on the test set.")
    notes += [f"Cannot train: {problem}" for problem in document["problems"]]
    title = f"{document['data']}: images by class and split"
    return Table(title, ["class", *counts], rows, summary=_leaks(audit, document), notes=notes)


def _leaks(audit: Audit, document: dict[str, Any]) -> str:
    leaks = [
        f"{count:,} of the {sum(document['counts'][split]):,} {split} images"
        for split, count in document["copies"].items()
        if count
    ]
    found = (
        f"{listed(leaks)} have a copy in training." if leaks else "No scored image has a copy in training."
    )
    if document["dropped"]:
        return f"{found} Runs drop {plural(document['dropped'], 'image')}, so that no copy crosses a split."
    if leaks and not document["problems"] and not (audit.data.folds and audit.data.duplicates == "drop"):
        why = "data.duplicates is keep" if audit.source.path else "a named set is used as it was published"
        return f"{found} They stay, since {why}, and will flatter the scores."
    return found


def _some(counts: dict[str, int]) -> str:
    shown = [f"{name} ({count:,})" for name, count in list(counts.items())[:MOST_LISTED]]
    return listed([*shown, f"{len(counts) - MOST_LISTED:,} more"] if len(counts) > MOST_LISTED else shown)
