"""All the cells at one point of the model see one X and one y, whatever their routes."""

import dataclasses
import itertools

import numpy as np
import pytest

import fastsim
from fastsim import Absolute, ElasticNet, Huber, Lasso, Quantile, Ridge, Squared, StudentT
from fastsim.simulate.plan import plan_study
from fastsim.simulate.simulator import Simulator
from fastsim.solve import costs
from fastsim.study import Design, Estimator, Noise, Study
from tests.replays import chains_in

DESIGN = Design(n=90, p=40, covariance="ar1", rho=0.5)
ENGINES = {"lazy": ["cg", "amp"], "dense": ["cg", "amp", "cd", "irls"]}


def study_of(estimators, engine, design=DESIGN, scale=1, **settings):
    noise = Noise(StudentT(3), scale=scale)
    return Study(design=design, noise=noise, estimators=estimators, engine=engine, **settings)


def by_each(solvers, *model):
    return {f"{model[0].name} {name}": Estimator(*model, solver=name) for name in solvers}


def ridges(engine):
    """Among them a family, a linear chain and warm starts."""
    return {
        "sweep": Estimator(Squared(), Ridge(), [0.03, 0.1, 1, 3]),
        "chain": Estimator(Squared(), Ridge(), 0.1),
        "net": Estimator(Squared(), ElasticNet(0.0), 0.1),
        **by_each(ENGINES[engine], Squared(), Ridge(), 0.1),
        **by_each(ENGINES[engine], Huber(1e9), Ridge(), 0.1),
    }


def lassos(engine):
    return {
        "path": Estimator(Huber(1e9), Lasso(), [0.05, 0.1, 0.2]),
        **by_each(ENGINES[engine][1:], Squared(), Lasso(), 0.1),
    }


def medians(engine):
    """The quantile loss at one half is half the absolute loss."""
    return {
        **by_each(ENGINES[engine][1:], Absolute(), Ridge(), 0.2),
        **by_each(["auto"], Quantile(0.5), Ridge(), 0.1),
    }


def linear_programs(engine):
    return {
        "absolute": Estimator(Absolute(), Lasso(), 0.2),
        "quantile": Estimator(Quantile(0.5), Lasso(), 0.1),
        "smooth": Estimator(Huber(1e-9), Lasso(), 2e-10),
    }


@pytest.mark.parametrize("engine", ["lazy", "dense", "auto"])
@pytest.mark.parametrize("same", [ridges, lassos, medians, linear_programs])
def test_one_estimator_under_many_names_has_one_risk_in_every_replication(
    same, engine, monkeypatch
):
    monkeypatch.setattr(costs, "krylov_seconds", lambda *_: 1e-9)
    estimators = same("dense" if engine == "dense" else "lazy")
    study = study_of(estimators, engine, scale=[0.5, 4])
    columns = Simulator(study).run(0, 25).columns
    assert not columns["status"].any()
    for scale in (0.5, 4):
        chosen = [cell.scale == scale and cell.point.get("lam", 0.1) == 0.1 for cell in study.cells]
        risks = columns["risk"][chosen]
        assert len(risks) == len(estimators)
        assert np.max(risks.max(axis=0) / risks.min(axis=0)) - 1 <= 2 * study.tol


@pytest.mark.parametrize("engine", ENGINES)
def test_those_names_cover_families_linear_chains_and_warm_starts(engine, monkeypatch):
    monkeypatch.setattr(costs, "krylov_seconds", lambda *_: 1e-9)
    ridge, lasso = (
        chains_in(plan_study(study_of(same(engine), engine, scale=[0.5, 4])))
        for same in (ridges, lassos)
    )
    assert any(chain.spaces for chain in ridge)
    assert any(len(chain.cells) > 1 for chain in lasso)
    assert any(chain.linear for chain in ridge) == (engine == "dense")


MIXED = {
    "ols": Estimator(),
    "huber": Estimator(Huber(1.5), Ridge(), 0.1, intercept=True),
    "lasso": Estimator(Squared(), Lasso(), [0.05, 0.2], center="prior"),
    "absolute": Estimator(Absolute(), Ridge(), 0.1),
}


@pytest.mark.parametrize("engine", ["lazy", "dense", "auto"])
@pytest.mark.parametrize("names", [["ols", "huber"], list(MIXED)], ids=["rotated", "mixed"])
def test_replay_gives_each_cell_at_a_model_point_the_same_data(names, engine, tmp_path):
    study = study_of({name: MIXED[name] for name in names}, engine, scale=[1, 5], replications=3)
    results = fastsim.run(study, tmp_path / "store.h5", progress=False)
    for scale in (1, 5):
        cells = [cell for cell in study.cells if cell.scale == scale]
        first, *others = (fastsim.replay(results, cell.estimator, 2, cell.point) for cell in cells)
        for other in others:
            np.testing.assert_array_equal(other.X, first.X)
            np.testing.assert_array_equal(other.y, first.y)


def test_an_unpaired_lazy_study_says_that_its_cells_see_different_designs():
    simulator = Simulator(study_of(MIXED, "lazy", paired=False))
    assert not any(route.shared_design for route in simulator.plan.routes)
    designs = [simulator.replay(index, 0).X for index in (0, 1, 4)]
    assert not any(np.allclose(a, b, atol=0.1) for a, b in itertools.combinations(designs, 2))


def test_win_rates_do_not_depend_on_the_engine():
    rivals = {
        "huber": Estimator(Huber(1.345), Ridge(), 0.2),
        "squared": Estimator(Squared(), Ridge(), 0.3),
    }
    study, count = study_of(rivals, "dense", Design(n=120, p=60)), 1500

    def win_rate(**changes):
        risks = Simulator(dataclasses.replace(study, **changes)).run(0, count).columns["risk"]
        return np.mean(risks[0] < risks[1])

    dense = win_rate()
    error = np.sqrt(2 * dense * (1 - dense) / count)
    print(dense, error, win_rate(engine="lazy"), win_rate(engine="lazy", paired=False))
    for engine in ("auto", "lazy"):
        assert abs(win_rate(engine=engine) - dense) < 4 * error
    assert abs(win_rate(engine="lazy", paired=False) - dense) > 4 * error
