"""Equicorrelation, multivariate-t rows, skewed noise and an intercept, on both engines.

Each statistical check rejects a correct simulator with probability `LEVEL`.
"""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from fastsim.losses import Absolute, Huber, Squared
from fastsim.model.covariance import Equicorrelated
from fastsim.model.noise import Contaminated, Gaussian, LogNormal, StudentT
from fastsim.penalties import GroupLasso, Lasso, Ridge
from fastsim.simulate.data_sets import ModelDraws
from fastsim.simulate.simulator import Simulator
from fastsim.study import Design, Estimator, Noise, Signal, Study
from tests.replays import audit, chains_in, failures, unrescued
from tests.simulate.test_laws import LEVEL, agreement

ENGINES = ("lazy", "dense")
ESTIMATORS = {
    "ols": Estimator(),
    "lasso": Estimator(Squared(), Lasso(), lam=0.05),
    "huber+ridge": Estimator(Huber(1.5), Ridge(), lam=0.1),
    "huber+groups": Estimator(Huber(1.5), GroupLasso(4), lam=0.05, intercept=True),
    "absolute+ridge": Estimator(Absolute(), Ridge(), lam=0.1, intercept=True),
}
MODELS = {
    "equicorrelated": {"covariance": "equicorrelated", "rho": 0.7},
    "repelling": {"covariance": "equicorrelated", "rho": -0.04},
    "t rows": {"rows_df": 3},
    "barely t rows": {"rows_df": 2.05, "covariance": "ar1", "rho": 0.5},
    "lognormal": {"law": LogNormal(1.2)},
    "one-sided": {"law": Contaminated(0.1, 1.0, 10.0)},
    "intercept": {"intercept": 3.0},
}
ORDINARY = StudentT(3)


def study_of(engine, estimators, law=ORDINARY, scale=1.0, intercept=0.0, **design):
    return Study(
        design=Design(**{"n": 60, "p": 22} | design),
        signal=Signal(density=0.2, intercept=intercept),
        noise=Noise(law, scale=scale),
        estimators=estimators,
        engine=engine,
        seed=5,
    )


def assert_accurate(simulator, replications=2):
    study = simulator.study
    assert failures(audit(simulator, study.cells, replications), study.tol) == []


@cache
def risks(engine, **model):
    estimators = {name: ESTIMATORS[name] for name in ("lasso", "huber+ridge")}
    columns = Simulator(study_of(engine, estimators, **model)).run(0, 4000).columns
    assert not columns["status"].any()
    return columns["risk"]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("model", MODELS)
def test_fits_are_exact_on_the_replayed_draw(model, engine):
    assert_accurate(Simulator(study_of(engine, ESTIMATORS, **MODELS[model])))


@pytest.mark.parametrize("entries", ["rademacher", "uniform"])
def test_other_entries_take_the_symmetric_root_of_equicorrelation(entries):
    simulator = Simulator(
        study_of("dense", ESTIMATORS, entries=entries, **MODELS["equicorrelated"])
    )
    assert_accurate(simulator, 1)
    Z = simulator.replay(0, 0).X @ np.linalg.inv(Equicorrelated(22, 0.7).symmetric_root())
    assert np.abs(Z).max() == pytest.approx(1 if entries == "rademacher" else 3**0.5, rel=0.01)


@pytest.mark.parametrize("solver", ["amp", "cg"])
@pytest.mark.parametrize("df", [2.05, 3])
def test_first_order_solvers_finish_t_rows_unaided(df, solver):
    estimators = {
        name: Estimator(loss, Ridge(), lam=0.02, solver=solver, intercept=True)
        for name, loss in {"squared": Squared(), "huber": Huber(1.5)}.items()
    }
    study = study_of("lazy", estimators, n=200, p=80, rows_df=df)
    missed = failures(audit(unrescued(study), study.cells, 4), study.tol)
    # One huge row can magnify float32's rounding, and a solver must then say so.
    assert len(missed) <= (df < 3) and all(fit.status.label == "stalled" for fit in missed)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_least_norm_fit_to_t_rows(engine):
    assert_accurate(Simulator(study_of(engine, {"ols": Estimator()}, n=30, p=120, rows_df=3)))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("lam", [None, 0.1, [3, 1, 0.3, 0.1]], ids=["ols", "chain", "family"])
