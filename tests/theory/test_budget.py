import dataclasses
import subprocess
import sys

import numpy as np
import pytest

from fastsim import api
from fastsim.losses import Huber
from fastsim.model.covariance import Matrix
from fastsim.penalties import MCP, Lasso, Ridge
from fastsim.simulate import progress
from fastsim.theory import budget
from fastsim.theory.budget import Budget, prediction_seconds
from fastsim.theory.predict import predict_cell, predict_cells, predict_for_run
from tests.theory.cells import cell_of, predicted, study_of

EQUICORRELATED = 0.5 * np.eye(30) + 0.5


def path_of(count, penalty):
    lams = np.geomspace(0.02, 0.2, count)
    return study_of(60, 30, Huber(1), penalty, lam=lams, covariance=EQUICORRELATED)


@pytest.fixture
def charges(monkeypatch):
    monkeypatch.setattr(budget, "_RUN_WORK", 0.1)
    charges, charge = [], Budget.charge

    def recorded(self, work):
        charges.append(work)
        charge(self, work)

    monkeypatch.setattr(Budget, "charge", recorded)
    return charges


def test_a_run_keeps_to_its_budget_and_says_where_to_get_the_rest(charges):
    cells = path_of(40, Lasso()).cells
    predictions = predict_for_run(cells, 1)
    assert sum(charges) < 1.1 * prediction_seconds(cells)
    assert 0 < predictions[0].relative_se < 0.1
    reasons = {prediction.reason for prediction in predictions} - {""}
    assert len(reasons) == 1 and "fastsim predict" in reasons.pop()
    assert repr(predict_for_run(cells, 1)) == repr(predictions)


@pytest.mark.parametrize("penalty", [Ridge(), MCP()], ids=repr)
def test_heavy_rows_are_held_to_the_budget_too(penalty, charges):
    lams = np.geomspace(0.1, 0.2, 12)
    cells = study_of(400, 30, Huber(1.5), penalty, lam=lams, entries={"rows_df": 3}).cells
    predictions = predict_for_run(cells, 1)
    assert sum(charges) < 1.2 * prediction_seconds(cells)
    assert any("fastsim predict" in prediction.reason for prediction in predictions)


def test_closed_forms_need_no_budget(monkeypatch):
    monkeypatch.setattr(budget, "_RUN_WORK", 0.0)
    cells = path_of(3, Ridge()).cells
    assert predict_for_run(cells, 1) == predict_cells(cells, 1)


def test_the_standard_error_is_honest_on_the_least_budget():
    """As a matrix the identity is sampled, and as a diagonal it has the same answer exactly."""
    exact = predicted(100, 200, Huber(1), Lasso(), lam=0.08).prediction_error
    cell = cell_of(100, 200, Huber(1), Lasso(), lam=0.08, rho=0)
    cell = dataclasses.replace(cell, covariance=Matrix(np.eye(200)))
    rough = [predict_cell(cell, seed, Budget(share=0)) for seed in range(60)]
    scores = [(1 - exact / each.prediction_error) / each.relative_se for each in rough]
    # Both bounds fail about once in 10,000 for sixty standard normal scores.
    assert abs(np.mean(scores)) < 0.51
    assert 0.66 < np.std(scores, ddof=1) < 1.37


def test_a_long_prediction_or_tuning_shows_progress(monkeypatch, capsys):
    study = study_of(loss=Huber(1), scale=[1, 2])
    monkeypatch.setattr(progress, "SECONDS_BEFORE_THEORY_SHOWS", 1e6)
    api.predict(study)
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "SECONDS_BEFORE_THEORY_SHOWS", 0.0)
    api.predict(study, progress=False)
    assert not capsys.readouterr().err
    api.predict(study)
    api.tune(study)
    out, err = capsys.readouterr()
    assert not out and "2/2 cells predicted" in err and "2/2 cells tuned" in err


def test_forecasting_imports_no_numba():
    check = "import sys, fastsim.theory.budget; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
