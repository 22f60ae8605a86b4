"""Fits under a few dominant eigenvalues are exact, and take about the identity's iterations."""

import numpy as np
import pytest

from fastsim.losses import Absolute, Huber, Squared
from fastsim.model.covariance import AR1, Diagonal, Equicorrelated
from fastsim.model.noise import Gaussian, Pareto
from fastsim.penalties import GroupLasso, Lasso, Ridge
from fastsim.simulate.simulator import Simulator
from fastsim.study import Design, Estimator, Noise, Study
from tests.replays import audit, failures, unrescued

N, P = 400, 100
FACTORS = np.r_[np.full(P - 3, 0.5), 5, 30, 15]
SPIKED = {
    "equicorrelated": {"covariance": "equicorrelated", "rho": 0.9},
    "three factors": {"covariance": FACTORS},
    "t rows": {"covariance": "equicorrelated", "rho": 0.5, "rows_df": 4},
}
ESTIMATORS = {
    "huber+ridge": Estimator(Huber(1.345), Ridge(), lam=0.3),
    "absolute+ridge": Estimator(Absolute(), Ridge(), lam=0.3),
    "huber+lasso": Estimator(Huber(1.345), Lasso(), lam=0.06),
    "lasso": Estimator(Squared(), Lasso(), lam=0.3),
}
NOISES = {"small": Noise(Gaussian()), "large": Noise(Pareto(2.5), scale=5)}


def study_of(estimators, noise, **design):
    design = Design(n=N, p=P, **design)
    return Study(design=design, noise=noise, estimators=estimators, engine="lazy", paired=False)


def test_spikes_are_the_eigenvalues_above_a_gap():
    assert Diagonal(FACTORS).spikes == ([P - 2, P - 1, P - 3], 0.5)
    assert Equicorrelated(P, 0.5).spikes == ([0], 0.5)
    for level in (
        Equicorrelated(P, -0.01),
        AR1(P, 0.5),
        Diagonal([1.0]),
        Diagonal([1, 0, 0, 0, 0]),
    ):
        assert level.spikes == ([], level.eigenvalues.max())


@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("model", SPIKED)
def test_the_first_solver_is_exact_and_about_as_quick_as_under_the_identity(model, noise):
    # Where no residual is near zero, a Huber lasso is nearly a linear program under any Σ.
    skipped = "huber+lasso" if noise == "large" else None
    estimators = {name: each for name, each in ESTIMATORS.items() if name != skipped}
    spiked, plain = (
        unrescued(study_of(estimators, NOISES[noise], **design)) for design in (SPIKED[model], {})
    )
    assert failures(audit(spiked, spiked.study.cells, 1), spiked.study.tol) == []
    ours, usual = (simulator.run(0, 30).columns for simulator in (spiked, plain))
    assert not ours["status"].any()
    assert np.all(ours["iterations"].mean(axis=1) < 2.5 * usual["iterations"].mean(axis=1))


def test_spikes_in_one_group_are_fitted_too():
    groups = {"groups": Estimator(Huber(1.345), GroupLasso(4), lam=0.05)}
    study = study_of(groups, NOISES["small"], covariance=FACTORS)
    assert failures(audit(Simulator(study), study.cells, 2), study.tol) == []
