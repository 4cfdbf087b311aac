"""Fixed subsets in the classes' proportions. They depend on the data alone, never on a run's seed."""

from dataclasses import replace
from typing import Literal

import numpy as np

from cbam_cli.data.dataset import Dataset, Integers
from cbam_cli.errors import InputError
from cbam_cli.randomness import stream


def stratified(labels: Integers, quotas: Integers, purpose: str) -> tuple[Integers, Integers]:
    """The rows of `quotas[c]` images of each class c, and the other rows."""
    shuffled = stream("split", purpose).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    starts = np.searchsorted(labels[by_class], labels[by_class])
    chosen = np.arange(len(labels)) - starts < quotas[labels[by_class]]
    return np.sort(by_class[chosen]), np.sort(by_class[~chosen])


def training_rows(
    dataset: Dataset, validation: float, train_size: int | Literal["all"]
) -> tuple[Integers, Integers]:
    """The rows of the training images to train on, and those to hold out."""
    labels = dataset.train.labels
    kept, held_out = np.arange(len(labels)), np.arange(0)
    if validation:
        if dataset.validation:
            raise InputError("data.validation must be 0, as these data have a validation set of their own")
        held_out, kept = stratified(labels, _quotas(labels, round(validation * len(labels))), "validation")
        if not len(held_out) or not len(kept):
            raise InputError(
                f"data.validation of {validation} leaves a split of the {len(labels):,} images empty"
            )
    if train_size != "all":
        if train_size < len(dataset.classes):
            raise InputError(f"data.train_size is {train_size}, but there are {len(dataset.classes)} classes")
        if train_size > len(kept):
            raise InputError(
                f"data.train_size is {train_size:,}, but there are {len(kept):,} training images"
            )
        kept = kept[stratified(labels[kept], _quotas(labels[kept], train_size), "subset")[0]]
    return kept, held_out


def prepared(dataset: Dataset, validation: float, train_size: int | Literal["all"]) -> Dataset:
    kept, held_out = training_rows(dataset, validation, train_size)
    if len(held_out):
        dataset = replace(dataset, validation=dataset.train.take(held_out))
    return dataset if len(kept) == len(dataset.train) else replace(dataset, train=dataset.train.take(kept))


def _quotas(labels: Integers, total: int) -> Integers:
    """Shares `total` among the classes, by the largest remainders."""
    quotas, remainders = np.divmod(np.bincount(labels) * total, len(labels))
    quotas[np.argsort(-remainders, kind="stable")[: total - quotas.sum()]] += 1
    return np.asarray(quotas)
