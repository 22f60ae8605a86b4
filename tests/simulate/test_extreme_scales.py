"""Signals, thresholds and noise so far apart that a solver's own estimates mislead it."""

import numpy as np
import pytest

from fastsim import ElasticNet, Gaussian, Huber, Lasso, LogCosh, Power, Quantile, Squared
from fastsim.simulate.simulator import Simulator
from fastsim.status import Status
from fastsim.study import Design, Estimator, Noise, Signal, Study
from tests.replays import audit, failures
from tests.simulate.held import audit_on

# A loss that is nearly k|t| at the size of y, with the signal's norm and the noise scale.
NEARLY_ABSOLUTE = {
    "a tiny threshold": (Huber(1e-10), 1e-10, 1.0, 0.2),
    "a huge signal": (Huber(1.0), 1.0, 1e9, 2e7),
    "a huge signal under log cosh": (LogCosh(), 1.0, 1e9, 2e7),
}


def study_of(design, estimator, scale, engine="dense", **settings):
    noise = Noise(Gaussian(), scale=scale)
    return Study(design=design, noise=noise, estimators={"a": estimator}, engine=engine, **settings)


def arrays(n, p, seed):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((n, p)), rng.standard_normal(n)


def nearly_absolute(case, penalty, engine="dense"):
    loss, slope, norm, scale = NEARLY_ABSOLUTE[case]
    signal = Signal(density=0.025, norm=norm, values="constant")
    estimator = Estimator(loss, penalty, [0.2 * slope, 0.45 * slope], solver="amp")
    return study_of(Design(n=120, p=40), estimator, scale, engine, signal=signal)


@pytest.mark.parametrize("case", NEARLY_ABSOLUTE)
def test_message_passing_is_not_converged_at_its_start(case):
    study = nearly_absolute(case, Lasso())
    for seed in range(2):
        alone = failures(audit_on(study, *arrays(120, 40, seed), rescued=False), study.tol)
        assert [fit for fit in alone if fit.status == Status.CONVERGED] == []
        assert failures(audit_on(study, *arrays(120, 40, seed)), study.tol) == []


@pytest.mark.parametrize("penalty", [Lasso(), ElasticNet(0.9)], ids=str)
@pytest.mark.parametrize("case", NEARLY_ABSOLUTE)
def test_nor_is_it_on_a_lazy_design(case, penalty):
    study = nearly_absolute(case, penalty, "lazy")
    assert failures(audit(Simulator(study), study.cells, 2), study.tol) == []


@pytest.mark.parametrize("solver", ["auto", "irls"])
@pytest.mark.parametrize(
    ("loss", "n", "p"),
    [(Power(1.1), 70, 8), (Quantile(0.02), 20, 20), (Squared(), 70, 8)],
    ids=str,
)
def test_noise_far_below_the_signal_keeps_its_digits(loss, n, p, solver):
    study = study_of(Design(n=n, p=p), Estimator(loss, solver=solver), [1e-12, 1e-10, 1e-9, 1e12])
    for seed in range(3):
        assert failures(audit_on(study, *arrays(n, p, seed)), study.tol) == []
