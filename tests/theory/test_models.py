"""Multivariate-t rows, skewed noise, a true intercept and equicorrelation."""

import dataclasses
import math
import tracemalloc

import numpy as np
import pytest

from fastsim.losses import Absolute, Huber, Power, Squared
from fastsim.model.covariance import Matrix
from fastsim.model.noise import Contaminated, Gaussian, LogNormal, Pareto
from fastsim.penalties import GroupLasso, Lasso, Ridge
from fastsim.study import Signal
from fastsim.theory.budget import Budget
from fastsim.theory.loss_side import LossSide
from fastsim.theory.predict import predict_cell
from tests.theory.cells import cell_of, error_of, predicted
from tests.theory.simulations import agrees, huber_errors

DRAWS = {
    Gaussian(): lambda rng, n: rng.normal(size=n),
    LogNormal(1.2): lambda rng, n: rng.lognormal(0, 1.2, n) - math.exp(0.72),
    Contaminated(0.2, 0.1, 6): lambda rng, n: np.where(
        rng.random(n) < 0.2, rng.normal(6, 0.1, n), rng.normal(size=n)
    ),
}


@pytest.mark.parametrize("law", DRAWS, ids=repr)
@pytest.mark.parametrize("df", [None, 2.5, 40])
def test_expectations_match_sampling(law, df):
    rng, count, signal = np.random.default_rng(0), 200_000, Signal(intercept=-0.4)
    cell = cell_of(loss=Huber(0.7), law=law, scale=0.5, signal=signal, entries={"rows_df": df})
    squares = (df - 2) / rng.chisquare(df, count) if df else 1
    z = 0.5 * DRAWS[law](rng, count) - 0.4 + 0.3 * np.sqrt(squares) * rng.normal(size=count)
    gain = 1 / (1 + 0.6 * squares)
    samples = squares * gain * (abs(gain * z) < 0.7), squares * np.clip(gain * z, -0.7, 0.7) ** 2

    def deviations(cell):
        scores = LossSide(cell).scores(0.3, 0.6)
        pairs = zip((scores.curvature, scores.energy), samples, strict=True)
        return max(abs(exact - s.mean()) / s.std() * math.sqrt(count) for exact, s in pairs)

    assert deviations(cell) < 4.5
    assert deviations(dataclasses.replace(cell, true_intercept=0.0)) > 4.5


@pytest.mark.parametrize(
    ("law", "mean", "variance"),
    [
        (LogNormal(0.001), 0, 1.0000015e-6),
        (LogNormal(2), 0, math.expm1(4) * math.exp(4)),
        (Contaminated(0.25, 1e-3, -1e6), -2.5e5, 0.75 + 0.1875e12),
    ],
    ids=repr,
)
@pytest.mark.parametrize("loss", [Squared(), Power(2)], ids=repr)
@pytest.mark.parametrize("intercept", [False, True])
def test_least_squares_pays_for_a_shift_only_without_an_intercept(
    loss, law, mean, variance, intercept
):
    """The power loss is the same one, but is integrated over the noise's density."""
    options = {"loss": loss, "law": law, "signal": Signal(intercept=3), "intercept": intercept}
    expected = variance + (0 if intercept else (3 + mean) ** 2)
    assert error_of(**options) == pytest.approx(expected, rel=1e-5)


def test_an_intercept_finds_the_median_of_skewed_noise():
    density = 1 / (1.2 * math.sqrt(2 * math.pi))
    error = error_of(10**6, 1, Absolute(), law=LogNormal(1.2), intercept=True)
    assert error == pytest.approx(1 / (4 * density**2 * 10**6), rel=1e-3)


def test_heavy_rows_with_skewed_noise_match_simulation():
    law, options = LogNormal(1.2), {"lam": 0.05, "entries": {"rows_df": 3}, "intercept": True}
    cell = cell_of(160, 40, Huber(1), Ridge(), law, signal=Signal(intercept=2), **options)
    simulated = huber_errors(cell, DRAWS[law], 200)
    assert agrees(predict_cell(cell, 1), simulated)
    for wrong in ({"rows_df": None}, {"intercept": False}):
        assert not agrees(predict_cell(dataclasses.replace(cell, **wrong), 1), simulated)


def test_rows_with_many_degrees_of_freedom_are_gaussian():
    options = {"loss": Huber(1), "penalty": Lasso(), "lam": 0.05}
    nearly = error_of(entries={"rows_df": 9e5}, **options)
    assert nearly == pytest.approx(error_of(**options), rel=1e-4)


def test_a_sparse_fit_to_a_few_heavy_rows_is_withheld():
    """At 100 rows its simulated error is 17% above the limit."""
    options = {"signal": Signal(beta=[3, 1.5, 0, 0, 2]), "entries": {"rows_df": 3}, "lam": 0.3}
    assert "a few large rows" in predicted(100, 400, penalty=Lasso(), **options).reason
    assert not predicted(4000, 400, penalty=Lasso(), **options).reason


@pytest.mark.parametrize(("penalty", "lam"), [(Lasso(), 0.15), (GroupLasso(5), 0.1)], ids=repr)
def test_a_sparse_fit_that_stays_or_jumps_is_withheld(penalty, lam):
    """Under Pareto noise the simulated errors are 23% and 57% below the limit."""
    options = {"loss": Huber(1.345), "penalty": penalty, "lam": lam, "scale": 10}
    assert "or jumps" in predicted(500, 125, law=Pareto(1.5), **options).reason
    assert not predicted(500, 125, law=Gaussian(), **options).reason


@pytest.mark.parametrize(("p", "rho"), [(40, 0.9), (40, -0.025), (2, -0.9)])
@pytest.mark.parametrize("penalty", [Ridge(), Lasso(), GroupLasso(3)], ids=repr)
def test_equicorrelation_is_predicted_like_its_matrix(p, rho, penalty):
    cell = cell_of(
        200, p, Huber(1), penalty, covariance="equicorrelated", rho=rho, lam=0.1, scale=3
    )
    as_matrix = dataclasses.replace(cell, covariance=Matrix((1 - rho) * np.eye(p) + rho))
    one, other = (predict_cell(each, 1, Budget(0.05)) for each in (cell, as_matrix))
    allowed = 4 * math.hypot(one.relative_se, other.relative_se) + 1e-4
    assert allowed < 0.1
    assert one.prediction_error == pytest.approx(other.prediction_error, rel=allowed)


@pytest.mark.parametrize("penalty", [Ridge(), GroupLasso(5)], ids=repr)
def test_a_large_equicorrelation_needs_no_square_array(penalty):
    cell = cell_of(
        40_000, 20_000, Huber(1), penalty, covariance="equicorrelated", rho=0.5, lam=0.01
    )
    tracemalloc.start()
    prediction = predict_cell(cell, 1, Budget(0.05))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 200e6 and not prediction.reason
