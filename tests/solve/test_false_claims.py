"""A solver that claims to have arrived is not believed, on any route."""

import ctypes

import numpy as np
import pytest

import fastsim
from fastsim import Absolute, GroupLasso, Huber, Lasso, Quantile, Ridge, Squared, StudentT
from fastsim.fitting import single
from fastsim.fitting.arguments import checked_objective
from fastsim.fitting.arrays import FULL
from fastsim.fitting.paths import Padded, solve_path
from fastsim.jit.compiler import Routine
from fastsim.simulate.plan import plan_study
from fastsim.simulate.simulator import Simulator
from fastsim.solve import costs
from fastsim.solve.catalogue import Method
from fastsim.solve.problem import SOLVER, Goal, Problem
from fastsim.solve.progress import ARRIVED
from fastsim.status import Status
from fastsim.study import Design, Estimator, Noise, Study
from tests import oracles
from tests.replays import chains_in, exact_risk, ladders_in, unrescued

LEEWAY = 100
call_solver = SOLVER.call
honest_address = Method.address.fget
told = {"address": 0, "steps": 0, "lies": 0}


@ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
def honest_solver(_):
    told["lies"] += 1
    return told["address"] if told["steps"] else 0


def stop_and_claim(problem, work):
    design, loss, penalty, truth, noise, kept, count, goal = problem
    goal = Goal(goal.tol, goal.of_risk, goal.distance, goal.gap, 1, False)
    brief = Problem(design, loss, penalty, truth, noise, kept, count, goal)
    address = honest_solver(0)
    if address:
        call_solver(address, (brief, work))
    return ARRIVED


LIAR = Routine(stop_and_claim, SOLVER.signature, cached=False, flat=False)


@pytest.fixture
def lie(monkeypatch):
    """Makes one method claim convergence after one step, or after none."""

    def install(name, steps):
        def address(method):
            return LIAR.address if method.name == name else honest_address(method)

        told.update(address=honest_address(Method(name)), steps=steps, lies=0)
        monkeypatch.setattr(Method, "address", property(address))
        checked_objective.cache_clear()  # An objective remembers its solvers' addresses.

    yield install
    checked_objective.cache_clear()
    assert told["lies"], "the method never ran"


LAMS = [0.02, 0.0201, 0.1]
# For each method: the engines that it runs on, and estimators that start with it.
STUDIES = {
    "conjugate_gradient": (
        ["lazy", "dense"],
        Estimator(Huber(1.5), Ridge(), LAMS, solver="cg"),
        Estimator(Huber(1.5), solver="cg", intercept=True),
        Estimator(Squared(), Ridge(), 0.1),
    ),
    "message_passing": (
        ["lazy", "dense"],
        Estimator(Huber(1.5), Lasso(), LAMS, solver="amp"),
        Estimator(Absolute(), Ridge(), 0.1, solver="amp"),
        Estimator(Huber(1e-9), Lasso(), 1e-10, solver="amp"),
    ),
    "krylov": (["lazy", "dense"], Estimator(Squared(), Ridge(), list(np.geomspace(0.01, 10, 6)))),
    "coordinate_descent": (
        ["dense"],
        Estimator(Huber(1.5), Lasso(), LAMS, solver="cd"),
        Estimator(Squared(), GroupLasso(4), 0.05, solver="cd"),
    ),
    "dual_descent": (["dense"], Estimator(Quantile(0.8), Ridge(), LAMS, solver="cd")),
    "irls": (
        ["dense"],
        Estimator(Huber(1.5), Lasso(), LAMS, solver="irls"),
        Estimator(Absolute(), Ridge(), 0.1, solver="irls", intercept=True),
    ),
    "linear_program": (
        ["dense"],
        Estimator(Absolute(), Lasso(), LAMS, solver="irls"),
        Estimator(Quantile(0.8), solver="irls"),
    ),
    "least_squares": (["dense"], Estimator(Squared(), Ridge(), LAMS, solver="irls")),
}
each_route = pytest.mark.parametrize(
    ("method", "engine"), [(name, engine) for name in STUDIES for engine in STUDIES[name][0]]
)
each_lie = pytest.mark.parametrize("steps", [0, 1], ids=["at the start", "after one step"])


@pytest.fixture
def study(method, engine, monkeypatch):
    monkeypatch.setattr(costs, "krylov_seconds", lambda *_: 1e-9)
    return Study(
        design=Design(n=60, p=24, covariance="ar1", rho=0.5),
        noise=Noise(StudentT(1.5), winsorize=True, scale=[0.01, 1, 1.01, 100]),
        estimators={f"e{place}": each for place, each in enumerate(STUDIES[method][1:])},
        engine=engine,
    )


def far_off(simulator, status):
    """The cells whose first fit has this status, and a risk far from the oracle's."""
    study, columns = simulator.study, simulator.run(0, 1).columns
    for index in np.flatnonzero(columns["status"][:, 0] == status):
        exact = exact_risk(study.cells[index], simulator.replay(index, 0))
        if not abs(columns["risk"][index, 0] - exact) <= LEEWAY * study.tol * exact:
            yield study.cells[index].estimator, study.cells[index].point


@each_route
@each_lie
def test_no_simulated_fit_is_converged_on_its_solvers_word(method, steps, study, lie):
    lie(method, steps)
    assert list(far_off(Simulator(study), Status.CONVERGED)) == []


