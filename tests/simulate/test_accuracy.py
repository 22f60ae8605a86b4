"""Each simulated risk is within `tol` of the exact minimiser's, on the replayed draw."""

import dataclasses

import numpy as np
import pytest

from fastsim.losses import Absolute, Huber, Squared
from fastsim.model.noise import Contaminated, Pareto, Stable, StudentT
from fastsim.penalties import ElasticNet, GroupLasso, Lasso, Ridge
from fastsim.simulate.simulator import Simulator
from fastsim.status import Status
from fastsim.study import Design, Estimator, Noise, Study
from tests import oracles
from tests.replays import PAIRS, audit, failures, pair_name, solvers_for, unrescued

ENGINES = ("dense", "lazy")
SCALES = [1e-3, 1, 100, 1e6]
TALL = Design(n=48, p=22, covariance="ar1", rho=0.5)
WIDE = Design(n=24, p=50, covariance="ar1", rho=0.5)
CORE = [
    (loss, penalty)
    for loss in (Squared(), Huber(1.5), Absolute())
    for penalty in (None, Ridge(), Lasso())
]


def estimators_of(pairs, lam=0.05, **settings):
    return {
        pair_name(loss, penalty): Estimator(loss, penalty, lam if penalty else None, **settings)
        for loss, penalty in pairs
    }


def study_of(design, estimators, engine, scale=SCALES, law=None, **settings):
    noise = Noise(law or StudentT(1.5), winsorize=law is None, scale=scale)
    return Study(design=design, noise=noise, estimators=estimators, engine=engine, **settings)


def assert_accurate(study, replications=1, use_cvxpy=False):
    audits = audit(Simulator(study), study.cells, replications, use_cvxpy)
    assert failures(audits, study.tol) == []


def case(loss, penalty, *rest):
    labels = ["tall" if item is TALL else "wide" if item is WIDE else item for item in rest]
    return pytest.param(loss, penalty, *rest, id="-".join([pair_name(loss, penalty), *labels]))


def shapes_for(loss, penalty):
    return (TALL, WIDE) if penalty or loss == Squared() else (TALL,)


@pytest.mark.parametrize(
    ("loss", "penalty", "design", "engine"),
    [
        case(*pair, shape, engine)
        for pair in PAIRS
        for shape in shapes_for(*pair)
        for engine in ENGINES
    ],
)
def test_every_pair_at_every_noise_scale(loss, penalty, design, engine):
    study = study_of(design, estimators_of([(loss, penalty)]), engine)
    assert_accurate(study, replications=2, use_cvxpy=(loss, penalty) in CORE)


each_solver = pytest.mark.parametrize(
    ("loss", "penalty", "design", "engine", "solver"),
    [
        case(*pair, shape, engine, solver)
        for pair in PAIRS
        for shape in shapes_for(*pair)
        for solver in solvers_for(*pair, wide=shape is WIDE)
        for engine in (ENGINES if solver in ("cg", "amp") else ["dense"])
    ],
)


@each_solver
def test_every_solver_when_forced(loss, penalty, design, engine, solver):
    estimators = estimators_of([(loss, penalty)], solver=solver)
    assert_accurate(study_of(design, estimators, engine, seed=1))


def may_need_rescue(loss, penalty, design, solver):
    """First-order steps crawl near a linear program, and where a small fit nearly interpolates."""
    near_linear = solver == "amp" and loss.kinked and penalty != Ridge()
    interpolates = design is WIDE and (loss.name == "power" or not penalty)
    return near_linear or (interpolates and solver in ("cg", "amp"))


@each_solver
def test_every_solver_with_no_rescue_and_with_an_intercept(loss, penalty, design, engine, solver):
    able = solver in solvers_for(loss, penalty, design is WIDE, intercept=True)
    lam = 0.3 if penalty == Ridge() else 0.1
    estimators = {
        "plain": Estimator(loss, penalty, penalty and lam, solver=solver),
        "intercept": Estimator(loss, penalty, penalty and lam, solver=solver, intercept=able),
    }
    larger = dataclasses.replace(design, **{"n": 100} if design is TALL else {"n": 24, "p": 100})
    study = study_of(larger, estimators, engine, scale=1, seed=2)
    missed = failures(audit(unrescued(study), study.cells, 1), study.tol)
    if may_need_rescue(loss, penalty, design, solver):
        missed = [fit for fit in missed if fit.status == Status.CONVERGED]
    assert missed == []


@pytest.mark.parametrize("engine", ENGINES)
def test_sizes_at_which_a_lazy_design_stays_mostly_hidden(engine):
    design = Design(n=400, p=200, covariance="ar1", rho=0.5)
    pairs = [pair for pair in CORE if pair != (Absolute(), None) and pair != (Absolute(), Lasso())]
    assert_accurate(study_of(design, estimators_of(pairs), engine, scale=[1, 100]))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("n", "p"), [(2, 1), (5, 3), (40, 1), (40, 38), (38, 40), (3, 30)])
def test_extreme_shapes(n, p, engine):
    pairs = [pair for pair in CORE if p < n or WIDE in shapes_for(*pair)]
    assert_accurate(study_of(Design(n=n, p=p), estimators_of(pairs), engine, scale=[1, 1e3]))


