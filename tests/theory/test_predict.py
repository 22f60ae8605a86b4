import math
from types import SimpleNamespace

import numpy as np
import pytest

from fastsim.errors import InputError
from fastsim.losses import Absolute, Huber, LogCosh, Power, Quantile, Squared
from fastsim.model.noise import Contaminated, Gaussian, Laplace, Pareto, Stable, StudentT
from fastsim.penalties import ElasticNet, GroupLasso, Lasso, Ridge
from fastsim.study import Signal
from fastsim.theory.exact_side import RidgeSide
from fastsim.theory.fixed_point import Equations, Search, State
from fastsim.theory.loss_side import LossSide
from fastsim.theory.moments import risk_moments
from fastsim.theory.predict import predict_cell, predict_cells, prediction_rows
from fastsim.theory.roots import NoFixedPoint, Root, find_root
from tests.theory.cells import cell_of, error_of, predicted, study_of

LOSSES = [Squared(), Huber(1.5), Absolute(), Quantile(0.9), LogCosh(), Power(1.2), Power(1.8)]
LAWS = [Gaussian(), Laplace(), StudentT(1.5), Pareto(0.5), Stable(1), Contaminated(0.01, 1e4)]


@pytest.mark.parametrize("penalty", [Ridge(), Lasso(), ElasticNet(0.5), GroupLasso(3)], ids=repr)
@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_converges_at_extreme_scales_and_strengths(loss, penalty):
    rng = np.random.default_rng(0)
    for scale in (1e-6, 1, 1e8):
        for lam in (0, 1e-6, 0.1, 1e12):
            p = rng.choice([20, 90, 200] if lam or loss == Squared() else [20, 90])
            law, rho = LAWS[rng.integers(len(LAWS))], rng.choice([0, 0.5])
            options = {"scale": scale, "lam": lam, "rho": rho, "winsorize": True}
            prediction = predicted(100, p, loss, penalty, law, **options)
            assert not prediction.reason, (p, law, options)
            assert 0 < prediction.prediction_error < math.inf
            assert prediction.degrees_of_freedom < 1.01 * min(100, p)
            if lam == 1e12 and scale <= 1:
                assert prediction.prediction_error == pytest.approx(prediction.floor, rel=1e-4)


def test_a_fit_that_stays_at_the_truth_has_no_error():
    prediction = predicted(penalty=Lasso(), lam=100, rho=0.5, signal=Signal(norm=0))
    assert prediction.prediction_error == pytest.approx(0, abs=1e-100)


@pytest.mark.parametrize("scale", [1e-6, 1e8])
def test_the_absolute_loss_is_scale_equivariant(scale):
    options = {"loss": Absolute(), "law": StudentT(1)}
    assert error_of(scale=scale, **options) == pytest.approx(scale**2 * error_of(**options))


def test_minimum_norm_is_nearest_the_centre_in_euclidean_norm():
    cell = cell_of(60, 180, rho=0.8, scale=0.3, center="prior")
    rng, root = np.random.default_rng(0), cell.covariance.symmetric_root()
    errors = []
    for _ in range(300):
        X = rng.normal(size=(60, 180)) @ root
        response = X @ cell.delta + 0.3 * rng.normal(size=60)
        errors.append(X.T @ np.linalg.solve(X @ X.T, response) - cell.delta)
    prediction = predict_cell(cell, 1)
    assert cell.covariance.quadratic(np.array(errors)).mean() == pytest.approx(
        prediction.prediction_error, rel=0.06
    )
    assert np.sum(np.square(errors), axis=1).mean() == pytest.approx(prediction.l2_error, rel=0.06)


def test_heavy_tails_average_the_lasso_over_the_noise_energy():
    options = {"penalty": Lasso(), "lam": 0.2}
    cell = cell_of(law=StudentT(1.5), winsorize=True, **options)
    noise = np.clip(np.random.default_rng(0).standard_t(1.5, (20_000, 200)), -cell.clip, cell.clip)
    sizes = np.sqrt(np.mean(noise**2, axis=1))
    grid = np.linspace(sizes.min(), sizes.max(), 60)
    errors = np.interp(sizes, grid, [error_of(scale=size, **options) for size in grid])
    allowed = 4 * errors.std() / math.sqrt(len(errors))
    assert abs(predict_cell(cell, 1).prediction_error - errors.mean()) < allowed
    assert abs(error_of(scale=cell.variance**0.5, **options) - errors.mean()) > allowed


