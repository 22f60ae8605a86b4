"""The entries of Z: each law against SciPy's, and the normal sampler's tails and streams."""

import numpy as np
import pytest
from scipy import stats

from fastsim.sampling.entries import draw_entries
from tests.sampling.statistics import LEVEL, fit_p_value, independence_p_value

STREAM = 2**20


def normals(size, seed=1, replication=0):
    return draw_entries("gaussian", None, size, seed, replication)


@pytest.fixture(scope="module")
def many_normals():
    return normals(2**24)


def test_normals_fit_into_the_tails(many_normals):
    assert fit_p_value(many_normals, stats.norm.isf) > LEVEL


@pytest.mark.parametrize(
    "bug", [lambda x: x.clip(-4.5, 4.5), lambda x: 1.002 * x], ids=["cut", "wide"]
)
def test_the_fit_rejects_cut_tails_and_a_wrong_variance(many_normals, bug):
    assert fit_p_value(bug(many_normals), stats.norm.isf) < LEVEL


def test_the_far_tail_is_reached():
    beyond = sum(np.count_nonzero(np.abs(normals(2**22, 2, part)) > 5.2) for part in range(64))
    expected = 2**28 * 2 * stats.norm.sf(5.2)
    low, high = stats.poisson(expected).interval(1 - LEVEL)
    assert 0 < low <= beyond <= high


def test_a_stream_is_independent_of_its_own_past():
    assert independence_p_value(normals(STREAM), lags=STREAM // 2) > LEVEL


@pytest.mark.parametrize("other", [(1, 1), (2, 0), (0, 1), (1, 2**32), (2**32 + 1, 0)], ids=str)
def test_streams_are_independent_of_their_neighbours(other):
    assert independence_p_value(normals(STREAM, 1, 0), normals(STREAM, *other)) > LEVEL


def test_the_independence_check_rejects_a_shared_radius_and_an_overlap():
    stream = normals(STREAM)
    shared = stream.copy().reshape(-1, 2, 128)
    shared[::50, 1] = np.copysign(shared[::50, 0], shared[::50, 1])
    assert independence_p_value(shared.ravel(), lags=STREAM // 2) < LEVEL
    assert independence_p_value(stream, np.roll(stream, 256)) < LEVEL


@pytest.mark.parametrize("key", ["seed", "replication"])
def test_the_first_draws_of_consecutive_streams_are_a_normal_sample(key):
    # Small studies use little more than these, so weak seeding would show nowhere else.
    starts = np.array([normals(8, **{key: number}) for number in range(2**14)])
    assert len(np.unique(starts, axis=0)) == len(starts)
    assert fit_p_value(starts, stats.norm.isf) > LEVEL
    assert independence_p_value(starts.ravel()) > LEVEL


@pytest.mark.parametrize(
    ("name", "df", "law"),
    [
        ("uniform", None, stats.uniform(-np.sqrt(3), np.sqrt(12))),
        *(("student_t", df, stats.t(df, scale=np.sqrt(1 - 2 / df))) for df in (2.1, 5.0, 300.0)),
    ],
)
def test_other_entries_have_their_law_with_unit_variance(name, df, law):
    draws = draw_entries(name, df, STREAM, 1, 0)
    assert law.var() == pytest.approx(1)
    assert fit_p_value(draws, law.isf) > LEVEL
    assert independence_p_value(draws) > LEVEL
    assert fit_p_value(1.02 * draws, law.isf) < LEVEL


def test_rademacher_entries_are_fair_independent_signs():
    draws = draw_entries("rademacher", None, STREAM + 3, 1, 0)
    assert set(np.unique(draws)) == {-1, 1}
    assert stats.binomtest(np.count_nonzero(draws > 0), draws.size).pvalue > LEVEL
    # The jitter gives the sizes a variance, without which their correlation is undefined.
    assert independence_p_value(draws[:STREAM] + 1e-3 * normals(STREAM, 9)) > LEVEL
