"""The scores that runs record, and that a comparison can be asked about. A metric is one entry here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from cbam_cli.metrics.tally import Tally


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    function: Callable[[Tally], Any]
    better: Literal["higher", "lower"] = "higher"
    unit: Literal["%", ""] = "%"

    @property
    def scale(self) -> int:
        """From a stored score to the one that people read."""
        return 100 if self.unit == "%" else 1

    def shown(self, score: float, sign: str = "") -> str:
        digits = 2 if self.unit == "%" else 4
        return f"{self.scale * score:{sign}z.{digits}f}".replace("-", "−")


def _specificity(t: Tally) -> Any:
    outside = (t.count - t.actual) * (t.actual + t.predicted > 0)  # a class that is never met does not count
    return t.class_mean(outside - t.predicted + t.hits, outside)


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "accuracy", lambda t: t.right / t.count),
        Metric("balanced_accuracy", "balanced accuracy", lambda t: t.class_mean(t.hits, t.actual)),
        Metric("macro_f1", "macro F1", lambda t: t.class_mean(2 * t.hits, t.actual + t.predicted)),
        Metric(
            "macro_precision",
            "macro precision",
            lambda t: t.class_mean(t.hits, t.predicted, t.actual + t.predicted),
        ),
        Metric("macro_specificity", "macro specificity", _specificity),
        Metric("auroc", "AUROC", lambda t: t.class_mean(t.ordered_pairs, t.actual * (t.count - t.actual))),
        Metric("loss", "loss", lambda t: t.loss / t.count, better="lower", unit=""),
    )
}
