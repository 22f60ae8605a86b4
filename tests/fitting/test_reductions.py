"""`fit` on inputs so tall or so wide that it shrinks them first."""

from collections import Counter

import numpy as np
import pytest

import fastsim
from fastsim import (
    Absolute,
    GroupLasso,
    Huber,
    InputError,
    Lasso,
    LogCosh,
    Quantile,
    Ridge,
    Squared,
)
from fastsim.fitting import arrays, single
from tests import oracles

pytestmark = pytest.mark.filterwarnings("error::fastsim.errors.ConvergenceWarning")

ROWS = single.TALL_ROWS + 1000
LOSSES = [Squared(), Absolute(), Huber(1.5), Quantile(0.9)]


@pytest.fixture
def steps_taken(monkeypatch):
    """The iterations that solvers spend on an X of each shape; the check alone counts for none."""
    steps, solve = Counter(), arrays._solve

    def counted(*arguments):
        found, (coef, scores) = solve(*arguments), arguments[-1]
        steps[scores.size, coef.size] += found[2]
        return found

    monkeypatch.setattr(arrays, "_solve", counted)
    return steps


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


@pytest.mark.parametrize("loss", [Squared(), Absolute(), Quantile(0.9)], ids=str)
def test_only_the_check_sees_all_the_rows(loss, steps_taken):
    X, y = plain()
    fastsim.fit(X, y, loss)
    assert steps_taken.pop(X.shape) == 0
    assert all(n < ROWS / 2 for n, _ in steps_taken)


@pytest.mark.parametrize("penalty", [None, Ridge(), Lasso(), GroupLasso(2)], ids=str)
@pytest.mark.parametrize("loss", [Huber(1.5), LogCosh()], ids=str)
@pytest.mark.parametrize("data", [plain, fortran_order, sorted_rows])
def test_a_start_from_few_rows_still_gives_the_least(data, loss, penalty, steps_taken):
    assert_least(*data(), loss, penalty, 0.05 if penalty else 0.0)
    assert min(steps_taken)[0] < ROWS / 2


def test_a_gross_outlier_does_not_end_newtons_steps_early():
    X, y = plain()
    exact = oracles.solve(X, np.r_[y[:-1], 1e3], Huber(1.5), start=np.zeros(5))
    result = fastsim.fit(X, np.r_[y[:-1], 1e15], Huber(1.5))
    assert result.coef == pytest.approx(exact, abs=1e-5)


def test_a_smooth_loss_with_almost_no_row_on_its_curved_part():
    assert_least(*plain(), Huber(1e-3))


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


@pytest.mark.parametrize("loss", LOSSES[:3], ids=str)
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("row", [0, 4001])
@pytest.mark.parametrize("name", ["X", "y"])
def test_one_value_that_is_not_finite_is_found_in_any_row(name, row, value, loss):
    given = dict(zip("Xy", plain(), strict=True))
    given[name][(row, 2) if name == "X" else row] = value
    with pytest.raises(InputError, match=rf"{name}\[{row}"):
        fastsim.fit(**given, loss=loss)


def wide():
    rng = np.random.default_rng(4)
    X = rng.standard_normal((single.WIDE_ROWS + 5, 3 * single.WIDE_ROWS + 20))
    return X, X[:, :3].sum(axis=1) + rng.standard_t(1.5, len(X))


def wide_fortran_order():
    X, y = wide()
    return np.asfortranarray(X), y


def repeated_row():
    X, y = wide()
    X[1] = X[0]
    return X, y


def common_offset():
    X, y = wide()
    return X + 100, y


@pytest.mark.parametrize("loss", LOSSES[:3], ids=str)
@pytest.mark.parametrize("lam", [1e-3, 1.0, 1e3])
@pytest.mark.parametrize("data", [wide, wide_fortran_order, repeated_row, common_offset])
def test_wide_ridge_is_the_least(data, lam, loss):
    assert_least(*data(), loss, Ridge(), lam)


@pytest.mark.parametrize("unit", [1e-22, 1.0, 1e25])
@pytest.mark.parametrize("data", [wide, repeated_row, common_offset])
def test_wide_least_squares_has_least_norm_even_beyond_float32(data, unit):
    X, y = data()
    assert unit * fastsim.fit(unit * X, y).coef == pytest.approx(np.linalg.lstsq(X, y)[0], abs=1e-7)


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_only_the_check_sees_all_the_columns(loss, steps_taken):
    X, y = wide()
    fastsim.fit(X, y, loss, Ridge(), 0.1)
    assert steps_taken.pop(X.shape) == 0


@pytest.mark.parametrize("loss", LOSSES[:3], ids=str)
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("name", ["X", "y"])
def test_a_value_that_is_not_finite_is_found_in_a_wide_problem(name, value, loss):
    given = dict(zip("Xy", wide(), strict=True))
    given[name][(7, 2) if name == "X" else 7] = value
    with pytest.raises(InputError, match=rf"{name}\[7"):
        fastsim.fit(**given, loss=loss, penalty=Ridge(), lam=0.1)
