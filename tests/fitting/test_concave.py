"""SCAD, MCP and a user's concave penalty: which fit is meant, and that it is stationary."""

import math
import warnings

import numpy as np
import pytest
from scipy import optimize
from sklearn.linear_model import Lasso

import fastsim
from fastsim import MCP, SCAD, Absolute, Huber, InputError, Squared


class Logarithmic(fastsim.ConcavePenalty):
    reach: float

    def value(self, size, lam):
        return lam * self.reach * math.log1p(size / self.reach)

    def slope(self, size, lam):
        return lam / (1 + size / self.reach)


def slopes_of(penalty, coef, lam):
    size = np.abs(coef)
    if isinstance(penalty, Logarithmic):
        return lam * penalty.reach / (penalty.reach + size)
    a = penalty.concavity
    if isinstance(penalty, MCP):
        return np.where(size < a * lam, lam - size / a, 0.0)
    return np.select([size <= lam, size < a * lam], [lam, (a * lam - size) / (a - 1)], 0.0)


def sample(n, p, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 0.4 * rng.normal(size=(n, 1))
    return X, 5 + X[:, :4] @ [3, -1.5, 0.6, 0.3] + rng.standard_t(3, n)


@pytest.mark.parametrize("penalty", [SCAD(), MCP(), MCP(1.2), Logarithmic(0.5)], ids=repr)
@pytest.mark.parametrize("loss", [Squared(), Huber(0.8), fastsim.LogCosh()], ids=repr)
def test_fits_are_stationary(loss, penalty):
    X, y = sample(50, 90, seed=1)
    weights = np.r_[0.0, 2.0, np.ones(88)]
    for lam in (0.3, 0.08):
        fit = fastsim.fit(X, y, loss, penalty, lam, intercept=True, penalty_weights=weights)
        residuals = y - fit.predict(X)
        scores = np.vectorize(loss.score)(residuals)
        pull, limits = X.T @ scores / 50, weights * slopes_of(penalty, fit.coef, lam)
        active = fit.coef != 0
        assert fit.converged and abs(scores.mean()) < 1e-6
        np.testing.assert_allclose(pull[active], (limits * np.sign(fit.coef))[active], atol=3e-6)
        assert np.all(np.abs(pull[~active]) <= limits[~active] + 3e-6)
        penalties = [penalty.value(abs(each), lam) for each in fit.coef]
        assert fit.objective == pytest.approx(
            np.vectorize(loss.value)(residuals).mean() + weights @ penalties
        )


def test_a_fit_under_the_absolute_loss_solves_its_own_weighted_lasso():
    X, y = sample(40, 30, seed=2)
    fit = fastsim.fit(X, y - 5, Absolute(), SCAD(), 0.1)
    limits = slopes_of(SCAD(), fit.coef, 0.1)
    costs = np.r_[limits, limits, np.full(80, 1 / 40)]
    best = optimize.linprog(costs, A_eq=np.c_[X, -X, np.eye(40), -np.eye(40)], b_eq=y - 5)
    np.testing.assert_allclose(fit.coef, best.x[:30] - best.x[30:60], atol=1e-7)


@pytest.mark.parametrize("penalty", [SCAD(), MCP()], ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_the_local_minimum_is_the_one_that_reweighting_reaches_from_the_lasso(penalty, seed):
    X, y = sample(40, 80, seed)
    y, lam, coef = y - 5, 0.15, np.zeros(80)
    for _ in range(1000):
        # The lasso on rescaled columns is the weighted one.
        weights = np.maximum(slopes_of(penalty, coef, lam) / lam, 1e-7)
        model = Lasso(lam, fit_intercept=False, tol=1e-13, max_iter=3000, warm_start=True)
        model.coef_, before = coef * weights, coef
        with warnings.catch_warnings(action="ignore"):
            coef = model.fit(X / weights, y).coef_ / weights
        if np.abs(coef - before).max() < 1e-8:
            break
    np.testing.assert_allclose(fastsim.fit(X, y, None, penalty, lam).coef, coef, atol=2e-5)


def test_orthogonal_columns_give_the_closed_forms():
    X = np.linalg.qr(np.random.default_rng(3).normal(size=(24, 6)))[0] * math.sqrt(24)
    y = X @ [0.5, -1.5, 2.5, -3.2, 3.6, 9.0]
    mcp = [0, -0.75, 2.25, -3.2, 3.6, 9.0]
    scad = [0, -0.5, *((2.7 * np.array([2.5, -3.2, 3.6]) - [3.7, -3.7, 3.7]) / 1.7), 9.0]
    np.testing.assert_allclose(fastsim.fit(X, y, None, MCP(), 1.0).coef, mcp, atol=1e-6)
    np.testing.assert_allclose(fastsim.fit(X, y, None, SCAD(), 1.0).coef, scad, atol=1e-6)


def test_a_chosen_fit_is_the_fit_at_its_values():
    X, y = sample(60, 90, seed=4)
    fit = fastsim.fit(X, y, Huber([0.7, 1.5]), SCAD([2.5, 5]), intercept=True, select="cv")
    assert fit.converged
    k, concavity, lam = (fit.chosen[key] for key in ("k", "concavity", "lam"))
    again = fastsim.fit(X, y, Huber(k), SCAD(concavity), lam, intercept=True)
    np.testing.assert_allclose(fit.predict(X), again.predict(X), atol=1e-5)


@pytest.mark.parametrize("penalty", [SCAD(2), MCP(1), MCP(-3), SCAD(math.inf)], ids=repr)
def test_a_concavity_out_of_range_is_refused(penalty):
    with pytest.raises(InputError, match=r"concavity = .* is not allowed"):
        fastsim.fit(*sample(10, 4, seed=5), None, penalty, 0.1)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"value": lambda self, size, lam: lam * size}, "both value and slope"),
        (
            {"value": lambda _, t, lam: lam * t + t * t / 2, "slope": lambda _, t, lam: lam + t},
            "must be concave",
        ),
        (
            {"value": lambda _, t, lam: lam * t, "slope": lambda _, t, lam: lam / (1 + t)},
            "slope is not that of its value",
        ),
        ({"value": lambda _, t, lam: t, "slope": lambda _, t, lam: 1.0}, "slope must be lam"),
    ],
)
def test_a_users_penalty_must_be_what_it_says(methods, message):
    faulty = type("Faulty", (fastsim.ConcavePenalty,), methods)
    with pytest.raises(InputError, match=message):
        fastsim.fit(*sample(10, 4, seed=5), None, faulty(), 0.1)


def test_a_non_convex_loss_is_pointed_to_a_procedure(tmp_path):
    class Biweight(fastsim.Loss):
        def value(self, residual):
            return (1 - max(1 - residual**2, 0.0) ** 3) / 6

        def score(self, residual):
            return residual * max(1 - residual**2, 0.0) ** 2

    with pytest.raises(InputError, match=r"non-convex.*Procedure"):
        fastsim.Estimator(Biweight())
    path = tmp_path / "study.toml"
    path.write_text('design={n=9,p=2}\nnoise={law="gaussian"}\nestimators.a.loss="Tukey"')
    with pytest.raises(InputError, match=r"non-convex.*Procedure"):
        fastsim.Study.from_toml(path)
