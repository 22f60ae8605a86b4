"""`fit` against the oracle, for every loss, penalty and solver."""

import functools

import numpy as np
import pytest

import fastsim
from tests import oracles
from tests.replays import PAIRS, pair_name, solvers_for

pytestmark = pytest.mark.filterwarnings("error::fastsim.errors.ConvergenceWarning")

SHAPES = {"tall": (60, 14), "wide": (20, 45)}
# The noise scale and λ of each problem; the last is centred away from the origin.
SETTINGS = [(1e-3, 0.003), (1.0, 0.1), (1e4, 0.02), (1.0, 0.01)]


@functools.cache
def solved_problem(loss, penalty, shape, number):
    rng = np.random.default_rng(number)
    (n, p), (scale, lam) = SHAPES[shape], SETTINGS[number]
    X = rng.standard_normal((n, p)) + 0.7 * rng.standard_normal((n, 1))
    y = X[:, :3].sum(axis=1) + scale * rng.standard_t(1.5, n)
    center = rng.standard_normal(p) if number == len(SETTINGS) - 1 else None
    problem = (X, y, loss, penalty, lam if penalty else 0.0, center)
    return problem, oracles.solve(*problem)


def without_rescuers(rungs):
    return rungs[:1]


def fit(X, y, loss, penalty, lam, center, solver):
    shrinkage = {"penalty": penalty, "lam": lam} if penalty else {}
    return fastsim.fit(X, y, loss=loss, center=center, solver=solver, **shrinkage)


@pytest.mark.parametrize(
    ("loss", "penalty", "shape", "solver"),
    [
        pytest.param(
            loss, penalty, shape, solver, id=f"{pair_name(loss, penalty)}-{shape}-{solver}"
        )
        for loss, penalty in PAIRS
        for shape in SHAPES
        for solver in ["auto", *solvers_for(loss, penalty)]
        if solver != "amp" and (penalty or shape == "tall")
    ],
)
def test_the_objective_is_the_least(loss, penalty, shape, solver, change_ladders):
    for number in range(len(SETTINGS)):
        # A rescue would hide a solver's faults, but is due where the curvature is extreme.
        alone = SETTINGS[number][0] == 1 and (loss.name, shape) != ("power", "wide")
        change_ladders(without_rescuers if alone else list)
        problem, exact = solved_problem(loss, penalty, shape, number)
        result = fit(*problem, solver)
        reached = oracles.objective(*problem, result.coef)
        assert result.converged
        assert reached <= oracles.objective(*problem, exact) * (1 + 1e-7), SETTINGS[number]
        assert result.objective == pytest.approx(reached, rel=1e-9)


@pytest.mark.parametrize("solver", ["auto", "cg", "irls"])
@pytest.mark.parametrize("number", range(len(SETTINGS)))
def test_wide_least_squares_is_the_fit_of_least_norm(number, solver):
    problem, exact = solved_problem(fastsim.Squared(), None, "wide", number)
    assert np.linalg.norm(fit(*problem, solver).coef - exact) <= 1e-4 * np.linalg.norm(exact)


@pytest.mark.parametrize("solver", ["cg", "cd"])
def test_the_solver_reported_is_the_one_that_finished(solver, change_ladders):
    problem, exact = solved_problem(fastsim.Huber(1.5), fastsim.Ridge(), "tall", 1)
    assert fit(*problem, solver).solver == solver
    change_ladders(lambda rungs: [rungs[0]._replace(step_limit=1), rungs[-1]])
    rescued = fit(*problem, solver)
    assert rescued.solver == "irls" and rescued.coef == pytest.approx(exact, abs=1e-6)
    change_ladders(lambda rungs: [rungs[0]._replace(step_limit=1)])
    with pytest.warns(fastsim.ConvergenceWarning, match="step_limit"):
        stopped = fit(*problem, solver)
    assert (stopped.solver, stopped.converged) == (solver, False)
    assert stopped.backward_error > 1e-3 > 1e-6 > rescued.backward_error


@pytest.mark.parametrize(
    ("loss", "penalty", "solver"),
    [
        (fastsim.Absolute(), fastsim.Lasso(), "cd"),
        (fastsim.Absolute(), fastsim.Ridge(), "cg"),
        (fastsim.Huber(1.5), fastsim.Lasso(), "cg"),
        (fastsim.Huber(1.5), fastsim.Ridge(), "amp"),
    ],
    ids=str,
)
def test_a_solver_that_cannot_serve_is_refused_naming_one_that_can(loss, penalty, solver):
    problem, _ = solved_problem(loss, penalty, "tall", 1)
    with pytest.raises(fastsim.InputError, match="irls"):
        fit(*problem, solver)
