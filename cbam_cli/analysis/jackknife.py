"""How each run's score would change without each test image, or each group of them."""

from typing import TYPE_CHECKING, Any

from cbam_cli.analysis.rows import Row
from cbam_cli.analysis.statistics import Deviations
from cbam_cli.errors import InputError

if TYPE_CHECKING:
    from cbam_cli.runs.predictions import StoredAnswers


class Jackknife:
    """Remembers the baselines' deviations, which many rows need."""

    def __init__(self) -> None:
        self._baselines: dict[Row, list[StoredAnswers] | None] = {}
        self._deviations: dict[tuple[Row, bytes], Deviations] = {}

    def deviations(self, baseline: Row, row: Row) -> tuple[Deviations, Deviations] | None:
        """None unless every run of both has predictions for the same images."""
        if not (baseline.has_predictions and row.has_predictions):
            return None
        if baseline.question.split == "validation" and baseline.spec.config.data.folds:
            return None  # each seed holds out other images
        import numpy as np

        if baseline not in self._baselines:
            self._baselines[baseline] = baseline.answers()
        theirs, ours = self._baselines[baseline], row.answers()
        if (
            not theirs
            or not ours
            or not all(np.array_equal(each.labels, ours[0].labels) for each in (*theirs, *ours))
        ):
            return None
        # If only one of the two knows of groups, they tie the other's images together just the same.
        leaders = [each.units == np.arange(len(each.units)) for each in (theirs[0], ours[0])]
        coarser = int(leaders[1].sum() < leaders[0].sum())
        units = (np.cumsum(leaders[coarser]) - 1)[(theirs[0], ours[0])[coarser].units]
        if units.max() < 1:
            return None
        try:
            if (baseline, units.tobytes()) not in self._deviations:
                self._deviations[baseline, units.tobytes()] = _deviations(baseline, theirs, units)
            return self._deviations[baseline, units.tobytes()], _deviations(row, ours, units)
        except InputError as error:
            row.problems.append(str(error))
            return None


def _deviations(row: Row, answers: list[StoredAnswers], units: Any) -> Deviations:
    metric = row.question.measure
    return {
        seed: each.tally(units).deviations(metric) for seed, each in zip(row.scores, answers, strict=True)
    }
