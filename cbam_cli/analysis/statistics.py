"""The difference between two variants, with an interval that covers both the seeds and the test images.

The method is that of reader studies in radiology, with seeds as the readers: Obuchowski and Rockette
(1995), with the degrees of freedom of Hillis (2007).
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Scores = Mapping[int, float]  # by seed
Deviations = Mapping[int, Any]  # by seed: each score's jackknife deviations, over the same images or groups
ALPHA = 0.05
FEWEST_SEEDS = 3
NO_VARIANCE = 1e-12  # equal differences of fractions can differ by rounding


@dataclass(frozen=True)
class Test:
    low: float
    high: float
    p: float
    paired: bool
    error: float  # the difference's standard error
    freedom: float
    sd: float  # of one seed's difference
    image_variance: float  # the most that the choice of images plausibly adds, however many seeds there are


def difference(
    baseline: Scores,
    variant: Scores,
    deviations: tuple[Deviations, Deviations] | None = None,
    widening: float = 1,
) -> tuple[float, Test | None]:
    """Paired on the shared seeds if there are three, and otherwise Welch's.

    `deviations` are the baseline's and the variant's. Without them the interval covers the seeds alone.
    `widening` multiplies the images' share of the variance.
    """
    shared = sorted(variant.keys() & baseline.keys())
    paired = len(shared) >= FEWEST_SEEDS
    samples = [list(variant.values()), list(baseline.values())]
    if paired:
        samples = [[variant[seed] - baseline[seed] for seed in shared]]
    estimate = statistics.fmean(samples[0]) - (0 if paired else statistics.fmean(samples[1]))
    if min(map(len, samples)) < FEWEST_SEEDS:
        return estimate, None
    variances = [sd(sample) ** 2 for sample in samples]
    shares = [variance / len(sample) for variance, sample in zip(variances, samples, strict=True)]
    by_seeds = sum(shares)
    by_images, uncertainty = (
        _image_variance(*deviations, shared if paired else None) if deviations else (0, 0)
    )
    error = math.sqrt(by_seeds + widening * max(0, by_images))
    if error < NO_VARIANCE:
        return estimate, None
    tests = [(error, math.inf)]
    if by_seeds > NO_VARIANCE**2:
        # Welch and Satterthwaite's formula, which gives n − 1 for a single sample.
        freedom = by_seeds**2 / sum(
            share**2 / (len(each) - 1) for share, each in zip(shares, samples, strict=True)
        )
        # With few seeds Hillis's interval can be the narrower, and then misses too often.
        tests = [(error, freedom * (error**2 / by_seeds) ** 2), (math.sqrt(by_seeds), freedom)]
    reach = max(critical(freedom) * each for each, freedom in tests)
    p = max(_two_sided(estimate / each, freedom) for each, freedom in tests)
    at_most = widening * max(0, by_images + 2 * uncertainty)
    return estimate, Test(
        estimate - reach, estimate + reach, p, paired, *tests[0], math.sqrt(sum(variances)), at_most
    )


def sd(values: Sequence[float]) -> float:
    mean = statistics.fmean(values)
    return math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1))


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, running = [0.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        running = max(running, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = running
    return adjusted


def critical(freedom: float, alpha: float = ALPHA) -> float:
    from scipy import special  # scipy.stats has the same functions, and takes three times as long to import

    return float(special.stdtrit(min(freedom, 1e9), 1 - alpha / 2))


def _two_sided(t: float, freedom: float) -> float:
    from scipy import special

    return 2 * float(special.stdtr(min(freedom, 1e9), -abs(t)))


def _image_variance(
    baseline: Deviations, variant: Deviations, shared: list[int] | None
) -> tuple[float, float]:
    """The mean covariance between two seeds' differences, and its standard error."""
    if shared:
        terms = _mean_product([variant[seed] - baseline[seed] for seed in shared])
    else:
        across = sum(variant.values()) * sum(baseline.values()) / (len(variant) * len(baseline))
        terms = _mean_product(list(variant.values())) + _mean_product(list(baseline.values())) - 2 * across
    return float(terms.sum()), float(terms.std() * math.sqrt(len(terms)))


def _mean_product(vectors: list[Any]) -> Any:
    """Element by element, over all pairs of different vectors."""
    return (sum(vectors) ** 2 - sum(each * each for each in vectors)) / (len(vectors) * (len(vectors) - 1))
