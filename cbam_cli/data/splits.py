"""Which images train, validate and test. Only folds depend on a run's seed."""

from dataclasses import dataclass

import numpy as np

from cbam_cli.config.schema import Data
from cbam_cli.data.dataset import Dataset, Integers
from cbam_cli.data.folds import contents_of, dealt
from cbam_cli.data.groups import groups_of, require_groups_apart, units_of
from cbam_cli.data.split_names import UNSPLIT
from cbam_cli.errors import InputError
from cbam_cli.randomness import stream

TEST_SHARE = 0.2
KEEP_HINT = "`cbam check` shows the copies; data.duplicates: keep would leave them in"


@dataclass(frozen=True)
class Partition:
    rows: dict[str, Integers]  # of train, perhaps validation, and test
    dropped: int = 0  # copies that left a split
    spared_rare_class: bool = False


def partitions_of(dataset: Dataset, data: Data, seed: int) -> list[Partition]:
    """One for each fold, or the only one."""
    if not data.folds:
        return [partitioned(dataset, data)]
    units = split_units(dataset, data)
    fold_of_row = dealt(dataset, units, data.folds, seed)
    tests = (fold_of_row == fold for fold in range(data.folds))
    return [
        _narrowed(dataset, data, units, {"train": np.flatnonzero(~each), "test": np.flatnonzero(each)})
        for each in tests
    ]


def partitioned(dataset: Dataset, data: Data, is_audit: bool = False) -> Partition:
    """Without folds. An audit gets the given splits as they are, so that it can count their faults."""
    units, rows, dropped = split_units(dataset, data), dict(dataset.given), 0
    if UNSPLIT in rows:
        rows = _train_and_test(dataset, units)
    elif not is_audit:
        if groups := groups_of(dataset, data):
            require_groups_apart(groups, rows)
        if dataset.copies is not None and data.duplicates == "drop":
            rows = _without_copies(dataset, dataset.copies)
            dropped = len(units) - sum(map(len, rows.values()))
    return Partition(rows) if is_audit and data.folds else _narrowed(dataset, data, units, rows, dropped)


def split_units(dataset: Dataset, data: Data) -> Integers:
    copies = dataset.copies if data.duplicates == "drop" else None
    return units_of(len(dataset.everything), copies, groups_of(dataset, data))


def _narrowed(
    dataset: Dataset, data: Data, units: Integers, rows: dict[str, Integers], dropped: int = 0
) -> Partition:
    """Validation images are held out first, and `train_size` then picks from the rest."""
    labels = dataset.everything.labels
    train, spared = rows["train"], False
    if data.validation:
        if "validation" in rows:
            raise InputError("data.validation must be 0, as these data have a validation set of their own")
        quotas = _quotas(labels[train], round(data.validation * len(train)))
        spared = bool(((quotas > 0) & (quotas == np.bincount(labels[train]))).any())
        rows["validation"], train = _stratified(train, labels, units, quotas, "validation")
        if not len(rows["validation"]):
            raise InputError(
                f"data.validation of {data.validation} holds out none of the {len(train):,} images"
            )
    if data.train_size != "all":
        if data.train_size < len(dataset.classes):
            raise InputError(
                f"data.train_size is {data.train_size}, but there are {len(dataset.classes)} classes"
            )
        if data.train_size > len(train):
            raise InputError(
                f"data.train_size is {data.train_size:,}, but there are {len(train):,} training images"
            )
        quotas = _quotas(labels[train], data.train_size)
        for rare in np.flatnonzero((quotas == 0) & (np.bincount(labels[train]) > 0)):
            quotas[quotas.argmax()] -= 1
            quotas[rare], spared = 1, True
        train = _stratified(train, labels, np.arange(len(labels)), quotas, "subset", leave_one=False)[0]
    rows["train"] = train
    return Partition(
        {split: rows[split] for split in ("train", "validation", "test") if split in rows}, dropped, spared
    )


