"""Intervals against known truths. Each band is the binomial one at an error rate of 1e-4."""

import numpy as np
import pytest
from scipy import stats

from fastsim.analysis.estimates import controlled_mean, has_heavy_tail, quantile, sample_mean


def covers_as_claimed(hits, level=0.95):
    low, high = stats.binom.interval(1 - 1e-4, len(hits), level)
    return low <= sum(hits) <= high


def holds(estimate, truth):
    return estimate.low <= truth <= estimate.high


def test_mean_error_and_skewness_match_scipy():
    values = np.random.default_rng(0).lognormal(size=300)
    mean = sample_mean(values)
    assert mean[:3] == pytest.approx((values.mean(), stats.sem(values), stats.skew(values)))


def test_a_symmetric_sample_gets_students_interval():
    values = np.array([1.0, 2, 4, 6, 7])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert sample_mean(values).estimate()[1:] == pytest.approx(tuple(expected))


def test_the_interval_of_a_skewed_mean_is_too_low_no_more_often_than_it_claims():
    means = [sample_mean(row) for row in np.random.default_rng(1).exponential(size=(4000, 100))]
    assert covers_as_claimed([holds(mean.estimate(), 1) for mean in means])
    assert covers_as_claimed([mean.estimate().high >= 1 for mean in means], 0.975)
    symmetric = [mean._replace(skewness=0).estimate() for mean in means]
    assert not covers_as_claimed([estimate.high >= 1 for estimate in symmetric], 0.975)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_does_not_matter(unit):
    values = np.random.default_rng(2).exponential(size=50)
    scaled = np.array(sample_mean(values * unit).estimate()) / unit
    assert scaled == pytest.approx(sample_mean(values).estimate())


def test_the_interval_allows_for_more_skewness_than_the_sample_shows():
    samples = np.random.default_rng(9).lognormal(size=(15_000, 100))
    too_low = sum(sample_mean(row).estimate().high < np.exp(0.5) for row in samples)
    assert too_low <= stats.binom.isf(1e-4, len(samples), 0.025)


def test_a_constant_has_no_error_and_one_value_has_no_interval():
    assert sample_mean(np.full(500, 0.1)).estimate() == (0.1, 0.1, 0.1)
    assert sample_mean(np.array([3.0])).estimate() == (3.0, None, None)


def test_each_value_is_adjusted_with_the_slope_of_the_others():
    generator = np.random.default_rng(3)
    control = generator.exponential(2, 40)
    values = control * generator.exponential(size=40)
    slopes = [np.polyfit(np.delete(control, i), np.delete(values, i), 1)[0] for i in range(40)]
    adjusted = values - np.array(slopes) * (control - 2)
    assert controlled_mean(values, control, 2.0).value == pytest.approx(adjusted.mean())


def test_the_control_variates_error_includes_that_of_its_slope():
    generator = np.random.default_rng(7)
    control = generator.normal(size=2000)
    values = control + generator.normal(size=2000)
    line = stats.linregress(control - 5, values)
    assert controlled_mean(values, control, 5.0).error == pytest.approx(line.intercept_stderr, 0.15)


def test_the_control_variate_covers_when_few_replications_hold_the_outliers():
    generator = np.random.default_rng(8)
    shape = (4000, 100)
    controls = 1 + 1000 * generator.chisquare(1, shape) * (generator.random(shape) < 0.6)
    values = controls * generator.f(10, 21, shape) * 19 / 21
    means = [controlled_mean(*pair, 601.0) for pair in zip(values, controls, strict=True)]
    misses = sum(not holds(mean.estimate(), 601) for mean in means)
    assert misses <= stats.binom.isf(1e-4, len(means), 0.06)


def test_the_control_variate_is_unbiased_where_the_usual_one_is_not():
    controls = np.random.default_rng(4).exponential(size=(2000, 20))
    ours = [controlled_mean(x**2, x, 1.0).value for x in controls]
    usual = [np.polyval(np.polyfit(x, x**2, 1), 1.0) for x in controls]
    assert stats.ttest_1samp(ours, 2).pvalue > 1e-4
    assert stats.ttest_1samp(usual, 2).pvalue < 1e-4


def test_a_constant_control_gives_no_estimate():
    assert controlled_mean(np.arange(30.0), np.ones(30), 1.0) is None


@pytest.mark.parametrize("probability", [0.05, 0.5, 0.75])
def test_quantile_intervals_cover_without_any_moment(probability):
    samples = np.sort(np.random.default_rng(5).standard_cauchy((4000, 200)))
    truth = stats.cauchy.ppf(probability)
    estimates = [quantile(ordered, probability) for ordered in samples]
    assert estimates[0].value == pytest.approx(np.quantile(samples[0], probability))
    assert covers_as_claimed([holds(estimate, truth) for estimate in estimates])
    wrong = stats.cauchy.ppf(probability + 0.02)
    assert not covers_as_claimed([holds(estimate, wrong) for estimate in estimates])


def test_a_bound_beyond_the_sample_is_missing():
    assert quantile(np.arange(5.0), 0.5) == (2, None, None)
    value, low, high = quantile(np.arange(30.0), 0.95)
    assert low < value and high is None
    assert quantile(np.empty(0), 0.5) == (None, None, None)


def test_quantile_bounds_of_a_large_sample_are_the_normal_ones():
    value, low, high = quantile(np.arange(4_000_001.0), 0.5)
    assert (value - low, high - value) == pytest.approx((1960, 1960), abs=1)


def test_the_tail_check_tells_power_laws_and_outliers_from_skewness():
    generator = np.random.default_rng(6)

    def alarms(samples):
        return np.mean([has_heavy_tail(ordered) for ordered in np.sort(samples)])

    light = generator.chisquare(1, (500, 500))
    assert alarms(light) < 0.01
    assert alarms(generator.pareto(0.75, (500, 500))) > 0.95
    light[:, 0] = 1000
    assert alarms(light) == 1
    assert not has_heavy_tail(np.ones(500))
