"""Badly scaled, ill-conditioned, rank-deficient and tied X, judged in extended precision."""

import numpy as np
import pytest

import fastsim
from fastsim import Absolute, ElasticNet, Huber, Lasso, Ridge, Squared
from fastsim.fitting.single import TALL_ROWS, WIDE_ROWS
from tests import awkward, oracles
from tests.replays import pair_name, solvers_for

pytestmark = pytest.mark.filterwarnings("error::fastsim.errors.ConvergenceWarning")

EPSILON = np.finfo(float).eps


def assert_least(X, y, loss, penalty=None, lam=0.0, **options):
    result = fastsim.fit(X, y, loss, penalty, lam, **options)
    assert awkward.excess(result, X, y, loss, penalty, lam, **options) < 1e-9, options
    return result


def with_spectrum(rng, n, p, spectrum):
    left, right = (np.linalg.qr(rng.standard_normal((m, len(spectrum))))[0] for m in (n, p))
    return left * spectrum @ right.T


def distance(found, exact):
    return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))


@pytest.mark.parametrize("kind", awkward.KINDS)
@pytest.mark.parametrize(
    ("loss", "penalty"),
    [
        pytest.param(loss, penalty, id=pair_name(loss, penalty))
        for loss in (Squared(), Huber(1.5), Absolute())
        for penalty in (None, Ridge(), Lasso())
    ],
)
def test_every_awkward_kind_of_array(loss, penalty, kind):
    X, y = awkward.KINDS[kind](np.random.default_rng(1), 40, 8)
    for intercept in (False, True):
        assert_least(X, y, loss, penalty, 0.01 if penalty else 0.0, intercept=intercept)


@pytest.mark.parametrize("noise", [1e-14, 1e-13, 1e-12])
def test_a_median_fit_whose_noise_is_just_above_rounding_gives_no_false_warning(noise):
    for seed in range(20):
        X, y = awkward.plain(np.random.default_rng(seed), 40, 8)
        result = fastsim.fit(X, X[:, 0] - X[:, 2] + noise * y, Absolute())
        assert result.coef == pytest.approx([1, 0, -1, 0, 0, 0, 0, 0], abs=10 * noise)


@pytest.mark.parametrize("solver", ["auto", "cg", "cd"])
def test_a_column_of_timestamps_does_not_hide_the_others_from_the_stopping_rule(solver):
    X, y = awkward.timestamp(np.random.default_rng(11), 300, 70)
    result = fastsim.fit(X, 3e6 * y, Huber(1.0), Ridge(), 1e-6, solver=solver)
    exact = oracles.solve_weighted(X, 3e6 * y, Huber(1.0), Ridge(), 1e-6, result.coef)
    assert distance(result.coef, exact) < 1e-5


@pytest.mark.parametrize("penalty", [Lasso(), ElasticNet(0.5)], ids=str)
@pytest.mark.parametrize(("k", "size"), [(1e-10, 1.0), (1.0, 1e9)])
def test_a_response_far_above_hubers_threshold(k, size, penalty):
    X, y = awkward.plain(np.random.default_rng(12), 80, 30)
    for solver in ("auto", "cd", "irls"):
        result = assert_least(X, size * y, Huber(k), penalty, 0.1 * k, solver=solver)
        assert result.coef.any()


@pytest.mark.parametrize("rows", [45, TALL_ROWS + 1])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("loss", [Squared(), Huber(0.2), Absolute()], ids=str)
def test_a_cubic_in_calendar_years_is_the_cubic_in_centred_years(loss, intercept, rows):
    rng = np.random.default_rng(13)
    year = np.resize(np.arange(1980.0, 2025), rows)
    raw, easy = np.vander(year, 4), np.vander((year - 2002) / 16, 4)
    y = easy @ [2, -1, 0.5, 3] + 0.3 * rng.standard_normal(rows)
    exact = oracles.solve(easy, y, loss, start=np.zeros(4))
    X = raw[:, : 4 - intercept]
    result = fastsim.fit(X, y, loss, intercept=intercept)
    assert result.coef[0] == pytest.approx(exact[0] / 16**3, rel=1e-6)
    assert result.predict(X) == pytest.approx(easy @ exact, abs=1e-5)


