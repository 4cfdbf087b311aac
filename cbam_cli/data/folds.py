"""Deals images into folds with the classes' proportions, and each unit whole."""

from collections import Counter

import numpy as np

from cbam_cli.data.dataset import Dataset, Integers
from cbam_cli.errors import InputError
from cbam_cli.randomness import stream


def dealt(dataset: Dataset, units: Integers, folds: int, seed: int) -> Integers:
    """Each image's fold, from 0."""
    labels = dataset.everything.labels
    _, unit_of_row, sizes = np.unique(units, return_inverse=True, return_counts=True)
    contents = contents_of(unit_of_row, labels)
    what = "images" if len(sizes) == len(labels) else "groups or sets of copies"
    if len(sizes) < folds:
        raise InputError(f"data.folds is {folds}, but there are only {len(sizes)} {what}")
    holders = Counter(label for content in contents for label in content)
    if rare := [name for label, name in enumerate(dataset.classes) if holders[label] < 2]:
        raise InputError(f"cross-validation needs each class in two or more {what}, but {rare[0]} is not")

    # Large units go first, so that small ones can even the folds out. Among like sizes, the seed decides.
    order = stream(seed, "folds").permutation(len(sizes))
    order = order[np.argsort(-np.log2(sizes[order]).astype(int), kind="stable")]
    totals, filled = dataset.class_counts(np.arange(len(labels))), [0] * folds
    held = [[0] * len(totals) for _ in range(folds)]
    fold_of_unit = np.empty(len(sizes), np.int64)
    for unit in order.tolist():
        content = contents[unit].items()
        crowding = [sum(count * each[label] / totals[label] for label, count in content) for each in held]
        fold_of_unit[unit] = fold = min(zip(crowding, filled, range(folds), strict=True))[2]
        for label, count in content:
            held[fold][label] += count
            filled[fold] += count
    return fold_of_unit[unit_of_row]


def contents_of(unit_of_row: Integers, labels: Integers) -> list[dict[int, int]]:
    """For each unit, how many images it has of each class."""
    contents: list[dict[int, int]] = [{} for _ in range(unit_of_row.max() + 1)]
    for unit, label in zip(unit_of_row.tolist(), labels.tolist(), strict=True):
        contents[unit][label] = contents[unit].get(label, 0) + 1
    return contents
