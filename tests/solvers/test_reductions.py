"""`fit` on inputs so tall that it shrinks them first."""

import numpy as np
import pytest

import fastsim
from fastsim import Absolute, InputError, Lasso, Quantile, Ridge, Squared
from fastsim.solvers import fitting
from tests import oracles

pytestmark = pytest.mark.filterwarnings("error::fastsim.errors.ConvergenceWarning")

ROWS = fitting.TALL_ROWS + 1000
LOSSES = [Squared(), Absolute(), Quantile(0.9)]


def plain():
    rng = np.random.default_rng(0)
    X = np.c_[np.ones(ROWS), rng.standard_normal((ROWS, 4))]
    return X, X @ [3, 1, -2, 0, 0.5] + rng.standard_t(1.5, ROWS)


def fortran_order():
    X, y = plain()
    return np.asfortranarray(X), y


def rare_dummy():
    X, y = plain()
    X[:, 3] = np.isin(np.arange(ROWS), [7, 1999, 4001])
    return X, y + 40 * X[:, 3]


def sorted_rows():
    X, y = plain()
    return X[np.argsort(y)], np.sort(y)


def periodic_rows():
    """Every stride up to 16 meets the same season each time, or one of very few."""
    X, y = plain()
    for column, period in enumerate([2, 3, 7, 13], start=1):
        X[:, column] = np.arange(ROWS) % period == 0
    return X, y + 10 * X[:, 1:].sum(axis=1)


def high_leverage():
    X, y = plain()
    X[:, 4] = np.random.default_rng(1).standard_cauchy(ROWS)
    return X, y * (1 + np.abs(X[:, 4]))


def nearly_collinear():
    X, y = plain()
    X[:, 3] = X[:, 1] + 1e-4 * X[:, 3]
    return X, y


def tied_values():
    X, y = plain()
    return np.rint(X), np.rint(y)


def least_objective(*problem, start):
    return oracles.objective(*problem, oracles.solve(*problem, start=start))


def assert_least(X, y, loss, penalty=None, lam=0.0, center=None):
    problem = (X, y, loss, penalty, lam, center)
    result = fastsim.fit(*problem)
    assert result.converged
    assert result.objective == pytest.approx(oracles.objective(*problem, result.coef), rel=1e-9)
    assert result.objective == pytest.approx(least_objective(*problem, start=result.coef), rel=1e-8)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize(
    "data",
    [
        plain,
        fortran_order,
        rare_dummy,
        sorted_rows,
        periodic_rows,
        high_leverage,
        nearly_collinear,
        tied_values,
    ],
)
def test_the_objective_is_the_least(data, loss):
    assert_least(*data(), loss)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("penalty", [Ridge(), Lasso()], ids=str)
def test_a_penalty_keeps_its_weight_and_its_centre(penalty, loss):
    assert_least(*plain(), loss, penalty, 0.05, center=np.array([1.0, 0, 0, 2, 0]))


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_no_solver_sees_all_the_rows(loss, monkeypatch):
    heights, whole_fit = [], fitting._fit
    monkeypatch.setattr(
        fitting, "_fit", lambda data, *rest: heights.append(len(data.y)) or whole_fit(data, *rest)
    )
    fastsim.fit(*plain(), loss)
    assert max(heights) < ROWS / 2


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_a_repeated_column_and_one_of_zeros_leave_the_objective_unchanged(loss):
    X, y = plain()
    result = fastsim.fit(np.c_[X, X[:, 1], np.zeros(ROWS)], y, loss)
    least = least_objective(X, y, loss, None, 0.0, None, start=fastsim.fit(X, y, loss).coef)
    assert result.objective == pytest.approx(least, rel=1e-8)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_a_perfect_fit(loss):
    X, truth = plain()[0], [3, 1, -2, 0, 0.5]
    assert fastsim.fit(X, X @ truth, loss).coef == pytest.approx(truth, abs=1e-7)


@pytest.mark.parametrize("loss", LOSSES[:2], ids=str)
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("row", [0, 4001])
@pytest.mark.parametrize("name", ["X", "y"])
def test_one_value_that_is_not_finite_is_found_in_any_row(name, row, value, loss):
    arrays = dict(zip("Xy", plain(), strict=True))
    arrays[name][(row, 2) if name == "X" else row] = value
    with pytest.raises(InputError, match=rf"{name}\[{row}"):
        fastsim.fit(**arrays, loss=loss)
