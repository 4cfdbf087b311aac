"""Makes one run of its folds: each image has the answer of the model that did not train on it."""

import statistics
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cbam_cli.config.schema import Data
from cbam_cli.data.dataset import Dataset, Integers
from cbam_cli.data.groups import groups_of, units_of
from cbam_cli.data.splits import Partition
from cbam_cli.metrics.tally import Floats, Tally
from cbam_cli.runs.checkpoint import Training
from cbam_cli.runs.predictions import Scored
from cbam_cli.runs.records import Epoch


def pooled_answers(
    dataset: Dataset, data: Data, partitions: Sequence[Partition], logits: Sequence[dict[str, list[Floats]]]
) -> dict[str, Scored]:
    """By split. `logits` has each fold's. A fold that ended sooner than others stays at its last epoch."""
    groups, pooled = groups_of(dataset, data), {}
    units = units_of(len(dataset.everything), dataset.copies, groups)
    for split in logits[0]:
        parts = [partition.rows[split] for partition in partitions]
        order = np.argsort(np.concatenate(parts), kind="stable")
        rows, by_fold = np.concatenate(parts)[order], [each[split] for each in logits]
        pooled[split] = Scored(
            images=image_names(dataset, data, split, rows),
            labels=dataset.everything.labels[rows],
            units=units[rows],
            groups=np.array(groups)[rows] if groups else None,
            folds=np.repeat(np.arange(len(parts)) + 1, [*map(len, parts)])[order] if data.folds else None,
            logits=[
                np.concatenate([each[min(epoch, len(each) - 1)] for each in by_fold])[order]
                for epoch in range(max(map(len, by_fold)))
            ],
        )
    return pooled


def image_names(dataset: Dataset, data: Data, split: str, rows: Integers) -> NDArray[Any]:
    if dataset.names:
        return np.array(dataset.names)[rows]
    return rows - (dataset.given[split][0] if split in dataset.given and not data.folds else 0)


def pooled_history(folds: Sequence[Training], answers: dict[str, Scored], has_kept: bool) -> list[Epoch]:
    if len(folds) == 1:
        return folds[0].history
    history, length = [], max(len(fold.history) for fold in folds)
    for index in range(length):
        epochs = [fold.history[min(index, len(fold.history) - 1)] for fold in folds]
        seconds = sum(each.seconds for each in epochs if each.epoch == index + 1)
        history.append(_pooled(index + 1, seconds, epochs, answers, back=length + has_kept - index))
    return history


def pooled_kept(folds: Sequence[Training], answers: dict[str, Scored]) -> Epoch:
    """Each fold keeps an epoch of its own. The median stands for them."""
    epochs = [fold.final for fold in folds if fold.final]
    return _pooled(statistics.median_low(each.epoch for each in epochs), 0, epochs, answers, back=1)


def _pooled(number: int, seconds: float, epochs: list[Epoch], answers: dict[str, Scored], back: int) -> Epoch:
    """`back` counts from the end of each split's logits."""
    row = {
        "epoch": number,
        "train_loss": statistics.fmean(each.train_loss for each in epochs),
        "train_accuracy": statistics.fmean(each.train_accuracy for each in epochs),
        "seconds": round(seconds, 4),
    }
    for split, scored in answers.items():
        if back <= len(scored.logits):
            scores = Tally.of(scored.logits[-back], scored.labels).scores()
            row |= {f"{split}_{metric}": score for metric, score in scores.items()}
    return Epoch.model_validate(row)
