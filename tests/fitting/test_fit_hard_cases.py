"""Inputs on which regression tools are known to go wrong, with their right answers."""

import subprocess
import sys
import textwrap
import warnings
from pathlib import Path

import numpy as np
import pytest
from statsmodels.datasets import stackloss

import fastsim
from fastsim import Absolute, ElasticNet, Huber, Lasso, LogCosh, Quantile, Ridge, Squared
from tests import awkward, oracles
from tests.platforms import posix_only
from tests.replays import solvers_for

pytestmark = [
    pytest.mark.filterwarnings("error::fastsim.errors.ConvergenceWarning"),
    pytest.mark.usefixtures("named_solvers_alone"),
]

STACK_LOSS_FIT = [-39.68985507, 0.83188406, 0.57391304, -0.06086957]


def each_solver(*losses, penalty=None):
    cases = [
        pytest.param(loss, solver, id=f"{loss.name}-{solver}")
        for loss in losses
        for solver in ["auto", *solvers_for(loss, penalty)]
        if solver != "amp"
    ]
    return pytest.mark.parametrize(("loss", "solver"), cases)


def sample(n, p):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((n, p))
    return X, X[:, 0] - X[:, 1] + rng.standard_normal(n)


@pytest.fixture
def stack_loss():
    data = stackloss.load_pandas()
    return np.c_[np.ones(21), data.exog], data.endog.to_numpy()


@each_solver(Huber(1.5))
def test_a_location_fit_that_starts_with_no_residual_in_the_quadratic_zone(
    loss, solver, change_ladders
):
    if solver == "cg":  # With no curvature to size its step, it hands the fit on.
        change_ladders(list)
    y = [150.4, 28.8, 46.6, 40.2, 46.5]
    result = fastsim.fit(np.ones((5, 1)), y, loss=loss, solver=solver)
    assert result.coef == pytest.approx([45.8], abs=1e-4)


@each_solver(Absolute())
def test_stack_loss(stack_loss, loss, solver):
    result = fastsim.fit(*stack_loss, loss=loss, solver=solver)
    assert result.coef == pytest.approx(STACK_LOSS_FIT, abs=1e-6)


@each_solver(Absolute(), Huber(1.5), Squared())
def test_a_repeated_column_leaves_the_objective_unchanged(stack_loss, loss, solver, change_ladders):
    if (loss, solver) == (Huber(1.5), "cg"):  # No residual starts in the quadratic zone.
        change_ladders(list)
    X, y = stack_loss
    least = oracles.objective(X, y, loss, None, 0, None, oracles.solve(X, y, loss))
    result = fastsim.fit(np.c_[X, X[:, 1]], y, loss=loss, solver=solver)
    assert result.objective == pytest.approx(least, rel=1e-7)


@each_solver(Absolute(), Quantile(0.5), penalty=Lasso())
def test_median_regression_with_a_lasso_reaches_the_linear_programs_optimum(loss, solver):
    X, y = sample(1000, 10)
    result = fastsim.fit(X, y, loss=loss, penalty=Lasso(), lam=0.1, solver=solver)
    assert result.coef == pytest.approx(oracles.solve(X, y, loss, Lasso(), 0.1), abs=1e-6)


@each_solver(Squared(), penalty=Ridge())
def test_ridge_is_linear_in_the_response(loss, solver):
    X, y = sample(50, 8)
    exact = np.linalg.solve(X.T @ X + 50 * 0.3 * np.eye(8), X.T @ y)
    for factor in (1, 1000):
        result = fastsim.fit(X, factor * y, loss=loss, penalty=Ridge(), lam=0.3, solver=solver)
        assert result.coef == pytest.approx(factor * exact, abs=1e-4 * factor)


@pytest.mark.parametrize("penalty", [None, Ridge(), Lasso()], ids=str)
@pytest.mark.parametrize("loss", [Huber(1.5), Absolute(), LogCosh()], ids=str)
def test_the_size_of_a_gross_outlier_does_not_matter(loss, penalty):
    X, y = sample(60, 5)
    shrinkage = {"penalty": penalty, "lam": 0.05} if penalty else {}
    exact = oracles.solve(X, np.r_[1e3, y[1:]], loss, **shrinkage)
    for solver in {"auto", *solvers_for(loss, penalty)} - {"amp"}:
        result = fastsim.fit(X, np.r_[1e12, y[1:]], loss=loss, solver=solver, **shrinkage)
        assert result.coef == pytest.approx(exact, abs=1e-4), solver


@each_solver(Squared(), Huber(1.5), Absolute())
def test_the_units_of_the_columns_do_not_matter(loss, solver):
    X, y = sample(60, 5)
    rescaled = X * [1e-8, 1e-3, 1, 1e4, 1e9]
    fitted = rescaled @ fastsim.fit(rescaled, y, loss=loss, solver=solver).coef
    assert fitted == pytest.approx(X @ oracles.solve(X, y, loss), abs=2e-4)