@pytest.mark.parametrize("shape", [(60, 12), (TALL_ROWS + 1, 6), (12, 60), (WIDE_ROWS + 1, 310)])
@pytest.mark.parametrize("condition", [1e2, 1e5, 1e8, 1e11])
def test_least_squares_loses_the_digits_of_a_qr_factorisation_and_not_twice_as_many(
    condition, shape
):
    rng = np.random.default_rng(14)
    X = with_spectrum(rng, *shape, np.geomspace(1, 1 / condition, min(shape)))
    y = X @ rng.standard_normal(shape[1])
    exact = oracles.solve_weighted(X, y, Squared(), None, 0, None, np.longdouble)
    assert distance(fastsim.fit(X, y).coef, exact) < max(100 * EPSILON * condition, 1e-11)


@pytest.mark.parametrize("shape", [(90, 40), (40, 90), (WIDE_ROWS + 1, 310)])
def test_a_tiny_ridge_on_ill_conditioned_columns(shape):
    rng, lam = np.random.default_rng(15), 1e-11
    X = with_spectrum(rng, *shape, np.geomspace(1e3, 1e-7, min(shape)))
    y = X @ rng.standard_normal(shape[1]) + rng.standard_normal(shape[0])
    left, values, right = np.linalg.svd(X, full_matrices=False)
    exact = values / (values**2 + len(y) * lam) * (y @ left) @ right
    assert distance(fastsim.fit(X, y, Squared(), Ridge(), lam).coef, exact) < 1e-5


def centred_and_wide(rng):
    X = rng.standard_normal((20, 70))
    return X - X.mean(axis=0)


def centred_and_very_wide(rng):
    X = rng.standard_normal((WIDE_ROWS + 1, 310))
    return X - X.mean(axis=0)


def low_rank(rng):
    return rng.standard_normal((40, 5)) @ rng.standard_normal((5, 12))


def a_column_in_two_units(rng):
    X = rng.standard_normal((40, 5))
    return np.c_[X, 1000 * X[:, 0], np.zeros(40)]


def every_level_of_a_factor(rng):
    return np.c_[np.ones(200_000), np.eye(3)[rng.integers(3, size=200_000)]]


@pytest.mark.parametrize(
    "deficient",
    [
        centred_and_wide,
        centred_and_very_wide,
        low_rank,
        a_column_in_two_units,
        every_level_of_a_factor,
    ],
)
@pytest.mark.parametrize("intercept", [False, True])
def test_rank_deficient_least_squares_is_the_fit_nearest_the_centre(intercept, deficient):
    rng = np.random.default_rng(16)
    X = deficient(rng)
    y, center = 5 + rng.standard_normal(len(X)), rng.standard_normal(X.shape[1])
    inverse = np.linalg.pinv(X - intercept * X.mean(axis=0), rtol=1e-10)
    result = fastsim.fit(X, y, center=center, intercept=intercept)
    assert distance(result.coef - center, inverse @ (y - X @ center)) < 1e-9


@pytest.mark.parametrize("loss", [Squared(), Huber(0.4), Absolute()], ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_a_lasso_on_copies_and_complements_gives_no_false_warning(seed, loss):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(2, size=(30, 36)) * 1.0, rng.integers(4, size=30) * 1.0
    X = np.c_[X, X[:, :8], 1 - X[:, 4:12]]
    least = oracles.solve(X, y, loss, Lasso(), 0.02, start=np.zeros(52))
    least = oracles.objective(X, y, loss, Lasso(), 0.02, None, least)
    for solver in {"auto", *solvers_for(loss, Lasso())} - {"amp"}:
        coef = fastsim.fit(X, y, loss, Lasso(), 0.02, solver=solver).coef
        reached = oracles.objective(X, y, loss, Lasso(), 0.02, None, coef)
        assert reached == pytest.approx(least, rel=1e-9), solver
