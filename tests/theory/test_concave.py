import math

import numpy as np
import pytest

from fastsim.losses import Absolute, Huber
from fastsim.model.noise import StudentT
from fastsim.penalties import MCP, SCAD, ConcavePenalty, Lasso
from fastsim.study import Signal
from fastsim.theory import concave
from fastsim.theory.exact_side import SeparableSide
from fastsim.theory.fixed_point import Proxy
from fastsim.theory.predict import predict_cell
from fastsim.theory.taper import taper_of
from fastsim.theory.tune import tune
from tests.theory.cells import cell_of, error_of, predicted, study_of
from tests.theory.simulations import agrees

STRONG = Signal(norm=3)
FEW_ROWS = {"n": 100, "p": 400, "signal": Signal(beta=[3, 1.5, 0, 0, 2])}


class Logarithmic(ConcavePenalty):
    width: float

    def value(self, size, lam):
        return self.width * lam**2 * math.log1p(size / (self.width * lam))

    def slope(self, size, lam):
        return lam / (1 + size / (self.width * lam))


@pytest.mark.parametrize("penalty", [SCAD(), MCP(), Logarithmic(4)], ids=repr)
def test_the_penalty_side_against_brute_force(penalty):
    variance, delta, noise, lam, curvature = 1.3, -0.5, 0.3, 0.2, 0.6
    normals, estimates = np.linspace(-6, 6, 1201), np.linspace(-2.5, 2.5, 2501)
    masses = np.exp(-(normals**2) / 2) / np.exp(-(normals**2) / 2).sum()
    costs = np.array([penalty.value(abs(each), lam) for each in estimates]) / curvature
    pushes, errors = math.sqrt(variance) * normals, estimates - delta
    best = errors[np.argmin(variance * errors**2 / 2 - noise * np.outer(pushes, errors) + costs, 1)]
    side = SeparableSide(np.array([variance]), np.array([delta]), taper_of(penalty, lam))
    proxy = Proxy(noise, lam / curvature, 0)
    fields = [variance * best**2, best**2, best * pushes / noise]
    assert side(proxy) == pytest.approx([masses @ field for field in fields], rel=1e-3)
    slopes = np.diff(best[::10]) / np.diff(noise * pushes[::10] / variance)
    assert side.sensitivity(proxy) == pytest.approx(10 * masses[5::10] @ slopes**2, rel=0.03)


def mcp_errors(cell, replications):
    """Least squares with MCP, as weighted lassos that are each solved by proximal gradients."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((replications, cell.n, cell.p))
    y = X @ cell.beta + rng.standard_normal((replications, cell.n))
    gram, pull = X.transpose(0, 2, 1) @ X / cell.n, np.einsum("rij,ri->rj", X, y) / cell.n
    coef = np.zeros_like(pull)
    for _ in range(12):
        limits = 0.3 * np.maximum(cell.lam - np.abs(coef) / 3, 0)
        for _ in range(25):
            coef += 0.3 * (pull - (gram @ coef[..., None])[..., 0])
            coef -= np.clip(coef, -limits, limits)
    errors = np.sum((coef - cell.beta) ** 2, axis=1)
    return errors.mean(), errors.std() / replications**0.5


def test_simulation_bears_out_mcp_and_not_the_lasso():
    options = {"signal": Signal(density=0.2, norm=3), "lam": 0.12}
    cell = cell_of(200, 60, penalty=MCP(), **options)
    simulated = mcp_errors(cell, 400)
    assert agrees(predict_cell(cell, 1), simulated)
    assert not agrees(predicted(200, 60, penalty=Lasso(), **options), simulated)


@pytest.mark.parametrize("penalty", [SCAD, MCP])
def test_the_limits_are_the_lasso_and_least_squares_on_the_support(penalty):
    options = {"loss": Huber(1), "law": StudentT(3), "lam": 0.1}
    lasso = error_of(penalty=Lasso(), **options)
    assert error_of(penalty=penalty(1e9), **options) == pytest.approx(lasso, rel=1e-5)
    signal = Signal(values="constant", norm=30)
    oracle = error_of(penalty=penalty(), lam=0.5, signal=signal, scale=1e-3)
    assert oracle == pytest.approx(1e-6 * 10 / 190, rel=1e-5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rho": 0.5}, "independent columns"),
        ({"loss": Huber(0.3)}, "bends more than the loss"),
        ({"loss": Absolute(), "p": 20}, "upset the fit"),
        (
            {"loss": Huber(1.5), "law": StudentT(1.5), "lam": 0.4} | FEW_ROWS,
            "varies so much",
        ),
    ],
)
def test_a_prediction_that_cannot_be_claimed_says_why(options, words):
    prediction = predicted(**{"penalty": SCAD(), "lam": 0.1, "signal": STRONG} | options)
    assert words in prediction.reason and math.isnan(prediction.prediction_error)


def test_tuning_starts_from_a_lam_that_has_a_prediction():
    grid = np.geomspace(0.05, 0.5, 12)
    study = study_of(200, 400, penalty=MCP(), lam=grid, signal=Signal(density=0.03, norm=3))
    errors = [predict_cell(cell, 1).prediction_error / cell.p for cell in study.cells]
    (best,) = tune(study)
    assert math.isnan(errors[0]) and best["note"] is None
    assert 0.9 * np.nanmin(errors) < best["predicted"] <= np.nanmin(errors)


def test_a_best_lam_at_the_edge_of_the_predictions_is_noted(monkeypatch):
    monkeypatch.setattr(concave, "_MOST_INSTABILITY", 0.05)
    (best,) = tune(study_of(penalty=MCP(), lam=1, signal=STRONG))
    assert "a smaller lam may do better, but has no prediction" in best["note"]
