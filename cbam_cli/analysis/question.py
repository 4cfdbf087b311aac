"""What a comparison is asked."""

import math
from dataclasses import dataclass

from cbam_cli.config.schema import Config
from cbam_cli.errors import InputError
from cbam_cli.metrics import METRICS, Metric

SPLITS = ("test", "validation")


@dataclass(frozen=True)
class Question:
    metric: str = "accuracy"
    split: str = "test"
    epoch: int | None = None
    margin: float = 0.25  # points
    baseline: str | None = None
    baseline_may_be_absent: bool = False  # a study's own, when --where has narrowed the study

    def __post_init__(self) -> None:
        for option, value, choices in (("metric", self.metric, METRICS), ("split", self.split, SPLITS)):
            if value not in choices:
                raise InputError(f"--{option} must be one of {', '.join(choices)}, not {value!r}")
        if not (isinstance(self.margin, int | float) and math.isfinite(self.margin) and self.margin > 0):
            raise InputError(f"--margin must be a number of points above 0, not {self.margin!r}")

    @property
    def measure(self) -> Metric:
        return METRICS[self.metric]

    @property
    def title(self) -> str:
        return f"{self.split} {self.measure.title}"

    def why_unanswerable(self, config: Config, epochs: int, has_validation: bool) -> str | None:
        """By a run of this kind."""
        if self.split == "validation" and not has_validation:
            return "has no validation split; set data.validation"
        if self.split == "validation" and config.study.tune:
            return "was tuned on its validation images, so they would flatter it"
        if self.epoch and self.epoch > epochs:
            return f"ends at epoch {epochs}, before --epoch {self.epoch}"
        if self.epoch and self.epoch < epochs and config.study.tune:
            return "was tuned, so it is judged only on the test set, after its last epoch"
        if self.epoch and config.train.keep == "best" and self.split == "test":
            return "meets the test set only with the epoch that it kept; add --split validation"
        if self.epoch and self.epoch < epochs and has_validation and self.split == "test":
            return "meets the test set only after its last epoch; add --split validation"
        return None
