import dataclasses

import numpy as np
import pytest

from fastsim.losses import Huber
from fastsim.model.covariance import AR1, Diagonal, Matrix
from fastsim.model.noise import Pareto, StudentT
from fastsim.penalties import ElasticNet, Lasso, Ridge
from fastsim.study import Signal
from fastsim.theory import predict
from fastsim.theory.budget import Budget
from fastsim.theory.predict import predict_cell
from tests.theory.cells import cell_of
from tests.theory.simulations import agrees, huber_errors, pareto

LOUD = {"law": Pareto(1.5), "scale": 10}
SPIKE = np.array([40.0] + [0.5] * 19)


def unaveraged(cell, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(predict, "dominant_directions", lambda covariance: None)
        return predict_cell(cell, 1, Budget(0.05))


@pytest.mark.parametrize(
    ("penalty", "lam", "covariance"),
    [(Ridge(), 0.3, SPIKE), (Lasso(), 0.14, 0.1 * np.eye(20) + 0.9)],
    ids=["ridge", "lasso"],
)
def test_only_the_average_of_fixed_points_matches_simulation(penalty, lam, covariance, monkeypatch):
    cell = cell_of(200, 20, Huber(1.345), penalty, lam=lam, covariance=covariance, **LOUD)
    simulated = huber_errors(cell, pareto, 700)
    assert agrees(predict_cell(cell, 1, Budget(0.1)), simulated)
    assert not agrees(unaveraged(cell, monkeypatch), simulated)


@pytest.mark.parametrize(("penalty", "lam"), [(ElasticNet(0.5), 0.5), (Lasso(), 1.4)], ids=repr)
def test_draws_and_the_integral_agree_on_the_same_covariance(penalty, lam):
    """The lasso leaves its centre in one draw of 60, and those carry much of its error."""
    cell = cell_of(200, 20, Huber(1.345), penalty, lam=lam, covariance=SPIKE, **LOUD)
    exact = predict_cell(cell, 1)
    as_matrix = dataclasses.replace(cell, covariance=Matrix(np.diag(SPIKE)))
    sampled = predict_cell(as_matrix, 1, Budget(0.3))
    assert exact.relative_se == 0 < sampled.relative_se < 0.05
    allowed = 4 * sampled.relative_se + 0.01
    assert sampled.prediction_error == pytest.approx(exact.prediction_error, rel=allowed)
    assert sampled.l2_error == pytest.approx(exact.l2_error, rel=allowed)


def test_a_departure_too_rare_to_matter_leaves_the_floor():
    cell = cell_of(200, 20, Huber(1.345), Lasso(), lam=2.7, covariance=SPIKE, **LOUD)
    prediction = predict_cell(cell, 1)
    assert prediction.prediction_error == pytest.approx(prediction.floor, rel=0.005)


def test_a_strong_autoregression_is_averaged_like_its_matrix(monkeypatch):
    cell = cell_of(200, 50, Huber(1.345), Ridge(), lam=1, rho=0.98, **LOUD)
    as_matrix = dataclasses.replace(cell, covariance=Matrix(AR1(50, 0.98).matrix()))
    error = predict_cell(cell, 1).prediction_error
    assert error == pytest.approx(predict_cell(as_matrix, 1).prediction_error, rel=0.005)
    assert unaveraged(cell, monkeypatch).prediction_error > 1.05 * error


def test_a_spike_that_carries_little_of_the_error_changes_nothing(monkeypatch):
    cell = cell_of(200, 20, Huber(1.345), Ridge(), StudentT(3), lam=0.01, covariance=SPIKE)
    assert predict_cell(cell, 1) == unaveraged(cell, monkeypatch)


@pytest.mark.parametrize("penalty", [Ridge(), Lasso(), ElasticNet(0.5)], ids=repr)
def test_columns_of_zeros_add_only_their_own_coefficients(penalty):
    cell = cell_of(100, 40, Huber(1), penalty, lam=0.05, signal=Signal(density=1))
    padded = dataclasses.replace(
        cell, p=50, covariance=Diagonal([1] * 40 + [0] * 10), delta=np.append(cell.delta, [2] * 10)
    )
    plain, singular = predict_cell(cell, 1), predict_cell(padded, 1)
    assert singular.prediction_error == pytest.approx(plain.prediction_error, rel=1e-6)
    assert singular.l2_error == pytest.approx(plain.l2_error + 40, rel=1e-6)


@pytest.mark.parametrize("lam", [0.05, 1e-4])
def test_duplicate_columns_change_no_risk_but_leave_no_unique_coefficients(lam):
    cell = cell_of(100, 10, penalty=Lasso(), lam=lam)
    doubled = Matrix(np.tile(np.eye(10), (2, 2)))
    # The decomposition of a singular matrix gives its zeros only to within rounding.
    vars(doubled)["_decomposition"] = np.repeat([0.0, 2.0], 10), doubled.eigenvectors
    twice = dataclasses.replace(cell, p=20, covariance=doubled, delta=np.tile(cell.delta / 2, 2))
    found = predict_cell(twice, 1, Budget(0.1))
    expected = predict_cell(cell, 1).prediction_error
    assert found.prediction_error == pytest.approx(expected, rel=4 * found.relative_se + 1e-3)
    assert "unique" in predict.prediction_columns(found, 20, "l2_error")["reason"]
