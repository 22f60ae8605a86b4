"""The paper's model and estimators, from which the audit builds its studies."""

from collections.abc import Mapping
from typing import Any

from fastsim.losses import Huber
from fastsim.model.noise import StudentT
from fastsim.penalties import Ridge
from fastsim.study import Design, Estimator, Noise, Signal, Study

TAIL_INDEX = 1.5
LAW = StudentT(TAIL_INDEX)
SIZES = [200, 2_000, 20_000, 100_000]
HUBER = Estimator(Huber(1.5), Ridge(), lam=0.1)
TRANSFER = Estimator(penalty=Ridge(), lam_tilde=1, center="prior")


def design(n: Any, gamma: Any = 0.5, **entries: Any) -> Design:
    """The paper's design, with AR(1) correlation 0.5."""
    return Design(n=n, gamma=gamma, covariance="ar1", rho=0.5, **entries)


def noise(df: Any = TAIL_INDEX, **size: Any) -> Noise:
    """The paper's noise: winsorised Student-t."""
    return Noise(StudentT(df), winsorize=True, **size)


def study(
    design: Design,
    noise: Noise,
    estimators: Mapping[str, Estimator],
    replications: int = 1,
    prior_distance: Any = 1.0,
) -> Study:
    """A study with the audit's seed."""
    return Study(
        design=design,
        signal=Signal(prior_distance=prior_distance),
        noise=noise,
        estimators=estimators,
        replications=replications,
        seed=1,
    )