def test_a_power_loss_averages_like_the_fixed_points_of_sampled_noise_vectors():
    cell = cell_of(loss=Power(1.5), law=StudentT(0.7), winsorize=True)
    loss_side, penalty_side = LossSide(cell), RidgeSide(cell.covariance, cell.delta)
    normals = (np.arange(10) + np.linspace(0, 1, cell.n)[:, None]) - 5
    masses = np.exp(-(normals.ravel() ** 2) / 2) / np.exp(-(normals**2) / 2).sum()

    def error_under(side):
        equations = Equations(side, cell.n, cell.shrinkage)
        return Search(penalty_side).solve(equations, State(30, 10), 1e-3)[1].prediction_error

    def given(noise):
        def scores(spread, step, imbalance):
            return loss_side.at([(1, (noise[:, None] + spread * normals).ravel())], masses, step)

        return SimpleNamespace(scores=scores)

    noise = np.random.default_rng(0).standard_t(0.7, (20_000, cell.n)).clip(-cell.clip, cell.clip)
    # One vector from each of 50 strata of the energy gives the mean to about 1%.
    strata = noise[np.argsort(np.abs(noise).sum(axis=1))][200::400]
    average = np.mean([error_under(given(vector)) for vector in strata])
    assert predict_cell(cell, 1).prediction_error == pytest.approx(average, rel=0.04)
    assert error_under(loss_side) < 0.9 * average


def test_other_cells_change_nothing():
    study = study_of(
        penalty=Lasso(), lam=[0.01, 0.1, 1], rho=0.5, law=StudentT(1.5), winsorize=True
    )
    forwards = predict_cells(study.cells, 1)
    assert predict_cells(study.cells[::-1], 1)[::-1] == forwards
    assert predict_cells(study.cells[1:2], 1) == forwards[1:2]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"entries": {"entries": "student_t", "entries_df": 3}}, "entries"),
        ({"p": 200}, "nearly singular"),
        ({"law": StudentT(1.5)}, "no finite mean"),
    ],
)
def test_a_reason_replaces_the_number(options, words):
    (row,) = prediction_rows(study_of(**options))
    assert row["predicted"] is None
    assert words in row["reason"]
    assert row["floor"] == pytest.approx(1 / row["p"])


def test_a_failed_search_says_so(monkeypatch):
    monkeypatch.setattr(Search, "_gaps", lambda *_: np.ones(2))
    prediction = predicted()
    assert math.isnan(prediction.prediction_error)
    assert "did not converge" in prediction.reason


@pytest.mark.parametrize("function", [lambda x: math.nan, lambda x: 1.0 if x < 1 else -1.0])
def test_the_root_search_accepts_no_false_root(function):
    with pytest.raises(NoFixedPoint):
        find_root(function, Root(0.0), 1e-8)


@pytest.mark.parametrize(
    ("options", "moments"),
    [
        ({"law": StudentT(1.5)}, 0),
        ({"law": StudentT(2)}, 0),
        ({"law": StudentT(4)}, 1),
        ({"law": StudentT(4.5)}, 2),
        ({"law": StudentT(1.5), "winsorize": True}, 2),
        ({"law": StudentT(3), "winsorize": True}, 1),
        ({"law": StudentT(0.5), "loss": Huber(1)}, 2),
        ({"law": StudentT(1.5), "loss": Power(1.5), "penalty": Ridge(), "lam": 1}, 1),
        ({"law": StudentT(1.5), "loss": Power(1.75), "penalty": Ridge(), "lam": 1}, 0),
        ({"law": StudentT(1.5), "loss": Power(1.3), "penalty": ElasticNet(0.5), "lam": 1}, 2),
        ({"law": StudentT(1.5), "loss": Power(1.3), "penalty": Lasso(), "lam": 1}, 0),
        ({"p": 199}, 0),
        ({"p": 203}, 1),
        ({"p": 196}, 2),
        ({"p": 200, "penalty": Ridge(), "lam": 1}, 2),
    ],
)
def test_finite_moments(options, moments):
    has_mean, has_variance, reason = risk_moments(cell_of(**options).describe())
    assert (has_mean, has_variance, bool(reason)) == (moments > 0, moments > 1, moments < 2)


@pytest.mark.parametrize(("p", "has_mean"), [(198, False), (201, True)])
def test_an_intercept_costs_a_row(p, has_mean):
    description = cell_of(p=p).describe()
    assert risk_moments(description).has_mean != has_mean
    assert risk_moments(description | {"intercept": True}).has_mean == has_mean


def test_the_energy_has_a_mean_only_when_clipped_or_light():
    assert math.isnan(predicted(law=StudentT(1.5)).energy_mean)
    assert predicted(law=StudentT(1.5), winsorize=True).energy_mean == pytest.approx(14.64570)
    assert predicted(law=Laplace(), scale=3).energy_mean == pytest.approx(18)


def test_rows_name_the_swept_keys_and_follow_the_metric():
    study = study_of(scale=[1, 2], rho=0.5)
    assert [row["scale"] for row in prediction_rows(study)] == [1, 2]
    inverse_trace = np.trace(np.linalg.inv(study.cells[0].covariance.matrix()))
    expected = {"risk": 0.01, "prediction_error": 1, "l2_error": inverse_trace / 100}
    for metric, value in expected.items():
        assert prediction_rows(study, metric)[0]["predicted"] == pytest.approx(value)
    with pytest.raises(InputError, match="metric"):
        prediction_rows(study, "loss")
