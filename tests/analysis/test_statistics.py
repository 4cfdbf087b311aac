import numpy as np
import pytest
from scipy import stats

from cbam_cli.analysis.statistics import difference, holm
from cbam_cli.analysis.verdicts import Contrast, judge

MARGIN = 0.0025


def by_seed(values, first=0):
    return dict(enumerate(values, first))


def judged(baseline, variants, lower_is_better=False):
    return judge([Contrast(*difference(baseline, each)) for each in variants], MARGIN, lower_is_better)


def contrast(baseline, variant, first=0):
    """Of (seeds, images) scores. The jackknife of a mean has this closed form."""
    size = baseline.shape[1]
    deviations = [
        (each.mean(1, keepdims=True) - each) / np.sqrt(size * (size - 1)) for each in (baseline, variant)
    ]
    scores = by_seed(baseline.mean(1)), by_seed(variant.mean(1), first)
    return Contrast(*difference(*scores, (by_seed(deviations[0]), by_seed(deviations[1], first))))


@pytest.mark.parametrize(("first", "paired"), [(0, True), (2, True), (3, False), (10, False)])
def test_over_seeds_alone_intervals_and_p_values_are_scipys(first, paired):
    random = np.random.default_rng(first)
    baseline, variant = random.normal(0.97, 0.002, 5), random.normal(0.971, 0.001, 7)
    estimate, test = difference(by_seed(baseline), by_seed(variant, first))
    expected = (
        stats.ttest_rel(variant[: 5 - first], baseline[first:])
        if paired
        else stats.ttest_ind(variant, baseline, equal_var=False)
    )
    interval = expected.confidence_interval()
    assert test.paired == paired
    assert (test.low, test.high, test.p) == pytest.approx((*interval, expected.pvalue), rel=1e-9)
    assert estimate == pytest.approx(np.mean(interval))


def test_the_images_share_is_that_of_a_two_way_analysis_of_variance():
    random = np.random.default_rng(0)
    gains = random.normal(0, 1, 50) + random.normal(0, 0.1, (6, 1)) + random.normal(0, 1, (6, 50))
    residuals = gains - gains.mean(0) - gains.mean(1, keepdims=True) + gains.mean()
    by_seeds, by_images = 50 * gains.mean(1).var(ddof=1), 6 * gains.mean(0).var(ddof=1)
    total = by_seeds + by_images - np.square(residuals).sum() / (5 * 49)
    test = contrast(np.zeros_like(gains), gains).test
    assert (test.error, test.freedom) == pytest.approx((np.sqrt(total / 300), 5 * (total / by_seeds) ** 2))


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def simulated(seeds, gain=0.0, first=0, studies=1000):
    """Eight variants on 200 images. Each has images that suit it, whatever the seed, but none is better."""
    random = np.random.default_rng(0)
    for _ in range(studies):
        ease = (
            random.normal(1.5, 1, 200)
            + random.normal(0, 0.5, (8, 1, 200))
            + random.normal(0, 0.05, (8, seeds, 1))
        )
        ease[1] += gain
        baseline, *variants = (ease + random.normal(0, 0.5, ease.shape) > 0).astype(float)
        yield judge([contrast(baseline, each, first) for each in variants], MARGIN)


@pytest.mark.parametrize(("seeds", "first"), [(3, 0), (5, 0), (20, 0), (5, 100)])
def test_equal_variants_are_seldom_called_different(seeds, first):
    studies = list(simulated(seeds, first=first))
    assert np.mean([any(each.verdict in ("better", "worse") for each in study) for study in studies]) <= 0.06
    assert (
        0.94 <= np.mean([each.test.low <= 0 <= each.test.high for study in studies for each in study]) <= 0.98
    )


def test_a_real_gain_is_found():
    assert np.mean([study[0].verdict == "better" for study in simulated(5, gain=1, studies=100)]) >= 0.9


def test_seeds_are_not_advised_where_the_images_are_too_few():
    unclear = [each for study in simulated(10, studies=100) for each in study if each.verdict == "unclear"]
    assert {(each.advice, each.seeds_needed) for each in unclear} == {("images", None)}


@pytest.mark.parametrize(
    ("gains", "verdict", "as_loss"),
    [
        ([0.01], "untested", "untested"),
        ([0.01, 0.02], "untested", "untested"),
        ([0, 0, 0], "untested", "untested"),
        ([0.0007] * 3, "untested", "untested"),
        ([0.010, 0.011, 0.012], "better", "worse"),
        ([0.0010, 0.0011, 0.0012], "better", "worse"),
        ([-0.0001, 0, 0.0002], "equivalent", "equivalent"),
        ([-0.01, 0.01, 0.02], "unclear", "unclear"),
    ],
)
def test_verdicts(gains, verdict, as_loss):
    baseline = np.array([0.9712, 0.9633, 0.9581][: len(gains)])
    arguments = by_seed(baseline), [by_seed(baseline + gains)]
    assert [judged(*arguments, lower)[0].verdict for lower in (False, True)] == [verdict, as_loss]


def test_seeds_needed_are_the_fewest_that_suffice():
    [judgement] = judged(by_seed([0, 0, 0]), [by_seed([-0.003, 0, 0.003])])
    reach = [
        stats.t.ppf(0.975, n - 1) * 0.003 / np.sqrt(n)
        for n in (judgement.seeds_needed - 1, judgement.seeds_needed)
    ]
    assert reach[0] > MARGIN / 2 >= reach[1]
