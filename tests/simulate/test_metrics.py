"""The metrics that go by coordinate, which an X in Σ's eigenbasis does not show."""

import numpy as np
import pytest

import fastsim
from fastsim import Design, Estimator, Lasso, Noise, Ridge, Signal, StudentT, Study
from fastsim.simulate.simulator import Simulator


@pytest.mark.parametrize("covariance", ["identity", "ar1", "equicorrelated"])
@pytest.mark.parametrize("center", ["origin", "prior"])
def test_each_metric_is_that_of_the_replayed_fit(covariance, center):
    study = Study(
        design=Design(60, 21, covariance=covariance, rho=None if covariance == "identity" else 0.5),
        signal=Signal(beta=[3, 1.5, 0, 0, 2]),
        noise=Noise(StudentT(3), scale=[1, 2]),
        estimators={
            "ridge": Estimator(penalty=Ridge(), lam=0.3, center=center),
            "lasso": Estimator(fastsim.Huber(1.5), Lasso(), 0.15, center=center),
        },
        engine="lazy",
        paired=False,
    )
    simulator = Simulator(study)
    columns = simulator.run(0, 7).columns
    for index in range(4):
        fit = simulator.replay(index, 5)
        error, found, real = fit.coef - fit.beta, fit.coef != fit.center, fit.beta != fit.center
        assert columns["l1_error"][index, 5] == pytest.approx(np.abs(error).sum(), rel=1e-6)
        assert columns["l2_norm"][index, 5] == pytest.approx(np.linalg.norm(error), rel=1e-9)
        assert columns["true_positives"][index, 5] == np.sum(found & real)
        assert columns["false_positives"][index, 5] == np.sum(found & ~real)
    np.testing.assert_array_equal(
        simulator.run(5, 6).columns["l1_error"], columns["l1_error"][:, 5:6]
    )
