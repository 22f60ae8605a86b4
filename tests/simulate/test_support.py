"""At the default `tol`, the counts of true and false positives are the exact minimiser's.

A solver that is wrong in 0.3% of fits, more than any of these, fails once in 10,000 runs.
"""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from fastsim.losses import Huber, Squared
from fastsim.model.noise import StudentT
from fastsim.penalties import ElasticNet, GroupLasso, Lasso
from fastsim.simulate.simulator import Simulator
from fastsim.study import Design, Estimator, Noise, Study

REPLICATIONS = 80
OBJECTIVES = [(Squared(), Lasso()), (Huber(1.5), ElasticNet(0.5)), (Huber(1.5), GroupLasso(4))]
ALLOWED = stats.binom(REPLICATIONS * len(OBJECTIVES), 0.003).isf(1e-4)


@cache
def counts(n, p, solver, level=1.5, **settings):
    """On the dense engine, where every solver sees one X."""
    estimators = {
        penalty.name: Estimator(loss, penalty, lam=level / n**0.5, solver=solver)
        for loss, penalty in OBJECTIVES
    }
    design, noise = Design(n=n, p=p, covariance="ar1", rho=0.5), Noise(StudentT(3))
    study = Study(design=design, noise=noise, estimators=estimators, engine="dense", **settings)
    columns = Simulator(study).run(0, REPLICATIONS).columns
    assert not columns["status"].any()
    return np.array([columns["true_positives"], columns["false_positives"]])


def miscounted(n, p, solver, **settings):
    return (counts(n, p, solver, **settings) != counts(n, p, "cd", tol=1e-10)).any(axis=0).sum()


@pytest.mark.parametrize("solver", ["amp", "cd", "irls"])
@pytest.mark.parametrize(("n", "p"), [(40, 160), (100, 60)])
def test_counts_are_the_minimisers(n, p, solver):
    assert miscounted(n, p, solver) <= ALLOWED


def test_the_check_rejects_a_threshold_that_is_off_by_a_thousandth():
    assert miscounted(40, 160, "amp", level=1.5015) > ALLOWED
