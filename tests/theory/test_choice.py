import subprocess
import sys

import numpy as np
import pytest

from fastsim.errors import InputError
from fastsim.losses import Huber, Power
from fastsim.model.noise import Gaussian, StudentT
from fastsim.penalties import MCP, Lasso, Ridge
from fastsim.study import Data, Design, Estimator, Noise, Sample, Signal, Study
from fastsim.theory import candidates
from fastsim.theory.choice import with_choices
from fastsim.theory.predict import prediction_rows
from fastsim.theory.tune import tune
from tests.theory.cells import study_of


def chosen(**options):
    return with_choices(study_of(select="theory", **options)).cells[0].chosen


def test_without_lam_it_finds_the_best_ridge_to_four_digits():
    study = study_of(penalty=Ridge(), scale=[0.3, 7], select="theory")
    lams = [row["chosen_lam"] for row in prediction_rows(study)]
    assert lams == pytest.approx([0.3**2 / 2, 7**2 / 2], rel=2e-3)
    assert lams == [float(f"{lam:.4g}") for lam in lams]


@pytest.mark.parametrize("key", ["lam", "lam_tilde"])
def test_it_picks_the_least_prediction_on_the_grids(key):
    options = {"loss": Huber([0.3, 1.2, 9]), "penalty": Lasso(), key: [0.002, 0.02, 0.07, 0.3]}
    rows = prediction_rows(study_of(law=StudentT(3), **options))
    best = min(rows, key=lambda row: row["predicted"])
    (row,) = prediction_rows(study_of(law=StudentT(3), select="theory", **options))
    assert (row["chosen_k"], row[f"chosen_{key}"]) == (best["k"], best[key])
    assert row["predicted"] == best["predicted"]


def test_ties_go_to_the_larger_lam():
    assert chosen(penalty=Lasso(), lam=[1e-3, 5, 50], signal=Signal(norm=0.01)) == {"lam": 50}


def test_a_candidate_with_an_infinite_mean_loses():
    found = chosen(loss=Power([1.2, 2]), penalty=Ridge(), lam=0.1, law=StudentT(1.5))
    assert found == {"exponent": 1.2}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"penalty": Ridge(), "law": StudentT(1)}, "no finite mean"),
        ({"penalty": MCP(), "rho": 0.5}, "independent columns"),
        ({"penalty": MCP(), "lam": [0.03, 0.3], "p": 400}, "at lam = 0.03"),
    ],
)
def test_a_refusal_gives_the_reason_and_another_rule(options, words):
    with pytest.raises(InputError, match=f'estimator "only".*{words}.*"cv" or "oracle"'):
        chosen(**options)


def test_a_study_is_tuned_once(monkeypatch):
    study = study_of(penalty=Ridge(), scale=1.7, select="theory")
    first = with_choices(study).cells[0].chosen
    monkeypatch.setattr(candidates, "best_candidate", lambda *arguments: {"lam": 123.0})
    assert with_choices(study.with_replications(7)).cells[0].chosen == first
    assert chosen(penalty=Ridge(), scale=1.8) == {"lam": 123.0}


def test_a_study_with_nothing_to_choose_imports_no_numba():
    check = "import sys, fastsim.theory.choice; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_other_cells_keep_their_rows_with_a_reason():
    estimators = {
        "cv": Estimator(penalty=Ridge(), select="cv"),
        "fixed": Estimator(penalty=Ridge(), lam=1),
        "own": lambda X, y: X.T @ y,
    }
    noises = {"loud": Noise(Gaussian(), scale=2), "quiet": Noise(Gaussian())}
    study = Study(design=Design(n=200, p=100), noise=noises, estimators=estimators)
    tuned = tune(study)
    assert [row["lam"] for row in tuned[2:4]] == pytest.approx([2, 0.5], rel=2e-3)
    for rows, key in ((prediction_rows(study), "reason"), (tuned, "note")):
        assert [row["noise"] for row in rows] == ["loud", "quiet"] * 3
        assert "chosen from the data" in rows[0][key] and "own estimator" in rows[5][key]
    data = Data(lambda rng: Sample(rng.normal(size=(9, 2)), rng.normal(size=9), np.zeros(2)))
    own = Study(data=data, estimators={"fixed": estimators["fixed"]})
    assert "own data" in prediction_rows(own)[0]["reason"]
    assert "own data" in tune(own)[0]["note"]
