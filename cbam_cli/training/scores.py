"""Scores of predictions against labels."""

import numpy as np

from cbam_cli.data.dataset import Integers
from cbam_cli.training.inference import Floats


def log_probabilities(logits: Floats) -> Floats:
    shifted = logits.astype(np.float64) - logits.max(axis=1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True)))


def scores(logits: Floats, labels: Integers) -> dict[str, float]:
    hits, actual, predicted = _counts(logits, labels)
    present, involved = actual > 0, actual + predicted > 0
    return {
        "loss": float(-log_probabilities(logits)[np.arange(len(labels)), labels].mean()),
        "accuracy": float(hits.sum() / len(labels)),
        "balanced_accuracy": float(np.mean(hits[present] / actual[present])),
        "macro_f1": float(np.mean(2 * hits[involved] / (actual + predicted)[involved])),
    }


def class_accuracies(logits: Floats, labels: Integers) -> list[float | None]:
    hits, actual, _ = _counts(logits, labels)
    return [int(hit) / int(count) if count else None for hit, count in zip(hits, actual, strict=True)]


def _counts(logits: Floats, labels: Integers) -> list[Integers]:
    guesses = logits.argmax(axis=1)
    return [
        np.bincount(each, minlength=logits.shape[1]) for each in (labels[guesses == labels], labels, guesses)
    ]
