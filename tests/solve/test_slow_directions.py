"""Small random designs with a direction in which a solver's steps show almost nothing."""

import pytest

from fastsim import Design, Estimator, Gaussian, GroupLasso, Huber, Noise, Signal, StudentT, Study
from fastsim.simulate.simulator import Simulator
from tests import replays

STUDIES = {
    "descent on a flat edge": Study(
        design=Design(114, 57, covariance="ar1", rho=0.95),
        signal=Signal(intercept=7),
        noise=Noise(Gaussian(), scale=[0.16, 0.28, 0.92, 2.6]),
        estimators={"fit": Estimator(Huber(1.1e-10), solver="cd")},
        seed=5102255,
    ),
    "message passing in a slow swing": Study(
        design=Design(59, 62, covariance="ar1", rho=0.5),
        noise=Noise(StudentT(1), scale=4.2),
        estimators={"fit": Estimator(Huber(10), GroupLasso(4), 0.0021, solver="amp")},
    ),
}


@pytest.mark.parametrize("name", STUDIES)
def test_the_risk_is_the_minimisers(name):
    study = STUDIES[name]
    assert not replays.failures(replays.audit(Simulator(study), study.cells, 2), study.tol)