def test_shared_solves_heed_an_intercept_that_is_not_fitted(lam, engine):
    estimator = Estimator(Squared(), Ridge() if lam else None, lam)
    study = study_of(engine, {"only": estimator}, scale=[0.1, 1, 10], intercept=2.0, n=200, p=80)
    simulator = Simulator(study)
    assert any(chain.linear or chain.spaces for chain in chains_in(simulator.plan))
    assert_accurate(simulator, 1)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_fitted_intercept_takes_up_the_true_one_and_costs_no_digits(engine):
    estimators = {"only": ESTIMATORS["huber+groups"]}
    plain, moved = (Simulator(study_of(engine, estimators, intercept=each)) for each in (0, 1e9))
    before, after = plain.run(0, 3).columns, moved.run(0, 3).columns
    np.testing.assert_array_equal(after["risk"], before["risk"])
    np.testing.assert_array_equal(after["intercept"], 1e9 + before["intercept"])
    assert moved.replay(0, 2).intercept == after["intercept"][0, 2]


def test_an_intercept_is_no_part_of_the_noise_energy():
    study = study_of("auto", {"ols": Estimator()}, intercept=[0, 50])
    np.testing.assert_array_equal(*Simulator(study).run(0, 3).columns["noise_energy"])


@pytest.mark.parametrize("model", MODELS)
def test_arrays_hold_the_dense_engines_data(model):
    study = study_of("dense", {"ols": Estimator()}, **MODELS[model])
    replay, (cell,) = Simulator(study).replay(0, 3), study.cells
    ((_, _, drawn),) = ModelDraws(cell.model, study.seed).draws([cell], range(3, 4))
    np.testing.assert_array_equal(drawn.X, replay.X)
    np.testing.assert_allclose(drawn.y, replay.y, rtol=0, atol=1e-12)


@pytest.mark.parametrize("model", MODELS)
def test_lazy_and_dense_risks_have_one_law(model):
    assert (
        min(map(agreement, *(risks(engine, **MODELS[model]) for engine in ENGINES), strict=True))
        > LEVEL
    )


@pytest.mark.parametrize("model", MODELS)
def test_the_comparison_rejects_an_engine_that_ignores_the_model(model):
    assert min(map(agreement, risks("lazy"), risks("dense", **MODELS[model]), strict=True)) < LEVEL


@pytest.mark.parametrize("engine", ENGINES)
def test_replayed_rows_are_multivariate_t(engine):
    df, p = 4.5, 22
    design = {"rows_df": df, **MODELS["equicorrelated"]}
    simulator = Simulator(study_of(engine, {"only": ESTIMATORS["lasso"]}, Gaussian(), **design))
    X = np.vstack([simulator.replay(0, replication).X for replication in range(100)])
    squares = np.sum(X * np.linalg.solve(Equicorrelated(p, 0.7).matrix(), X.T).T, axis=1)

    def p_value(claimed):
        law = stats.f(p, claimed, scale=p * (claimed - 2) / claimed)
        return stats.kstest(squares, law.cdf).pvalue

    assert p_value(df) > LEVEL > p_value(df + 1)


@pytest.mark.parametrize("name", ["lasso", "huber+ridge"])
@pytest.mark.parametrize("engine", ENGINES)
def test_equicorrelation_needs_no_square_array(name, engine):
    design = {"n": 10, "p": 100_000, **MODELS["equicorrelated"]}  # Such an array would take 80 GB.
    study = study_of(engine, {name: ESTIMATORS[name]}, **design)
    assert not Simulator(study).run(0, 1).columns["status"].any()
