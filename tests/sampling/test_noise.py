"""Each noise law against SciPy's, tails included."""

import numpy as np
import pytest
from scipy import optimize, stats

from fastsim.model.noise import Contaminated, Gaussian, Laplace, LogNormal, Pareto, Stable, StudentT
from fastsim.sampling.noise import draw_noise
from tests.sampling.statistics import LEVEL, fit_p_value, independence_p_value


def mixture_quantile(fraction, scale):
    def excess(t, share):
        return (1 - fraction) * stats.norm.sf(t) + fraction * stats.norm.sf(t / scale) - share

    return np.vectorize(lambda share: optimize.brentq(excess, 0, 10 * scale, args=(share,)))


QUANTILES = {
    **{StudentT(df): stats.t(df).isf for df in (0.5, 1.0, 1.5, 2.0, 4.0, 1e4)},
    **{Pareto(alpha): lambda q, a=alpha: stats.pareto(a).isf(2 * q) for alpha in (0.5, 1.5, 3.0)},
    Stable(1.0): stats.cauchy.isf,
    Stable(2.0): stats.norm(scale=np.sqrt(2)).isf,
    Gaussian(): stats.norm.isf,
    Laplace(): stats.laplace.isf,
    Contaminated(0.1, 10.0): mixture_quantile(0.1, 10.0),
    Contaminated(0.001, 1e3): mixture_quantile(0.001, 1e3),
}


def sample(law, n=1000, clip=np.inf, seed=1):
    return draw_noise(law, n, clip, seed, 0, 2**21 // n)


@pytest.mark.parametrize("law", QUANTILES, ids=str)
def test_the_law_is_right_and_a_scale_off_by_three_percent_is_not(law):
    draws = sample(law)
    assert fit_p_value(draws, QUANTILES[law]) > LEVEL
    assert fit_p_value(1.03 * draws, QUANTILES[law]) < LEVEL


def shifted_mixture(fraction, scale, shift):
    return lambda t: (1 - fraction) * stats.norm.cdf(t) + fraction * stats.norm.cdf(t, shift, scale)


SKEWED = {
    **{LogNormal(s): stats.lognorm(s, -np.exp(s * s / 2)).cdf for s in (0.001, 1.2, 4.0)},
    **{Contaminated(*each): shifted_mixture(*each) for each in [(0.1, 1, 10), (0.01, 5, -100)]},
}


@pytest.mark.parametrize("law", SKEWED, ids=str)
def test_a_skewed_law_is_right_and_a_scale_off_by_three_percent_is_not(law):
    def p_value(draws):
        return fit_p_value(SKEWED[law](draws) - 0.5, lambda share: 0.5 - share)

    draws = sample(law)[:500]
    assert p_value(draws) > LEVEL > p_value(1.03 * draws)


@pytest.mark.parametrize("alpha", [0.5, 0.99, 1.5, 1.95])
def test_stable_noise_matches_scipys_sampler(alpha):
    # SciPy's quantiles are slow and unreliable far out, so its draws are binned instead.
    theirs = stats.levy_stable(alpha, 0).rvs(2**20, random_state=0)
    sizes = np.geomspace(0.1, (2**20 / 2000) ** (1 / alpha), 20)
    edges = np.r_[-np.inf, -sizes[::-1], 0, sizes, np.inf]

    def p_value(ours):
        return stats.chi2_contingency([np.histogram(x, edges)[0] for x in (ours, theirs)]).pvalue

    draws = sample(Stable(alpha))
    assert p_value(draws) > LEVEL
    assert p_value(1.1 * draws) < LEVEL


@pytest.mark.parametrize("n", [3, 1000])
@pytest.mark.parametrize(
    "law",
    [StudentT(1.5), Pareto(1.5), Stable(1.5), Gaussian(), Laplace(), Contaminated(0.1, 10.0)],
    ids=str,
)
def test_draws_are_independent_within_and_between_replications(law, n):
    assert independence_p_value(sample(law, n).ravel()[: 2**19], lags=4096) > LEVEL


def test_seeds_give_independent_noise():
    first, second = (sample(StudentT(1.5), 1024, seed=seed).ravel() for seed in (1, 2))
    assert independence_p_value(first, second, lags=4096) > LEVEL


def test_winsorising_clips_the_same_draws_and_gives_the_stated_variance():
    law = StudentT(1.5)
    level = law.clip_level(200)
    clipped = sample(law, 200, level)
    np.testing.assert_array_equal(clipped, sample(law, 200).clip(-level, level))
    assert stats.ttest_1samp(clipped.ravel() ** 2, 14.64570).pvalue > LEVEL


def test_a_replications_noise_does_not_depend_on_the_range_it_is_drawn_in():
    whole = draw_noise(StudentT(1.5), 37, np.inf, 1, 0, 9)
    np.testing.assert_array_equal(draw_noise(StudentT(1.5), 37, np.inf, 1, 4, 7), whole[4:7])


@pytest.mark.parametrize("law", [StudentT(1.5), Pareto(1.5), Stable(1.5), Laplace()], ids=str)
def test_uniforms_are_wide_enough_that_no_size_repeats(law):
    # Among 2²¹ draws made from 32-bit uniforms, some 500 would.
    sizes = np.abs(sample(law)).ravel()
    assert len(sizes) - len(np.unique(sizes)) <= 1
