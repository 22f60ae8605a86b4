"""The summary of real simulations."""

import pytest

import fastsim
from fastsim import Design, Estimator, Noise, Ridge, StudentT, Study
from fastsim.theory.printed import ridge_as_printed
from tests.analysis.stores import huber_ridge, study_of


def test_the_verdict_passes_the_corrected_ridge_formula_and_rejects_the_printed_one(tmp_path):
    study = Study(
        design=Design(n=2000, p=1000, covariance="ar1", rho=0.5),
        noise=Noise(StudentT(1.5), winsorize=True, variance=35),
        estimators={"ridge": Estimator(penalty=Ridge(), lam=0.1)},
        replications=200,
    )
    results = fastsim.run(study, tmp_path / "run.h5", progress=False)
    assert results.summary_rows()[0]["verdict"] == "agrees"
    results.store.cells[0].prediction["prediction_error"] = ridge_as_printed(study.cells[0])
    assert results.summary_rows()[0]["verdict"] == "disagrees"


def test_unclipped_noise_takes_the_mean_from_least_squares_but_not_from_huber(tmp_path):
    estimators = {"huber": huber_ridge(), "ols": Estimator()}
    study = study_of(estimators, n=200, p=100, winsorize=False, replications=200)
    huber, ols = fastsim.run(study, tmp_path / "run.h5", progress=False).summary_rows()
    assert huber["mean"] == pytest.approx(huber["predicted"], abs=4 * huber["mcse"], rel=0.03)
    assert huber["verdict"] == "agrees"
    assert (ols["mean"], ols["mcse"], ols["verdict"]) == (None, None, "no mean")
    assert ols["median"] > huber["median"]
