"""Routes, chains and ladders decide how long a study takes, and never what it finds."""

import dataclasses

import numpy as np
import pytest

from fastsim import InputError
from fastsim.losses import Absolute, Huber, Squared
from fastsim.model.noise import StudentT
from fastsim.penalties import ElasticNet, Lasso, Ridge
from fastsim.simulate.plan import plan_study
from fastsim.simulate.simulator import Simulator
from fastsim.solve.catalogue import largest_set
from fastsim.status import Status
from fastsim.study import Design, Estimator, Noise, Signal, Study
from tests.replays import audit, chains_in, failures, ladders_in

DESIGN = Design(n=80, p=30, covariance="ar1", rho=0.5)
HUBER = Estimator(Huber(1.5), Ridge(), lam=0.1)
RIDGE = Estimator(Squared(), Ridge(), lam=0.1, center="prior")
FIELDS = ("risk", "l2_error", "noise_energy", "iterations", "status", "backward_error")

each_engine = pytest.mark.parametrize("engine", ["dense", "lazy"])


def study_of(*estimators, design=DESIGN, scale=1, **settings):
    return Study(
        design=design,
        noise=Noise(StudentT(1.5), winsorize=True, scale=scale),
        estimators={f"e{place}": each for place, each in enumerate(estimators)},
        **settings,
    )


def with_solver(estimator, solver):
    return dataclasses.replace(estimator, solver=solver)


def risks(study):
    block = Simulator(study).run(0, 5)
    assert not block.columns["status"].any()
    return block.columns["risk"]


def assert_identical(first, second):
    for field in FIELDS:
        np.testing.assert_array_equal(first.columns[field], second.columns[field])


def cut_short(study, steps, rescued):
    """A simulator whose first solver gets only so many iterations."""
    plan = plan_study(study)
    for rungs in ladders_in(plan):
        rungs[:] = [rungs[0]._replace(step_limit=steps), *(rungs[1:] if rescued else [])]
    return Simulator(study, plan)


@pytest.mark.parametrize(
    ("estimator", "engine", "able"),
    [
        (Estimator(Huber(1.5), Lasso(), lam=0.1, solver="cg"), "auto", "auto, amp, cd, irls"),
        (Estimator(Absolute(), Ridge(), lam=0.1, solver="cg"), "dense", "auto, amp, cd, irls"),
        (Estimator(Absolute(), Lasso(), lam=0.1, solver="cd"), "auto", "auto, irls"),
        (Estimator(Absolute(), solver="amp"), "lazy", "auto, irls"),
        (with_solver(HUBER, "irls"), "lazy", "auto, cg, amp"),
    ],
)
def test_a_refusal_names_the_solvers_that_can_serve(estimator, engine, able):
    with pytest.raises(InputError, match=f"'e0'.*{estimator.solver}.*use one of {able}$"):
        plan_study(study_of(estimator, engine=engine))
    for solver in able.split(", "):
        allowed = "dense" if solver in ("cd", "irls") else engine
        route = plan_study(study_of(with_solver(estimator, solver), engine=allowed)).routes[0]
        assert solver in ("auto", route.solver)


def test_the_lazy_engine_is_only_for_gaussian_entries():
    design = Design(n=2000, p=1000, entries=["gaussian", "uniform"])
    with pytest.raises(InputError, match=r'"uniform".*engine = "dense"'):
        plan_study(study_of(HUBER, design=design, engine="lazy"))
    study = study_of(HUBER, design=design)
    routes = zip(study.cells, plan_study(study).routes, strict=True)
    engines = {cell.entries.name: route.engine for cell, route in routes}
    assert engines == {"gaussian": "lazy", "uniform": "dense"}


def test_a_list_of_solvers_is_compared_on_one_design():
    study = study_of(with_solver(HUBER, ["cg", "amp", "cd", "irls"]))
    assert all(route.shared_design for route in plan_study(study).routes)
    first, *others = risks(study)
    for other in others:
        assert other == pytest.approx(first, rel=2 * study.tol)