def _train_and_test(dataset: Dataset, units: Integers) -> dict[str, Integers]:
    labels = dataset.everything.labels
    counts = np.bincount(labels, minlength=len(dataset.classes))
    if counts.min() < 2:
        lonely = dataset.classes[counts.argmin()]
        raise InputError(f"the class {lonely} has too few images; a split into train and test needs two")
    quotas = np.maximum(1, (counts * TEST_SHARE).round()).astype(int)
    test, train = _stratified(dataset.given[UNSPLIT], labels, units, quotas, "test")
    if not len(test):
        raise InputError(f"each class is one group or one set of copies, so it cannot be split. {KEEP_HINT}")
    return {"train": train, "test": test}


def _without_copies(dataset: Dataset, units: Integers) -> dict[str, Integers]:
    """The test set stays whole. Its copies leave the other splits, and validation's leave training."""
    rows: dict[str, Integers] = {}
    is_taken = np.zeros(len(units), bool)
    for split in ("test", "validation", "train"):
        if split in dataset.given:
            rows[split] = dataset.given[split][~is_taken[units[dataset.given[split]]]]
            is_taken[units[rows[split]]] = True
            if not len(rows[split]):
                raise InputError(f"every {split} image is a copy of one that is scored. {KEEP_HINT}")
    before, after = (dataset.class_counts(each["train"]) for each in (dataset.given, rows))
    for name, had, has in zip(dataset.classes, before, after, strict=True):
        if had and not has:
            raise InputError(
                f"every training image of the class {name} is a copy of one that is scored. {KEEP_HINT}"
            )
    return rows


def _stratified(
    rows: Integers, labels: Integers, units: Integers, quotas: Integers, purpose: str, leave_one: bool = True
) -> tuple[Integers, Integers]:
    """About `quotas[c]` of the rows of each class c, and the others. The rows of one unit stay together."""
    _, firsts, unit_of_row, sizes = np.unique(units[rows], True, True, True)
    shuffled = stream("split", purpose).permutation(len(rows))
    order = unit_of_row[shuffled[firsts[unit_of_row[shuffled]] == shuffled]]  # as each unit's first row falls
    if (labels[rows] != labels[rows[firsts[unit_of_row]]]).any():
        chosen = np.isin(unit_of_row, _nearest_to_quotas(order, unit_of_row, labels[rows], quotas))
        return rows[chosen], rows[~chosen]
    order = order[np.argsort(labels[rows[firsts[order]]], kind="stable")]
    classes, sizes = labels[rows[firsts[order]]], sizes[order]
    before = np.cumsum(sizes) - sizes
    before -= before[np.searchsorted(classes, classes)]
    is_wanted = (before + sizes / 2 <= quotas[classes]) | ((before == 0) & (quotas[classes] > 0))
    if leave_one:
        is_wanted[np.searchsorted(classes, classes, side="right") - 1] = False
    chosen = np.isin(unit_of_row, order[is_wanted])
    return rows[chosen], rows[~chosen]


def _nearest_to_quotas(
    order: Integers, unit_of_row: Integers, labels: Integers, quotas: Integers
) -> list[int]:
    """For units of several classes: takes each that comes nearer the quotas, and leaves a class some."""
    contents, chosen = contents_of(unit_of_row, labels), list[int]()
    wanted, left = quotas.tolist(), np.bincount(labels).tolist()
    for unit in order.tolist():
        content = contents[unit].items()
        comes_nearer = sum(count * (2 * wanted[label] - count) for label, count in content) >= 0
        if (comes_nearer or (not chosen and quotas.any())) and all(
            count < left[label] for label, count in content
        ):
            chosen.append(unit)
            for label, count in content:
                wanted[label] -= count
                left[label] -= count
    return chosen


def _quotas(labels: Integers, total: int) -> Integers:
    """Shares `total` among the classes, by the largest remainders."""
    quotas, remainders = np.divmod(np.bincount(labels) * total, len(labels))
    quotas[np.argsort(-remainders, kind="stable")[: total - quotas.sum()]] += 1
    return np.asarray(quotas)
