"""Ridge cells that share Krylov spaces get the fits that they would get alone."""

import dataclasses

import numpy as np
import pytest

from fastsim.losses import Squared
from fastsim.model.noise import StudentT
from fastsim.penalties import Ridge
from fastsim.simulate.plan import plan_study
from fastsim.simulate.simulator import Simulator
from fastsim.solve import costs
from fastsim.study import Design, Estimator, Noise, Study
from tests.replays import audit, chains_in, failures
from tests.simulate.test_laws import LEVEL, agreement, gaussian_p_value, replayed_draws

TALL = Design(n=120, p=50, covariance="ar1", rho=0.5)
WIDE = Design(n=50, p=120)
PATH = Estimator(Squared(), Ridge(), lam=list(np.geomspace(0.01, 100, 16)), center="prior")
ADAPTED = Estimator(Squared(), Ridge(), lam_tilde=0.01, center="prior")
SWEEPS = {
    "lam": (PATH, 1, 1),
    "lam at low noise": (PATH, 1e-4, 2),
    "lam and scale": (PATH, [0.1, 30], 2),
    "lam_tilde": (ADAPTED, list(np.geomspace(1, 30, 16)), 2),
}

each_engine = pytest.mark.parametrize("engine", ["dense", "lazy"])


@pytest.fixture(autouse=True)
def sharing_always_pays(monkeypatch):
    monkeypatch.setattr(costs, "krylov_seconds", lambda *_: 1e-9)


def study_of(estimator, design=TALL, scale=1, **settings):
    noise = Noise(StudentT(1.5), winsorize=True, scale=scale)
    return Study(design=design, noise=noise, estimators={"ridge": estimator}, **settings)


def family_in(plan):
    (family,) = [chain for chain in chains_in(plan) if chain.spaces]
    return family


@each_engine
@pytest.mark.parametrize("tol", [1e-3, 1e-5, 1e-9])
@pytest.mark.parametrize("design", [TALL, WIDE], ids=["tall", "wide"])
@pytest.mark.parametrize("sweep", SWEEPS)
def test_shared_spaces_give_each_risk_to_tol(sweep, design, tol, engine):
    estimator, scale, spaces = SWEEPS[sweep]
    study = study_of(estimator, design, scale, engine=engine, tol=tol)
    simulator = Simulator(study)
    family = family_in(simulator.plan)
    assert family.spaces == spaces
    assert failures(audit(simulator, study.cells, 1), tol) == []
    # A fit that had to be solved afresh would take many more.
    assert np.median(simulator.run(0, 3).columns["iterations"][family.cells]) <= 7


@each_engine
def test_a_space_that_runs_out_of_room_hands_its_fits_on(engine):
    study = study_of(PATH, engine=engine)
    simulator = Simulator(study)
    whole = simulator.run(0, 2)
    plan = plan_study(study)
    family = family_in(plan)
    (chains,) = [batch.chains for batch in plan.batches if family in batch.chains]
    chains[chains.index(family)] = family._replace(depth=1)
    cramped = Simulator(study, plan)
    assert cramped.run(0, 2).columns["iterations"].sum() > whole.columns["iterations"].sum() + 50
    assert failures(audit(cramped, study.cells, 2), study.tol) == []


def test_a_direction_of_tiny_variance_is_not_overlooked():
    design = Design(n=120, p=50, covariance=np.r_[1e-11, np.ones(49)])
    path = dataclasses.replace(PATH, lam=list(np.geomspace(1e-12, 1, 30)))
    study = study_of(path, design, tol=1e-4)
    simulator = Simulator(study)
    assert family_in(simulator.plan).cells
    assert failures(audit(simulator, study.cells, 1), study.tol) == []


def test_a_long_sweep_shares_and_a_pair_of_hard_cells_does_not(monkeypatch):
    monkeypatch.undo()
    design = Design(n=2000, p=1000, covariance="ar1", rho=0.5)
    assert len(family_in(plan_study(study_of(PATH, design))).cells) > len(PATH.lam) / 2
    pair = plan_study(study_of(dataclasses.replace(PATH, lam=[1e-3, 1e-2]), design))
    assert not any(chain.spaces for chain in chains_in(pair))


def test_a_solver_that_is_named_runs_on_every_cell():
    plan = plan_study(study_of(dataclasses.replace(PATH, solver="cg")))
    assert not any(chain.spaces for chain in chains_in(plan))


def risks_at_the_least_lam(estimator, design, engine):
    simulator = Simulator(study_of(estimator, design, engine=engine))
    return simulator, simulator.run(0, 3000).columns["risk"][0]


@pytest.mark.parametrize(("rows", "same"), [(120, True), (105, False)])
def test_a_lazy_family_has_the_law_of_a_dense_cell(rows, same):
    simulator, shared = risks_at_the_least_lam(PATH, dataclasses.replace(TALL, n=rows), "lazy")
    assert 0 in family_in(simulator.plan).cells
    _, alone = risks_at_the_least_lam(dataclasses.replace(PATH, lam=0.01), TALL, "dense")
    assert (agreement(shared, alone) > LEVEL) == same


def test_a_family_leaves_its_design_gaussian():
    assert gaussian_p_value(*replayed_draws(PATH, "lazy")) > LEVEL
