"""Intercepts, weights on the penalty and rows left out, in every solver."""

import numpy as np
import pandas as pd
import pytest

import fastsim
from fastsim import Absolute, GroupLasso, Huber, InputError, Lasso, Ridge, Squared
from fastsim.fitting import single
from fastsim.fitting.arguments import checked_objective, with_weights
from fastsim.fitting.arrays import FULL, solve_arrays
from tests import awkward, oracles
from tests.replays import PAIRS, pair_name, solvers_for

pytestmark = [
    pytest.mark.filterwarnings("error::fastsim.errors.ConvergenceWarning"),
    pytest.mark.usefixtures("named_solvers_alone"),
]

SHAPES = {"tall": (50, 12), "wide": (18, 32)}
each_solver = pytest.mark.parametrize(
    ("loss", "penalty", "shape"),
    [
        pytest.param(loss, penalty, SHAPES[shape], id=f"{pair_name(loss, penalty)}-{shape}")
        for loss, penalty in PAIRS
        for shape in SHAPES
        if (penalty or shape == "tall") and loss.name in ("squared", "huber", "quantile")
    ],
)


def sample(n, p):
    rng = np.random.default_rng(6)
    X = rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1))
    return X, X[:, :3].sum(axis=1) + rng.standard_t(1.5, n)


def weights_for(penalty, p):
    """Equal within each group of four, and zero in the first."""
    return np.resize([0, 0.3, 1, 5], p).repeat(4)[:p] if penalty else None


def solvers(loss, penalty):
    return [solver for solver in ["auto", *solvers_for(loss, penalty)] if solver != "amp"]


def assert_least(X, y, loss, penalty, names, **weighting):
    lam = 0.05 if penalty else 0.0
    for solver in names:
        result = fastsim.fit(X, y, loss, penalty, lam, solver=solver, **weighting)
        assert awkward.excess(result, X, y, loss, penalty, lam, **weighting) < 1e-8, solver


@each_solver
def test_an_intercept_is_free_of_the_penalty(loss, penalty, shape):
    X, y = sample(*shape)
    assert_least(X + 30, y + 1000, loss, penalty, solvers(loss, penalty), intercept=True)


@each_solver
def test_each_coefficient_has_its_own_weight(loss, penalty, shape):
    weighting = {"penalty_weights": weights_for(penalty, shape[1]), "intercept": True}
    assert_least(*sample(*shape), loss, penalty, solvers(loss, penalty), **weighting)


@each_solver
def test_rows_that_are_left_out_count_for_nothing(loss, penalty, shape):
    X, y = sample(*shape)
    kept, lam = np.arange(len(y)) % 5 != 1, 0.05 if penalty else 0.0
    y[~kept] = 1e6
    objective = checked_objective(loss, penalty, lam, False)
    exact = oracles.solve(X[kept], y[kept], loss, penalty, lam, start=np.zeros(shape[1]))
    least = oracles.objective(X[kept], y[kept], loss, penalty, lam, None, exact)
    for solver in solvers(loss, penalty):
        found = solve_arrays(X, y, objective, solver, FULL, kept=kept)
        reached = oracles.objective(X[kept], y[kept], loss, penalty, lam, None, found.coef)
        assert found.status == 0, solver
        assert [reached, found.objective] == pytest.approx([least, least], rel=1e-8), solver


@pytest.mark.parametrize("penalty", [Ridge(), Lasso(), GroupLasso(4)], ids=str)
@pytest.mark.parametrize("loss", [Squared(), Huber(1.5), Absolute()], ids=str)
def test_rows_left_out_with_weights_and_an_intercept(loss, penalty):
    X, y = sample(*SHAPES["tall"])
    kept, weights = np.arange(len(y)) >= 11, weights_for(penalty, 12)
    objective = with_weights(checked_objective(loss, penalty, 0.05, True), penalty, weights, 12)
    problem = X[kept], y[kept], loss, penalty, 0.05
    for solver in solvers(loss, penalty):
        found = solve_arrays(np.c_[X, np.ones(50)], y, objective, solver, FULL, kept=kept)
        exact = oracles.solve_weighted(*problem, found.coef, weights=weights, intercept=True)
        assert found.status == 0 and found.coef == pytest.approx(exact, abs=1e-5), solver


@pytest.mark.parametrize("shape", [(single.TALL_ROWS + 1, 5), (single.WIDE_ROWS + 1, 310)])
@pytest.mark.parametrize("loss", [Squared(), Huber(1.5), Absolute()], ids=str)
@pytest.mark.parametrize("weighted", [False, True])
def test_reductions_keep_the_intercept_and_the_weights(weighted, loss, shape):
    X, y = sample(*shape)
    weights = 0.5 + weights_for(Ridge(), shape[1]) if weighted else None
    result = fastsim.fit(
        X + 3, y + 50, loss, Ridge(), 0.05, intercept=True, penalty_weights=weights
    )
    found = np.append(result.coef, result.intercept)
    problem = X + 3, y + 50, loss, Ridge(), 0.05
    exact = oracles.solve_weighted(*problem, found, weights=weights, intercept=True)
    assert found == pytest.approx(exact, abs=1e-5)


def test_a_shift_of_the_response_moves_only_the_intercept():
    X, y = sample(50, 12)
    near, far = (
        fastsim.fit(X, y + by, Huber(1.5), Lasso(), 0.1, intercept=True) for by in (0, 1e6)
    )
    assert far.coef == pytest.approx(near.coef, abs=1e-6) and near.coef.any()
    assert far.intercept == pytest.approx(near.intercept + 1e6, abs=1e-6)


@pytest.mark.parametrize("intercept", [False, True])
def test_predictions_are_those_of_the_closed_form(intercept):
    (X, y), center = sample(50, 12), np.linspace(-1, 1, 12)
    result = fastsim.fit(X[:40], y[:40], None, Ridge(), 0.3, center, intercept=intercept)
    whole = np.c_[X, np.ones(50)] if intercept else X
    ridge = np.diag([40 * 0.3] * 12 + [0.0] * intercept)
    step = np.linalg.solve(whole[:40].T @ whole[:40] + ridge, (y - X @ center)[:40] @ whole[:40])
    exact = (X @ center + whole @ step)[40:]
    assert result.predict(X[40:]) == pytest.approx(exact, abs=1e-6)
    assert result.predict(pd.DataFrame(X[40:])) == pytest.approx(exact, abs=1e-6)
    assert result.predict(X[40].tolist()) == pytest.approx(exact[0], abs=1e-6)
    with pytest.raises(InputError, match="each row must have 12 values"):
        result.predict(X[:, :11])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"intercept": "yes"}, "intercept"),
        ({"penalty_weights": np.ones(11)}, "12 values"),
        ({"penalty_weights": np.r_[np.ones(11), -1]}, r"penalty_weights\[11\]"),
        ({"penalty_weights": np.r_[np.nan, np.ones(11)]}, r"penalty_weights\[0\]"),
        ({"penalty_weights": np.ones(12), "penalty": None, "lam": None}, "needs a penalty"),
        ({"penalty_weights": np.arange(12), "penalty": GroupLasso(4)}, "one weight"),
        ({"penalty_weights": np.r_[np.zeros(11), 1]}, "11 coefficients are free"),
    ],
)
def test_bad_weights_and_intercepts_are_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        fastsim.fit(*sample(10, 12), **{"penalty": Lasso(), "lam": 0.1} | changes)
