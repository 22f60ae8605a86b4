import dataclasses

import numpy as np
import pytest

from fastsim.errors import InputError
from fastsim.losses import Huber
from fastsim.model.covariance import Matrix
from fastsim.model.noise import StudentT
from fastsim.penalties import Lasso, Ridge
from fastsim.theory.predict import predict_cell, prediction_rows
from fastsim.theory.tune import tune, tune_cell
from tests.theory.cells import cell_of, study_of


def test_the_best_ridge_has_its_closed_form():
    rows = tune(study_of(penalty=Ridge(), lam_tilde=[1, 2], scale=[0.1, 1, 10]), "lam")
    assert [row["lam"] for row in rows] == pytest.approx([0.005, 0.5, 50], rel=2e-3)
    assert [row["lam_tilde"] for row in rows] == pytest.approx([0.5] * 3, rel=2e-3)


@pytest.mark.parametrize("penalty", [Ridge(), Lasso()], ids=repr)
def test_no_point_of_a_grid_does_better(penalty):
    grid = {"loss": Huber(np.geomspace(0.1, 10, 9)), "lam": np.geomspace(0.01, 3, 9)}
    study = study_of(penalty=penalty, law=StudentT(1.5), **grid)
    (best,) = tune(study)
    least = min(row["predicted"] for row in prediction_rows(study))
    assert 0.9 * least < best["predicted"] <= least
    again = study_of(loss=Huber(best["k"]), penalty=penalty, law=StudentT(1.5), lam=best["lam"])
    assert prediction_rows(again)[0]["predicted"] == pytest.approx(best["predicted"])


def test_tuning_k_keeps_the_grid_of_lam():
    rows = tune(study_of(loss=Huber([1, 2]), penalty=Ridge(), lam=[0.1, 1]), ["k"])
    assert [row["lam"] for row in rows] == [0.1, 1]


def test_gaussian_noise_prefers_no_threshold():
    (row,) = tune(study_of(loss=Huber(1)))
    assert row["predicted"] == pytest.approx(0.01, rel=1e-5)
    assert row["note"] == "a far larger k does as well"


def test_a_cell_without_a_prediction_says_why():
    (row,) = tune(study_of(penalty=Ridge(), lam=1, law=StudentT(1)))
    assert row["lam"] is row["predicted"] is None
    assert "no finite mean" in row["note"]


@pytest.mark.parametrize(("over", "words"), [("k", "no estimator has k"), ("lambda", "lam")])
def test_nothing_to_tune_is_refused(over, words):
    with pytest.raises(InputError, match=words):
        tune(study_of(), over)


def test_a_sampled_tuning_does_as_well_as_the_exact_one():
    """As a matrix the identity is sampled, and as a diagonal it has the same answer exactly."""
    cell = cell_of(100, 30, Huber(1), Lasso(), StudentT(3), lam=0)
    sampled = dataclasses.replace(cell, covariance=Matrix(np.eye(30)))
    best, found = (tune_cell(each, ["lam"], 1).cell.lam for each in (cell, sampled))
    least, reached = (
        predict_cell(dataclasses.replace(cell, lam=lam), 1).prediction_error
        for lam in (best, found)
    )
    assert least <= reached < 1.01 * least
