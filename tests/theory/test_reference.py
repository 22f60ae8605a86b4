"""Predictions against tables and formulas that other people computed."""

import csv
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import brentq

from fastsim.errors import InputError
from fastsim.losses import LOSSES, Absolute, Huber, Squared
from fastsim.model.noise import Contaminated, Laplace, StudentT
from fastsim.penalties import Lasso, Ridge
from fastsim.study import Signal
from fastsim.theory.predict import predict_cell
from fastsim.theory.printed import ridge_as_printed
from tests.theory.cells import cell_of, error_of, predicted

DATA = Path(__file__).parents[2] / "data"


def table(name):
    rows = csv.DictReader((DATA / name).read_text().splitlines())
    return [{k: v if k == "loss" else float(v) for k, v in row.items() if v} for row in rows]


def loss_in(row):
    return Huber(row["k"]) if "k" in row else LOSSES[row["loss"]]()


@pytest.mark.parametrize("row", table("ridge_identity.csv"))
def test_ridge_under_identity(row):
    law = Contaminated(row["fraction"], row["outlier_scale"])
    error = error_of(row["n"], row["p"], loss_in(row), Ridge(), law, lam=row["lam"])
    assert error == pytest.approx(row["prediction_error"], rel=1e-7)


@pytest.mark.parametrize("row", table("ridge_ar1.csv"))
def test_ridge_under_ar1(row):
    error = error_of(
        *(row["n"], row["p"], loss_in(row), Ridge(), StudentT(1.5)),
        **{key: row[key] for key in ("rho", "lam", "scale")},
        winsorize=True,
        signal=Signal(density=1, values="constant"),
    )
    assert error == pytest.approx(row["prediction_error"], rel=1e-6)


def test_huber_has_its_classical_efficiency():
    efficiency = error_of(10**6, 1) / error_of(10**6, 1, Huber(1.345))
    assert efficiency == pytest.approx(0.9500, abs=5e-5)


def test_least_squares_overtakes_the_absolute_loss_under_laplace_noise():
    def advantage(p):
        errors = [
            error_of(10_000, round(p), loss, law=Laplace()) for loss in (Squared(), Absolute())
        ]
        return errors[0] - errors[1]

    assert brentq(advantage, 1000, 5000, xtol=1) / 10_000 == pytest.approx(0.295, abs=1e-3)


@pytest.mark.parametrize("gamma", [1.05, 2, 20])
@pytest.mark.parametrize("scale", [1e-6, 1, 1e8])
def test_ridgeless_least_squares(gamma, scale):
    expected = 1 - 1 / gamma + scale**2 / (gamma - 1)
    prediction = predicted(100, round(100 * gamma), scale=scale)
    assert prediction.prediction_error == pytest.approx(expected, rel=1e-6)
    assert prediction.degrees_of_freedom == pytest.approx(100)


@pytest.mark.parametrize("df", [2.05, 3, 30])
def test_least_squares_sees_the_whole_variance_of_a_slow_tail(df):
    assert error_of(law=StudentT(df)) == pytest.approx(df / (df - 2), rel=1e-6)


def test_huber_levels_off_at_the_closed_form_plateau():
    cell = cell_of(2000, 1000, Huber(1.5), Ridge(), StudentT(1.5), rho=0.5, lam=0.1, scale=1e8)
    prediction = predict_cell(cell, 1)
    noise = 1.5**2 * np.sum(cell.covariance.matrix() ** 2) / (2000 * 0.1**2)
    assert prediction.prediction_error == pytest.approx(prediction.floor + noise, rel=1e-5)


@pytest.mark.parametrize(("lam", "excess"), [(0.1, 0.126), (35, 0.0003)])
def test_the_printed_formula_is_too_high_unless_the_penalty_is_large(lam, excess):
    cell = cell_of(2000, 1000, penalty=Ridge(), rho=0.5, lam=lam, scale=35**0.5, center="prior")
    ratio = ridge_as_printed(cell) / predict_cell(cell, 1).prediction_error
    assert ratio - 1 == pytest.approx(excess, abs=1e-3)


def test_the_printed_formula_is_only_for_ridge():
    with pytest.raises(InputError, match="ridge"):
        ridge_as_printed(cell_of(penalty=Lasso(), lam=0.1))
