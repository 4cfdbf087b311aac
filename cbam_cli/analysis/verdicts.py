"""What may be claimed of each difference, and what would settle those that are unclear."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cbam_cli.analysis.statistics import ALPHA, FEWEST_SEEDS, Test, critical, holm

MOST_SEEDS = 1_000  # that it makes sense to advise
POWER = 0.84  # standard errors beyond the critical value, which find a real difference four times in five
Advice = Literal["seeds", "images", "failures"]


@dataclass(frozen=True)
class Contrast:
    difference: float
    test: Test | None
    variant_failed: bool = False  # on some seed
    baseline_failed: bool = False


@dataclass(frozen=True)
class Judgement:
    verdict: str
    difference: float | None = None
    test: Test | None = None
    p_adjusted: float | None = None
    advice: Advice | None = None
    seeds_needed: int | None = None


def judge(contrasts: Sequence[Contrast], margin: float, lower_is_better: bool = False) -> list[Judgement]:
    """Holm's correction covers all that could be tested."""
    p_values = holm([each.test.p for each in contrasts if each.test])
    adjusted, judgements = iter(p_values), []
    for contrast in contrasts:
        estimate, test = contrast.difference, contrast.test
        if test is None:
            judgements.append(Judgement("untested", estimate))
            continue
        p, verdict, seeds = next(adjusted), "unclear", None
        if p < ALPHA:
            verdict = "better" if (estimate < 0) == lower_is_better else "worse"
        elif -margin <= test.low and test.high <= margin:
            verdict = "equivalent"
        advice: Advice | None = None
        # Survivors flatter whichever side lost seeds.
        if (contrast.variant_failed and verdict != "worse") or (
            contrast.baseline_failed and verdict != "better"
        ):
            verdict, advice = "unclear", "failures"
        elif verdict == "unclear":
            seeds = seeds_to_settle(estimate, test, margin, ALPHA / len(p_values))
            advice = "seeds" if seeds else "images"
        judgements.append(Judgement(verdict, estimate, test, p, advice, seeds))
    return judgements


def seeds_to_settle(estimate: float, test: Test, margin: float, alpha: float) -> int | None:
    """Enough to narrow the interval to half the margin; or else to confirm a difference of this size."""
    counts = range(FEWEST_SEEDS, MOST_SEEDS + 1)

    def error(seeds: int) -> float:
        return math.sqrt(test.sd**2 / seeds + test.image_variance)

    for suffices in (
        lambda seeds: critical(seeds - 1) * error(seeds) <= margin / 2,
        lambda seeds: (critical(seeds - 1, alpha) + POWER) * error(seeds) <= abs(estimate),
    ):
        if (index := bisect.bisect_left(counts, True, key=suffices)) < len(counts):
            return counts[index]
    return None
