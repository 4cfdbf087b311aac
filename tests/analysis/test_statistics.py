import numpy as np
import pytest
from scipy import stats

from cbam_cli.analysis.statistics import difference, holm, judge, seeds_for

MARGIN = 0.0025


def by_seed(values, first=0):
    return dict(enumerate(values, first))


@pytest.mark.parametrize(("first", "paired"), [(0, True), (2, True), (3, False), (10, False)])
def test_intervals_and_p_values_are_scipys(first, paired):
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


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def simulated(shift):
    """2,000 studies of 8 variants and 5 seeds. The first variant is shifted by sds of a paired difference."""
    random = np.random.default_rng(0)
    for _ in range(2000):
        scores = 0.97 + random.normal(0, 0.002, 5) + random.normal(0, 0.001, (8, 5))
        scores[1] += shift * 0.001 * np.sqrt(2)
        baseline, *variants = map(by_seed, scores.tolist())
        yield judge(baseline, variants, MARGIN)


def test_equal_variants_are_seldom_called_different():
    studies = list(simulated(0))
    assert np.mean([any(each.verdict in ("better", "worse") for each in study) for study in studies]) <= 0.06
    assert (
        0.94 <= np.mean([each.test.low <= 0 <= each.test.high for study in studies for each in study]) <= 0.96
    )


def test_a_real_gain_is_found():
    assert np.mean([study[0].verdict == "better" for study in simulated(4)]) >= 0.95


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
    arguments = by_seed(baseline), [by_seed(baseline + gains)], MARGIN
    assert [judge(*arguments, lower)[0].verdict for lower in (False, True)] == [verdict, as_loss]


def test_seeds_needed_are_the_fewest_that_suffice():
    needed = seeds_for(0.003, MARGIN / 2)
    reach = [stats.t.ppf(0.975, n - 1) * 0.003 / np.sqrt(n) for n in (needed - 1, needed)]
    assert reach[0] > MARGIN / 2 >= reach[1]