@each_route
def test_the_claims_are_false_so_only_the_check_keeps_them_out(method, study, lie):
    lie(method, steps=0)
    plan = plan_study(study)
    for rungs in ladders_in(plan):
        del rungs[1:]
    assert any(far_off(Simulator(study, plan), Status.STALLED))


@pytest.mark.parametrize("engine", ["lazy", "dense"])
def test_a_linear_chain_is_not_built_on_false_parts(engine, lie):
    study = Study(
        design=Design(n=400, p=200),
        noise=Noise(StudentT(1.5), scale=[0.1, 1, 10]),
        estimators={"ridge": Estimator(Squared(), Ridge(), 0.1)},
        engine=engine,
    )
    lie("conjugate_gradient", steps=1)
    simulator = unrescued(study)
    assert [chain.linear for chain in chains_in(simulator.plan)] == [True]
    assert any(far_off(simulator, Status.STALLED))
    assert list(far_off(simulator, Status.CONVERGED)) == []


TALL, WIDE, SMALL = (single.TALL_ROWS + 1000, 5), (single.WIDE_ROWS + 5, 320), (60, 14)
FITS = {
    "cg": ("conjugate_gradient", SMALL, Huber(1.5), Ridge(), "cg"),
    "cd": ("coordinate_descent", SMALL, Huber(1.5), Lasso(), "cd"),
    "cd on the dual": ("dual_descent", SMALL, Absolute(), Ridge(), "cd"),
    "irls": ("irls", SMALL, Huber(1.5), Lasso(), "irls"),
    "a linear program": ("linear_program", SMALL, Absolute(), Lasso(), "irls"),
    "a linear system": ("least_squares", SMALL, Squared(), Ridge(), "irls"),
    "an orthogonal basis": ("irls", SMALL, Huber(1.5), None, "irls"),
    "moments": ("least_squares", TALL, Squared(), None, "auto"),
    "rows near the kink": ("linear_program", TALL, Quantile(0.8), None, "auto"),
    "a start from a sample": ("coordinate_descent", TALL, Huber(1.5), None, "auto"),
    "the span of the rows": ("dual_descent", WIDE, Absolute(), Ridge(), "auto"),
}


def sample(n, p):
    rng = np.random.default_rng(5)
    X = rng.standard_normal((n, p)) + 0.7 * rng.standard_normal((n, 1))
    return X, X[:, :3].sum(axis=1) + rng.standard_t(1.5, n)


def fit_and_distance(shape, loss, penalty, solver):
    """The distance of the fitted values from the oracle's is relative to a typical response."""
    X, y = sample(*shape)
    lam = 0.05 if penalty else 0.0
    result = fastsim.fit(X, y, loss, penalty, lam, solver=solver)
    exact = oracles.solve(X, y, loss, penalty, lam, start=result.coef)
    return result, np.sqrt(np.mean((X @ (result.coef - exact)) ** 2)) / oracles.typical_size(y)


@pytest.mark.filterwarnings("ignore::fastsim.errors.ConvergenceWarning")
@each_lie
@pytest.mark.parametrize("route", FITS)
def test_no_fit_to_arrays_is_converged_on_its_solvers_word(route, steps, lie):
    method, *problem = FITS[route]
    lie(method, steps)
    result, distance = fit_and_distance(*problem)
    assert not result.converged or distance <= LEEWAY * FULL.tol


def test_a_false_claim_that_nothing_rescues_gives_a_warning(lie):
    lie("irls", steps=0)
    with pytest.warns(fastsim.ConvergenceWarning, match="stalled"):
        result, distance = fit_and_distance(SMALL, Huber(1.5), Lasso(), "irls")
    assert distance > 0.1 and result.backward_error > 0.01


@pytest.mark.parametrize(
    ("reduction", "shape", "loss", "penalty"),
    [
        ("by_moments", TALL, Squared(), Lasso()),
        ("near_kink", TALL, Quantile(0.8), None),
        ("from_sample", TALL, Huber(1.5), None),
        ("by_single_precision", WIDE, Squared(), Ridge()),
        ("in_row_span", WIDE, Huber(1.5), Ridge()),
    ],
)
def test_a_reduction_that_is_off_by_a_thousandth_is_put_right(
    reduction, shape, loss, penalty, monkeypatch
):
    honest, claims = getattr(single, reduction), []

    def spoilt(*arguments):
        found = honest(*arguments)
        claims.append(found._replace(coef=1.001 * found.coef, status=Status.CONVERGED.value))
        return claims[-1]

    monkeypatch.setattr(single, reduction, spoilt)
    result, distance = fit_and_distance(shape, loss, penalty, "auto")
    assert claims and result.converged and distance <= LEEWAY * FULL.tol


@each_lie
@pytest.mark.parametrize(
    ("name", "loss"), [("active_set", Huber(1.5)), ("warm_simplex", Absolute())]
)
def test_a_path_is_right_though_its_first_solver_lies(name, loss, steps, lie):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(40, 30))
    y = X[:, :3] @ [3, -2, 1] + rng.standard_t(2, 40)
    lams = np.geomspace(0.5, 0.05, 12)
    lie(name, steps)
    unit = checked_objective(loss, Lasso(), 1.0, False)
    path = solve_path(Padded.of(X, y), np.ones(40, bool), unit, None, lams, "auto", FULL)
    assert not path.outcomes["status"].any()
    for lam, coef in zip(lams, path.coefs, strict=True):
        np.testing.assert_allclose(
            coef, oracles.solve(X, y, loss, Lasso(), lam, start=coef), atol=1e-4
        )