def test_the_plan_does_not_depend_on_the_replications():
    design = Design(n=[20, 200, 2000], gamma=0.5)
    study = study_of(HUBER, RIDGE, Estimator(Absolute()), design=design, scale=[1, 100])
    few, many = (dataclasses.replace(study, replications=count) for count in (1, 10**9))
    assert plan_study(few) == plan_study(many)


@pytest.mark.parametrize(
    ("estimator", "design", "linear"),
    [
        (Estimator(), DESIGN, True),
        (Estimator(), Design(n=30, p=80), True),
        (RIDGE, DESIGN, True),
        (Estimator(Squared(), Ridge(), lam_tilde=0.01), DESIGN, False),
        (HUBER, DESIGN, False),
        (Estimator(Squared(), Lasso(), lam=0.1), DESIGN, False),
    ],
)
def test_a_chain_over_the_scale_gives_the_risks_of_its_cells_run_alone(estimator, design, linear):
    study = study_of(estimator, design=design, scale=[0.1, 1, 3, 30], engine="dense")
    chained = [chain for chain in chains_in(plan_study(study)) if len(chain.cells) > 1]
    assert {chain.linear for chain in chained} == {linear}
    for cell, risk in zip(study.cells, risks(study), strict=True):
        alone = study_of(estimator, design=design, scale=cell.scale, engine="dense")
        assert risk == pytest.approx(risks(alone)[0], rel=2 * study.tol)


@pytest.mark.parametrize("solver", ["auto", "amp", "cd"])
def test_a_path_over_lam_gives_the_risks_of_its_cells_run_alone(solver):
    path = Estimator(Huber(1.5), Lasso(), lam=[0.01, 0.03, 0.1, 10], solver=solver)
    study = study_of(path, engine="dense")
    assert max(len(chain.cells) for chain in chains_in(plan_study(study))) > 1
    for cell, risk in zip(study.cells, risks(study), strict=True):
        alone = study_of(dataclasses.replace(path, lam=cell.lam), engine="dense")
        assert risk == pytest.approx(risks(alone)[0], rel=2 * study.tol)


@each_engine
@pytest.mark.parametrize("key", ["density", "norm", "prior_distance"])
def test_each_cell_of_a_swept_signal_has_its_own(key, engine):
    study = study_of(HUBER, RIDGE, signal=Signal(**{key: [0.2, 0.9]}), scale=[1, 2], engine=engine)
    assert failures(audit(Simulator(study), study.cells, 1), study.tol) == []


@pytest.mark.parametrize(("engine", "paired"), [("dense", True), ("dense", False), ("lazy", False)])
def test_other_estimators_change_no_result_unless_they_share_a_lazy_design(engine, paired):
    alone, beside = (
        risks(study_of(*estimators, engine=engine, paired=paired))
        for estimators in ([HUBER], [RIDGE, HUBER])
    )
    np.testing.assert_array_equal(beside[1:], alone)


def test_a_working_set_does_not_grow_into_memory_that_another_estimator_needs():
    design, lasso = Design(n=20, p=120), Estimator(Squared(), Lasso(), lam=0.02, solver="cd")
    hungrier = dataclasses.replace(lasso, penalty=ElasticNet(0.5))
    beside = risks(study_of(lasso, hungrier, design=design))
    np.testing.assert_array_equal(beside[:1], risks(study_of(lasso, design=design)))


@each_engine
def test_recording_changes_no_result(engine):
    study = study_of(HUBER, RIDGE, scale=[1, 10], engine=engine)
    recorded = dataclasses.replace(study, record=["trace", "coefficients"])
    assert_identical(Simulator(study).run(0, 5), Simulator(recorded).run(0, 5))