@pytest.mark.parametrize("entries", ["rademacher", "uniform", "student_t"])
def test_other_entries(entries):
    degrees = 2.5 if entries == "student_t" else None
    design = dataclasses.replace(TALL, entries=entries, entries_df=degrees)
    assert_accurate(study_of(design, estimators_of(CORE), "auto", scale=[1e-3, 1e3]))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "law", [StudentT(1), Pareto(0.5), Stable(0.7), Contaminated(0.1, 1e9)], ids=str
)
def test_unclipped_outliers(law, engine):
    assert_accurate(study_of(TALL, estimators_of(CORE), engine, scale=1, law=law), replications=2)


def covariances():
    spectrum = np.geomspace(1e-3, 10, 22)
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((22, 22)))[0]
    matrix = (rotation * spectrum) @ rotation.T
    yield pytest.param({"covariance": spectrum}, id="eigenvalues")
    yield pytest.param({"covariance": (matrix + matrix.T) / 2}, id="matrix")
    yield pytest.param({"covariance": "ar1", "rho": [-0.8, 0.95]}, id="strong ar1")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("covariance", list(covariances()))
def test_ill_conditioned_covariances(covariance, engine):
    estimators = estimators_of([*CORE, (Huber(1.5), GroupLasso(5))])
    assert_accurate(study_of(Design(n=48, p=22, **covariance), estimators, engine, scale=[1, 100]))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("design", [TALL, WIDE], ids=["tall", "wide"])
def test_sweeps_over_lam_centred_at_the_prior(design, engine):
    pairs = [pair for pair in CORE if pair[1]]
    estimators = estimators_of(pairs, lam=list(np.geomspace(1e-4, 100, 7)), center="prior")
    assert_accurate(study_of(design, estimators, engine, scale=[1, 30]))


@pytest.mark.parametrize("engine", ENGINES)
def test_fine_sweeps_in_which_a_warm_start_is_already_close(engine):
    estimators = {
        "ols": Estimator(),
        "huber": Estimator(Huber([1.5, 1.501]), Ridge(), lam=0.1),
        "adapted ridge": Estimator(Squared(), Ridge(), lam_tilde=0.01, center="prior"),
        "adapted lasso": Estimator(Squared(), Lasso(), lam_tilde=0.01, center="prior"),
    }
    scales = [1, 1.0001, 1.01, *np.geomspace(2, 1e4, 9)]
    assert_accurate(study_of(TALL, estimators, engine, scale=scales))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("tol", [1e-2, 1e-8])
def test_other_tolerances(tol, engine):
    assert_accurate(study_of(TALL, estimators_of(CORE), engine, scale=[1, 100], tol=tol))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_replay_holds_the_problem_and_the_fit_that_were_recorded(engine):
    estimators = estimators_of(CORE[1:6], lam=0.05)
    study = study_of(TALL, estimators, engine, scale=3, record=["coefficients"])
    simulator = Simulator(study)
    block = simulator.run(4, 5)
    for index, cell in enumerate(study.cells):
        replay = simulator.replay(index, 4)
        noise = replay.y - replay.X @ cell.beta
        risk = oracles.risk(replay.coef, replay.beta, replay.covariance)
        assert risk == pytest.approx(block.columns["risk"][index, 0], rel=study.tol)
        assert np.sum((replay.coef - cell.beta) ** 2) == pytest.approx(
            block.columns["l2_error"][index, 0], rel=1e-5
        )
        assert np.mean(noise**2) == pytest.approx(block.columns["noise_energy"][index, 0])
        assert block.columns["coefficients"][index][0] == pytest.approx(replay.coef, abs=1e-5)


def test_message_passing_under_a_nearly_singular_covariance():
    design = Design(n=120, p=150, covariance="ar1", rho=0.999)
    estimators = {"ridge": Estimator(Squared(), Ridge(), [0.01, 0.1], solver="amp")}
    assert_accurate(study_of(design, estimators, "dense", scale=1e-6, tol=1e-7))


@pytest.mark.parametrize("solver", ["cg", "auto"])
def test_nearly_square_designs_have_one_very_soft_direction(solver):
    study = study_of(Design(n=47, p=45), {"ols": Estimator(solver=solver)}, "dense", scale=1)
    assert_accurate(study, replications=150)


def test_the_audit_notices_a_lam_that_is_off_by_a_thousandth():
    study = study_of(TALL, estimators_of([(Huber(1.5), Ridge())]), "dense", scale=1)
    wrong = [dataclasses.replace(cell, lam=cell.lam * 1.001) for cell in study.cells]
    assert failures(audit(Simulator(study), wrong, 1), study.tol)


def singular_covariances():
    factors = np.random.default_rng(1).standard_normal((22, 9))
    columns = np.r_[0:20, 3, 7]
    repeated = 0.5 ** np.abs(columns[:, None] - columns)
    yield pytest.param(np.r_[np.geomspace(0.1, 3, 19), 0, 0, 0], True, id="zero variances")
    yield pytest.param(factors @ factors.T / 9, True, id="low rank")
    yield pytest.param(repeated, False, id="repeated columns")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(("covariance", "lasso_is_unique"), list(singular_covariances()))
def test_a_semi_definite_covariance_through_every_solver(covariance, lasso_is_unique, engine):
    penalties = [Ridge(), ElasticNet(0.5), *[Lasso()] * lasso_is_unique]
    estimators = {
        f"{pair_name(loss, penalty)} {solver}": Estimator(loss, penalty, 0.1, solver=solver)
        for loss in (Squared(), Huber(1.5), Absolute())
        for penalty in penalties
        for solver in ["auto", *solvers_for(loss, penalty)]
        if engine == "dense" or solver not in ("cd", "irls")
    }
    design = Design(n=48, p=22, covariance=covariance)
    assert_accurate(study_of(design, estimators, engine, scale=1, paired=False))
