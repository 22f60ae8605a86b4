"""The simplex finish of IRLS, against HiGHS."""

import numpy as np
import pytest
from scipy import optimize

import fastsim
from fastsim import Absolute, Design, Estimator, Lasso, Loss, Noise, Quantile, StudentT, Study
from fastsim.losses import base
from fastsim.simulate.simulator import Simulator
from fastsim.solve.methods.simplex import first_to_reach
from tests import oracles
from tests.simulate.held import assert_same_draw

pytestmark = pytest.mark.filterwarnings("error::fastsim.errors.ConvergenceWarning")


def vertex(X, y, level, lam):
    """HiGHS's minimiser, with the costs scaled so that a tiny `lam` is above its tolerance."""
    n, p = X.shape
    costs = np.repeat([n * lam, level, 1 - level], [2 * p, n, n]) / (min(n * lam, 1) or 1)
    tight = {"dual_feasibility_tolerance": 1e-10, "primal_feasibility_tolerance": 1e-10}
    matrix = np.c_[X, -X, np.eye(n), -np.eye(n)]
    parts = optimize.linprog(costs, A_eq=matrix, b_eq=y, method="highs-ds", options=tight).x
    return parts[:p] - parts[p : 2 * p]


def fit(X, y, level, lam):
    shrinkage = {"penalty": Lasso(), "lam": lam} if lam else {}
    return fastsim.fit(X, y, loss=Quantile(level), **shrinkage)


def sample(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, X[:, 0] + rng.standard_t(1.5, n)


def interpolating(n, p, **settings):
    noise, estimator = Noise(StudentT(1.5), scale=1e3), Estimator(Absolute(), Lasso(), 1e-4)
    design = Design(n=n, p=p)
    return Simulator(Study(design=design, noise=noise, estimators={"a": estimator}, **settings))


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("level", [0.5, 0.9])
@pytest.mark.parametrize(
    ("n", "p", "lam"),
    [
        (1, 1, 0),
        (9, 9, 0),
        (400, 3, 0),
        (120, 60, 0),
        (120, 60, 0.02),
        (40, 90, 0.03),
        (50, 60, 1e-6),
    ],
)
def test_the_fit_is_the_exact_vertex(n, p, lam, level, order):
    X, y = sample(n, p)
    exact = vertex(X, y, level, lam)
    coef = fit(np.asarray(X, order=order), y, level, lam).coef
    assert coef == pytest.approx(exact, rel=0, abs=1e-11 * np.abs(exact).max())
    assert np.array_equal(coef == 0, exact == 0)


def test_an_interpolating_fit_does_not_stop_on_an_almost_flat_edge():
    replay = interpolating(400, 500, seed=250).replay(0, 0)
    assert_same_draw(replay, -629.9227)
    exact = vertex(replay.X, replay.y / 1e3, 0.5, 1e-4 / 2) * 1e3
    assert replay.risk == pytest.approx(oracles.risk(exact, replay.beta, replay.covariance), 1e-8)


def test_interpolating_fits_all_converge_at_the_tightest_tolerance():
    assert not interpolating(40, 50, tol=1e-8).run(0, 1000).columns["status"].any()


def test_a_users_kinked_loss_that_curves_is_not_taken_for_a_linear_program(monkeypatch):
    monkeypatch.setattr(base, "LOSSES", dict(base.LOSSES))

    class Curved(Loss):
        def value(self, residual):
            return abs(residual) + residual * residual / 2

        def score(self, residual):
            return np.sign(residual) + residual

    # Between 1 and 10 the slope is 3b − 10; every vertex is one of the responses.
    assert fastsim.fit(np.ones((3, 1)), [0, 1, 10], loss=Curved()).coef == pytest.approx([10 / 3])


def signs(X, y):
    return np.sign(X), y


def ties(X, y):
    return (X > 0) * 1.0, np.round(y.clip(-2, 2))


def repeated_rows(X, y):
    return np.r_[X, X[:5]], np.r_[y, y[:5]]


def repeated_columns(X, y):
    return np.c_[X, X[:, :2]], y


def deficient_rank(X, y):
    return X[:, :4] @ X[:4], y


def no_noise(X, y):
    return X, X[:, 0] - X[:, 1]


@pytest.mark.parametrize(
    "spoil", [signs, ties, repeated_rows, repeated_columns, deficient_rank, no_noise]
)
@pytest.mark.parametrize(("n", "p", "lam"), [(60, 10, 0), (60, 10, 0.02), (8, 24, 1e-4)])
def test_a_degenerate_program_reaches_the_least_objective(spoil, n, p, lam):
    for seed in range(8):
        X, y = spoil(*sample(n, p, seed))
        least = oracles.objective(X, y, Quantile(0.7), Lasso(), lam, None, vertex(X, y, 0.7, lam))
        assert fit(X, y, 0.7, lam).objective == pytest.approx(least, rel=1e-8, abs=1e-10)


@pytest.mark.parametrize("seed", [1, 4])
def test_sparse_dummies_whose_quantiles_are_not_unique(seed):
    rng = np.random.default_rng(seed)
    X = (rng.random((3000, 5)) < 10 ** rng.uniform(-2, -0.5, 5)) * 1.0
    y = X[:, 0] + rng.standard_t(1.5, 3000)
    used = X.any(axis=1)
    least = oracles.objective(X, y, Quantile(0.8), None, 0, None, vertex(X[used], y[used], 0.8, 0))
    assert fit(X, y, 0.8, 0).objective == pytest.approx(least, rel=1e-12)


@pytest.mark.parametrize("need", [0.5, 7.0, 30.5, 1e3])
def test_selection_agrees_with_sorting(need):
    rng = np.random.default_rng(3)
    keys, weights = rng.integers(0, 12, 40), rng.integers(1, 4, 40)
    listed, order = np.arange(40), np.argsort(keys, kind="stable")
    place = first_to_reach(listed, keys, weights, need)
    assert place == np.searchsorted(np.cumsum(weights[order]), need)
    assert set(listed[:place]) == set(order[:place])