@pytest.mark.parametrize("solver", ["cg", "amp", "cd", "irls"])
def test_a_trace_has_a_point_for_each_iteration_and_ends_at_the_risk(solver):
    study = study_of(with_solver(HUBER, solver), record=["trace"], trace_length=400)
    block = Simulator(study).run(0, 3)
    for trace, count, risk in zip(
        block.columns["trace"][0],
        block.columns["iterations"][0],
        block.columns["risk"][0],
        strict=True,
    ):
        np.testing.assert_array_equal(np.isnan(trace), np.arange(400) >= count)
        assert trace[count - 1] == pytest.approx(risk, rel=study.tol)
    cut = Simulator(dataclasses.replace(study, trace_length=2)).run(0, 3)
    assert_identical(cut, block)
    np.testing.assert_array_equal(cut.columns["trace"], block.columns["trace"][:, :, :2])


def test_a_direct_solve_is_one_point():
    block = Simulator(study_of(with_solver(RIDGE, "irls"), record=["trace"])).run(0, 3)
    assert np.all(block.columns["iterations"] == 1)
    assert block.columns["trace"][:, :, 0] == pytest.approx(block.columns["risk"])
    assert np.isnan(block.columns["trace"][:, :, 1:]).all()


@each_engine
@pytest.mark.parametrize("estimator", [with_solver(HUBER, "cg"), RIDGE], ids=["warm", "linear"])
def test_a_fit_that_runs_out_of_steps_keeps_its_risk_and_says_so(estimator, engine):
    study = study_of(estimator, design=Design(n=400, p=200), scale=[1, 5], engine=engine)
    simulator = cut_short(study, 2, rescued=False)
    block = simulator.run(0, 3)
    assert np.all(block.columns["status"] == Status.STEP_LIMIT)
    assert np.isfinite(block.columns["risk"]).all()
    assert simulator.replay(1, 2).status == Status.STEP_LIMIT


@each_engine
def test_a_rescue_finishes_the_fit_on_the_same_draw(engine):
    study = study_of(with_solver(HUBER, "cg"), engine=engine, record=["trace"])
    stopped, rescued = (cut_short(study, 3, rescued) for rescued in (False, True))
    before, after = stopped.run(0, 3), rescued.run(0, 3)
    assert np.all(before.columns["status"] == Status.STEP_LIMIT)
    assert failures(audit(rescued, study.cells, 3), study.tol) == []
    np.testing.assert_array_equal(
        after.columns["trace"][:, :, :3], before.columns["trace"][:, :, :3]
    )
    np.testing.assert_array_equal(rescued.replay(0, 2).X, stopped.replay(0, 2).X)


@each_engine
def test_a_rescue_changes_no_later_replication_of_its_block(engine):
    study = study_of(with_solver(HUBER, "cg"), engine=engine)
    steps = int(np.median(Simulator(study).run(0, 40).columns["iterations"]))
    simulator = cut_short(study, steps, rescued=True)
    whole = simulator.run(0, 40)
    assert whole.columns["iterations"].min() <= steps < whole.columns["iterations"].max()
    singly = [simulator.run(number, number + 1).columns["risk"][0, 0] for number in range(40)]
    np.testing.assert_array_equal(whole.columns["risk"][0], singly)


def test_a_rescue_may_start_from_more_columns_than_a_working_set_holds():
    lasso = Estimator(Squared(), Lasso(), lam=0.03, solver="amp")
    design = Design(n=10, p=300)
    study = study_of(lasso, design=design, scale=100, engine="lazy", record=["coefficients"])
    starts = cut_short(study, 1, rescued=False).run(0, 3).columns["coefficients"][0]
    assert np.count_nonzero(starts, axis=1).max() > largest_set(*study.cells[0].shrinkage, 10, 300)
    rescued = cut_short(study, 1, rescued=True)
    assert ladders_in(rescued.plan)[0][1].solver == "cd"
    assert failures(audit(rescued, study.cells, 3), study.tol) == []
