"""The scores that every run records, and that a comparison can be asked about."""

from typing import Literal, get_args

Metric = Literal["accuracy", "balanced_accuracy", "macro_f1", "loss"]
METRICS: tuple[Metric, ...] = get_args(Metric)
