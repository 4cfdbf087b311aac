"""The picture of an audit: examples of each class, and the pairs that look like copies."""

import numpy as np
from matplotlib.figure import Figure

from cbam_cli.data.audit import Audit
from cbam_cli.report.gate_sheet import Sheet
from cbam_cli.text.widths import wrapped

COLUMNS = 6
MOST_CLASSES = 12
MOST_PAIRS = 9  # of each kind


def audit_figure(audit: Audit) -> Figure:
    sheet, dataset, train = Sheet(columns=COLUMNS, margin=1.3), audit.dataset, audit.rows["train"]

    def name_of(row: int) -> str:
        return dataset.name_of(row).rpartition("/")[2]

    def draw(label: str, rows: list[int], captions: list[str]) -> None:
        sheet.images([audit.preview(row) for row in rows], captions, label)

    more = f" (the first {MOST_CLASSES} of {len(dataset.classes):,} classes)"
    sheet.heading(
        f"{audit.source.title}: training images" + (more if len(dataset.classes) > MOST_CLASSES else "")
    )
    for index, name in enumerate(dataset.classes[:MOST_CLASSES]):
        if rows := _evenly(train[dataset.everything.labels[train] == index].tolist(), COLUMNS):
            draw(
                wrapped(name, 18, 3),
                rows,
                [*map(name_of, rows)],
            )
    kinds: dict[str, list[tuple[int, int]]] = {}
    for pair in audit.pairs():
        kind = "across splits" if pair.crosses_splits else "within a split"
        kinds.setdefault("with different labels" if pair.labels_differ else kind, []).append(
            (pair.first, pair.second)
        )
    for kind, pairs in kinds.items():
        shown = [row for index in _evenly(list(range(len(pairs))), MOST_PAIRS) for row in pairs[index]]
        sheet.heading(f"Copies {kind}, side by side ({len(shown) // 2} of {len(pairs):,} pairs)")
        for start in range(0, len(shown), COLUMNS):
            rows = shown[start : start + COLUMNS]
            draw(
                "",
                rows,
                [f"{audit.split_of(row)}\n{audit.class_of(row)}\n{name_of(row)}" for row in rows],
            )
    if not kinds:
        sheet.heading("No copies were found")
    return sheet.finished()


def _evenly(items: list[int], most: int) -> list[int]:
    return [items[index] for index in np.linspace(0, len(items) - 1, min(most, len(items))).astype(int)]
