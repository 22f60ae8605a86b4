"""Simulated risks and replayed designs have the right distribution.

Every check rejects a correct simulator with probability `LEVEL`, so all together under 1%.
"""

import numpy as np
import pytest
from scipy import stats

from fastsim.losses import Absolute, Huber, Squared
from fastsim.model.noise import StudentT
from fastsim.penalties import Lasso, Ridge
from fastsim.simulate.simulator import Simulator
from fastsim.study import Design, Estimator, Noise, Study

LEVEL = 1e-4
ESTIMATORS = {
    "huber+ridge": Estimator(Huber(1.5), Ridge(), lam=0.1),
    "huber+lasso": Estimator(Huber(1.5), Lasso(), lam=0.05),
    "absolute+ridge": Estimator(Absolute(), Ridge(), lam=0.1),
    "lasso": Estimator(Squared(), Lasso(), lam=0.1),
    "ridge": Estimator(Squared(), Ridge(), lam=[0.01, 1]),
}


def study_of(estimator, engine, n, p):
    return Study(
        design=Design(n=n, p=p, covariance="ar1", rho=0.5),
        noise=Noise(StudentT(1.5), winsorize=True),
        estimators={"only": estimator},
        engine=engine,
        seed=11,
    )


def simulate(estimator, engine, n, p, replications):
    block = Simulator(study_of(estimator, engine, n, p)).run(0, replications)
    assert not block.columns["status"].any()
    return block


def ols_p_value(block, n, p):
    """Against prediction_error = ‖sw‖²·B/C, for B ~ Beta(p/2, (n−p)/2) and C ~ χ²(n−p+1)."""
    rng = np.random.default_rng(0)
    exact = rng.beta(p / 2, (n - p) / 2, 400_000) / rng.chisquare(n - p + 1, 400_000)
    return stats.ks_2samp(
        p * block.columns["risk"][0] / (n * block.columns["noise_energy"][0]), exact
    ).pvalue


@pytest.mark.parametrize("engine", ["dense", "lazy"])
@pytest.mark.parametrize(
    ("n", "p", "replications"),
    [(30, 10, 20_000), (12, 9, 20_000), (8, 1, 20_000), (300, 150, 1500)],
)
def test_ols_follows_its_exact_law(n, p, replications, engine):
    assert ols_p_value(simulate(Estimator(), engine, n, p, replications), n, p) > LEVEL


@pytest.mark.parametrize("engine", ["dense", "lazy"])
def test_the_exact_law_rejects_a_simulator_that_loses_one_row(engine):
    assert ols_p_value(simulate(Estimator(), engine, 29, 10, 20_000), 30, 10) < LEVEL


def agreement(first, second):
    """The p-value that two engines' risks have one law.

    They share each replication's noise. So paired differences are symmetric about zero, and
    different replications are independent samples.
    """
    half = len(first) // 2
    paired = stats.wilcoxon(np.log(first / second)).pvalue
    return 2 * min(paired, stats.ks_2samp(first[:half], second[half:]).pvalue)


@pytest.mark.parametrize(
    ("n", "p", "replications"), [(30, 10, 6000), (20, 40, 3000), (200, 100, 600)]
)
@pytest.mark.parametrize("name", ESTIMATORS)
def test_lazy_and_dense_risks_have_one_law(name, n, p, replications):
    lazy, dense = (
        simulate(ESTIMATORS[name], engine, n, p, replications) for engine in ("lazy", "dense")
    )
    assert min(map(agreement, lazy.columns["risk"], dense.columns["risk"], strict=True)) > LEVEL


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_comparison_rejects_an_engine_that_loses_a_fifth_of_the_rows(name):
    lazy = simulate(ESTIMATORS[name], "lazy", 24, 10, 6000)
    dense = simulate(ESTIMATORS[name], "dense", 30, 10, 6000)
    assert agreement(lazy.columns["risk"][0], dense.columns["risk"][0]) < LEVEL


def replayed_draws(estimator, engine):
    """Whitened designs [replication, n, p], with each one's noise as a unit vector."""
    study = study_of(estimator, engine, 60, 30)
    simulator, cell = Simulator(study), study.cells[0]
    replays = [simulator.replay(0, replication) for replication in range(400)]
    X = np.array([replay.X for replay in replays])
    noise = np.array([replay.y for replay in replays]) - X @ cell.beta
    Z = X @ np.linalg.inv(cell.covariance.symmetric_root())
    return Z, noise / np.linalg.norm(noise, axis=1, keepdims=True)


def gaussian_p_value(Z, noise):
    """That Z is standard normal and independent of the noise, a solver's first query."""
    fresh = np.random.default_rng(0).standard_normal((2000, *Z.shape[1:]))
    ours, theirs = (np.linalg.svd(matrices, compute_uv=False) for matrices in (Z, fresh))
    along_noise = np.einsum("rn,rnp->rp", noise, Z)
    tests = [
        stats.kstest(Z.ravel(), "norm"),
        stats.kstest(Z.sum(axis=0).ravel() / np.sqrt(len(Z)), "norm"),
        stats.kstest(np.sum(Z**2, axis=(1, 2)), "chi2", [Z[0].size]),
        stats.kstest(np.sum(along_noise**2, axis=1), "chi2", [Z.shape[2]]),
        *(stats.ks_2samp(ours[:, rank], theirs[:, rank]) for rank in (0, -1)),
    ]
    return len(tests) * min(test.pvalue for test in tests)


@pytest.mark.parametrize(
    ("name", "engine"),
    [*((name, "lazy") for name in ESTIMATORS), ("lasso", "dense"), ("ridge", "dense")],
)
def test_a_replayed_design_is_gaussian(name, engine):
    assert gaussian_p_value(*replayed_draws(ESTIMATORS[name], engine)) > LEVEL


def test_the_design_check_rejects_a_completion_that_counts_a_revealed_direction_twice():
    Z, noise = replayed_draws(ESTIMATORS["huber+ridge"], "lazy")
    again = np.random.default_rng(1).standard_normal((len(Z), 1, Z.shape[2]))
    assert gaussian_p_value(Z + noise[:, :, None] * again, noise) < LEVEL
