"""Differences between variants over seeds, and what may be claimed from them."""

import bisect
import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

Scores = Mapping[int, float]  # by seed
ALPHA = 0.05
FEWEST_SEEDS = 3
NO_VARIANCE = 1e-12  # equal differences of fractions can differ by rounding


@dataclass(frozen=True)
class Test:
    low: float
    high: float
    p: float
    sd: float  # of one seed's difference
    paired: bool


@dataclass(frozen=True)
class Judgement:
    verdict: str
    difference: float | None = None
    test: Test | None = None
    p_adjusted: float | None = None
    seeds_needed: int | None = None


def judge(
    baseline: Scores, variants: Sequence[Scores], margin: float, lower_is_better: bool = False
) -> list[Judgement]:
    """Holm's correction covers the variants that could be tested."""
    found = [difference(baseline, variant) for variant in variants]
    adjusted = iter(holm([test.p for _, test in found if test]))
    judgements = []
    for estimate, test in found:
        p, seeds = next(adjusted) if test else None, None
        if test is None or p is None:
            verdict = "untested"
        elif p < ALPHA:
            verdict = "better" if (estimate < 0) == lower_is_better else "worse"
        elif -margin <= test.low and test.high <= margin:
            verdict = "equivalent"
        else:
            verdict, seeds = "unclear", seeds_for(test.sd, margin / 2)
        judgements.append(Judgement(verdict, estimate, test, p, seeds))
    return judgements


def difference(baseline: Scores, variant: Scores) -> tuple[float, Test | None]:
    """A paired t test on the shared seeds if there are three, and otherwise Welch's."""
    shared = [variant[seed] - baseline[seed] for seed in sorted(variant.keys() & baseline.keys())]
    paired = len(shared) >= FEWEST_SEEDS
    samples = [shared] if paired else [list(variant.values()), list(baseline.values())]
    estimate = statistics.fmean(samples[0]) - (0 if paired else statistics.fmean(samples[1]))
    if min(map(len, samples)) < FEWEST_SEEDS:
        return estimate, None
    variances = [sd(sample) ** 2 for sample in samples]
    shares = [variance / len(sample) for variance, sample in zip(variances, samples, strict=True)]
    error = math.sqrt(sum(shares))
    if error < NO_VARIANCE:
        return estimate, None
    # Welch and Satterthwaite's formula, which gives n − 1 for a single sample.
    freedom = error**4 / sum(
        share**2 / (len(sample) - 1) for share, sample in zip(shares, samples, strict=True)
    )
    from scipy import special  # scipy.stats has the same functions, and takes three times as long to import

    reach = _critical(freedom) * error
    p = 2 * float(special.stdtr(freedom, -abs(estimate) / error))
    return estimate, Test(estimate - reach, estimate + reach, p, math.sqrt(sum(variances)), paired)


def sd(values: Sequence[float]) -> float:
    mean = statistics.fmean(values)
    return math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1))


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, running = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        running = max(running, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = running
    return adjusted


def seeds_for(spread: float, half_width: float) -> int:
    """The fewest seeds whose interval would reach no further than `half_width` from its centre."""
    counts = range(FEWEST_SEEDS, 10**9)
    return FEWEST_SEEDS + bisect.bisect_left(
        counts, True, key=lambda n: _critical(n - 1) * spread / math.sqrt(n) <= half_width
    )


def _critical(freedom: float) -> float:
    from scipy import special

    return float(special.stdtrit(freedom, 1 - ALPHA / 2))