@each_solver(Squared(), Huber(1.5), Absolute())
def test_a_perfect_fit_and_a_column_of_zeros(loss, solver):
    X, _ = sample(30, 4)
    X[:, 2] = 0
    for truth in ([1.0, -2.0, 0.0, 3.0], [0.0] * 4):
        result = fastsim.fit(X, X @ truth, loss=loss, solver=solver)
        assert result.coef == pytest.approx(truth, abs=1e-6)


@each_solver(Absolute(), Quantile(0.25))
def test_ties_in_discrete_data(loss, solver):
    rng = np.random.default_rng(2)
    X, y = rng.integers(0, 2, (80, 6)).astype(float), rng.integers(0, 3, 80).astype(float)
    least = oracles.objective(X, y, loss, None, 0, None, oracles.solve(X, y, loss))
    assert fastsim.fit(X, y, loss=loss, solver=solver).objective == pytest.approx(least, rel=1e-7)


@pytest.mark.skipif(sys.platform != "linux", reason="forking is the default only on Linux")
@posix_only
def test_a_process_pool_forked_after_a_fit_completes():
    script = """
        import multiprocessing, numpy as np, fastsim

        def location(shift):
            y = np.arange(5.0) + shift
            return round(fastsim.fit(np.ones((5, 1)), y, loss=fastsim.Huber(1.5)).coef[0], 3)

        location(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*pool.map(location, [1, 2]))
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    finished = subprocess.run(command, capture_output=True, text=True, check=True, timeout=600)
    assert finished.stdout.split() == ["3.0", "4.0"]


@pytest.mark.parametrize("seed", range(3))
def test_descent_finishes_a_lasso_that_nearly_interpolates(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((100, 4000))
    y = X[:, -40:].sum(axis=1) / 6 + rng.standard_t(1.5, 100)
    result = fastsim.fit(X, y, Huber(1.5), Lasso(), 0.02)
    pull, used = (y - X @ result.coef).clip(-1.5, 1.5) @ X / 100, result.coef != 0
    assert result.solver == "cd"
    assert pull[used] == pytest.approx(0.02 * np.sign(result.coef[used]), rel=1e-5)
    assert np.abs(pull[~used]).max() <= 0.02


@each_solver(Quantile(0.8), penalty=Ridge())
def test_a_kinked_loss_that_interpolates_has_its_residuals_at_the_kink(loss, solver):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((101, 320)) + rng.standard_normal((101, 1))
    y = 100 * X[:, :3].sum(axis=1)
    least = 1e-5 * np.sum(np.linalg.lstsq(X, y)[0] ** 2) / 2
    result = fastsim.fit(X, y, loss, Ridge(), 1e-5, solver=solver)
    assert result.objective == pytest.approx(least, rel=2e-9)


def test_descent_leaves_a_lasso_no_more_columns_than_there_are_rows():
    with np.load(Path(__file__).with_name("surplus.npz")) as held:
        problem = {**held, "loss": Huber(4e-7), "penalty": Lasso(), "lam": 3.52e-10}
    with warnings.catch_warnings(action="ignore"):
        found, least = (fastsim.fit(**problem, intercept=True, solver=s) for s in ("cd", "irls"))
    assert least.converged
    assert not found.converged or found.objective <= least.objective * (1 + 1e-9)


def test_an_objective_far_below_the_responses_size_keeps_its_digits():
    with np.load(Path(__file__).with_name("small_objectives.npz")) as held:
        wide = {"X": held["wide"], "y": held["wide_y"], "penalty_weights": held["weights"]}
        offset = {"X": held["offset"], "y": held["offset_y"], "loss": Squared(), "penalty": Lasso()}
    wide |= {"loss": Squared(), "penalty": ElasticNet(0.5), "lam": 2.988e-6, "intercept": True}
    assert awkward.excess(fastsim.fit(**wide), **wide) < 1e-9
    fit = fastsim.fit(**offset, lam=0.0028 * np.geomspace(30, 1, 6), select="cv", folds=2)
    assert awkward.excess(fit, **offset, **fit.chosen) < 1e-9


def test_a_newton_step_on_groups_leaves_nothing_along_nearly_collinear_columns():
    with np.load(Path(__file__).with_name("soft_group.npz")) as held:
        problem = {**held, "loss": fastsim.Power(1.4), "penalty": fastsim.GroupLasso(4)}
    with warnings.catch_warnings(action="ignore"):
        fit = fastsim.fit(**problem, lam=5.063e-5, solver="cd")
    assert not fit.converged or awkward.excess(fit, **problem, lam=5.063e-5) < 1e-9
