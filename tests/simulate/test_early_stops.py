"""Fits that look finished while they are still far from the minimiser.

`early_stops.npz` holds the draws on which a solver once stopped early. Those that are too
large to hold, or need the engine's own rounding, are drawn again and recognised by a response.
"""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

from fastsim.losses import Huber, LogCosh, Power, Quantile, Squared
from fastsim.model.noise import Contaminated, Gaussian, Pareto, Stable, StudentT
from fastsim.penalties import ElasticNet, GroupLasso, Lasso, Ridge
from fastsim.simulate.simulator import Simulator
from fastsim.study import Design, Estimator, Noise, Signal, Study
from tests.replays import failures
from tests.simulate.held import assert_same_draw, audit_on
from tests.simulate.test_accuracy import assert_accurate


def by_message_passing(design, noise, *model, center="origin", **settings):
    estimators = {"fit": Estimator(*model, center=center, solver="amp")}
    return Study(design=design, noise=noise, estimators=estimators, engine="dense", **settings)


def assert_accurate_on(name, study):
    with np.load(Path(__file__).with_name("early_stops.npz")) as held:
        assert study.cells[0].delta == pytest.approx(held[f"{name}_truth"])
        for X, noise in zip(held[f"{name}_X"].astype(float), held[f"{name}_noise"], strict=True):
            assert failures(audit_on(study, X, noise), study.tol) == []


def test_a_warm_start_at_which_no_residual_is_in_the_curved_zone():
    design = Design(n=135, gamma=0.95, covariance="ar1", rho=-0.7)
    noise = Noise(Pareto(0.5), winsorize=True, scale=[3.2e5, 7.3e5])
    study = by_message_passing(design, noise, Huber(1.5), Lasso(), 2.3e-4, center="prior", seed=847)
    assert_accurate_on("flat_start", study)


def test_a_risk_that_creeps_down_more_slowly_than_the_mean_field_says():
    design = Design(n=136, gamma=0.9, covariance="ar1", rho=0.5, entries="uniform")
    noise = Noise(Contaminated(0.1, 100), winsorize=True, scale=0.043)
    study = by_message_passing(design, noise, Huber(0.1), ElasticNet(0.5), 0.029, seed=488)
    assert_accurate_on("creep", study)


def test_float32_rounding_that_a_nearly_linear_program_magnifies():
    design = Design(n=101, gamma=0.5, entries="uniform")
    noise = Noise(Stable(1.2), winsorize=True, scale=0.6)
    model = Quantile(0.1), ElasticNet(0.5), [8.2e-4, 2.4, 3.8]
    study = by_message_passing(design, noise, *model, signal=Signal(density=1), seed=288)
    assert_same_draw(Simulator(study).replay(0, 0), 6.052016)
    assert_accurate(study, replications=2)


@pytest.mark.parametrize("entries", ["gaussian", "rademacher"])
def test_the_rounding_of_a_sum_over_very_many_rows(entries):
    design, noise = Design(n=50_000, p=10, entries=entries), Noise(Gaussian(), scale=[0.1, 1])
    estimators = {"ridge": Estimator(penalty=Ridge(), lam=list(np.geomspace(0.01, 100, 8)))}
    assert_accurate(Study(design=design, noise=noise, estimators=estimators, engine="dense"), 2)


def test_rounding_does_not_lead_a_least_norm_fit_out_of_the_span_of_the_rows():
    design, estimators = Design(n=1, p=2, covariance=[100, 1]), {"ols": Estimator(solver="cg")}
    study = Study(
        design=design,
        noise=Noise(Gaussian()),
        estimators=estimators,
        seed=1,
        engine="dense",
        tol=1e-7,
    )
    direct = dataclasses.replace(study, estimators={"ols": Estimator(solver="irls")})
    found, exact = (Simulator(each).run(0, 1500).columns["risk"] for each in (study, direct))
    assert found == pytest.approx(exact, rel=study.tol)


def test_a_nearly_square_least_norm_fit_that_has_strayed_is_not_taken_up_again():
    design, noise = Design(n=60, p=70, covariance="ar1", rho=0.5), Noise(StudentT(1.5), scale=1e-3)
    estimators = {"ols": Estimator(solver=["cg", "irls"])}
    study = Study(design=design, noise=noise, estimators=estimators)
    columns = Simulator(study).run(0, 150).columns
    assert not columns["status"].any()
    assert columns["risk"][0] == pytest.approx(columns["risk"][1], rel=study.tol)


@pytest.mark.parametrize(
    ("loss", "engine", "scale"),
    [(Squared(), "lazy", 0.01), (Huber(100), "lazy", 1), (Squared(), "dense", 0.003)],
    ids=["triangular", "lazy", "rough copy"],
)
def test_a_tiny_error_from_millions_of_rows(loss, engine, scale):
    lam, design = 5e-4, Design(n=2_000_000, p=4)
    estimators = {"lasso": Estimator(loss, Lasso(), lam=lam, solver="amp")}
    noise = Noise(Gaussian(), scale=scale)
    study = Study(design=design, noise=noise, estimators=estimators, engine=engine)
    replay = Simulator(study).replay(0, 0)
    # No residual leaves Huber's quadratic zone, so the fit's signs give the minimiser.
    used, exact = np.abs(replay.coef) > 1e-9, np.zeros(4)
    X = replay.X[:, used]
    pull = X.T @ replay.y - len(X) * lam * np.sign(replay.coef[used])
    exact[used] = np.linalg.solve(X.T @ X, pull)
    assert replay.risk == pytest.approx(np.mean((exact - replay.beta) ** 2), rel=study.tol)


def test_a_group_that_the_path_holds_at_zero_for_a_while():
    study = Study(
        design=Design(n=700, p=630, covariance="ar1", rho=0.9),
        noise=Noise(StudentT(1.5)),
        estimators={
            "fit": Estimator(Quantile(0.1), GroupLasso(3), 0.01857679097928992, solver="irls")
        },
        seed=59,
    )
    found, exact = (
        Simulator(dataclasses.replace(study, tol=tol)).replay(0, 1) for tol in (1e-5, 1e-9)
    )
    assert_same_draw(found, 1.565592)
    assert not exact.status and found.risk == pytest.approx(exact.risk, rel=1e-5)


def test_a_restart_at_the_centre_after_a_run_that_went_far_astray():
    design = Design(n=8, p=40, covariance="ar1", rho=0.5)
    noise = Noise(StudentT(1), winsorize=True, scale=2)
    study = by_message_passing(design, noise, LogCosh(), Lasso(), 3.1e-4, center="prior", seed=442)
    assert_accurate_on("astray", study)


def test_a_warm_start_that_is_wrong_only_along_a_nearly_singular_direction():
    design, noise = Design(n=132, p=132, rows_df=3), Noise(StudentT(1), scale=1e4)
    model, signal = (Squared(), Lasso(), [0.11, 0.17, 0.32, 0.35]), Signal(density=1)
    study = by_message_passing(design, noise, *model, signal=signal, seed=1003382)
    assert_accurate_on("singular", study)


def test_one_coefficient_under_a_loss_that_is_everywhere_nearly_flat():
    noise, model = Noise(Gaussian(), scale=1.6e9), (Power(1.4), Lasso(), [4.8e-4, 2.6e-3])
    study = by_message_passing(Design(n=88, p=1), noise, *model, seed=1003797)
    assert_accurate_on("one_column", study)


def test_an_edge_along_which_a_nearly_kinked_loss_barely_falls():
    study = Study(
        design=Design(n=82, p=41, covariance="ar1", rho=0.95),
        signal=Signal(density=1),
        noise=Noise(Gaussian(), scale=3.3e8),
        estimators={"fit": Estimator(Huber(1.5), Lasso(), 0.1, solver="irls")},
        seed=1002307,
    )
    assert_accurate_on("corner", study)


def test_a_long_step_along_an_intercept_that_no_residual_holds():
    estimator = Estimator(LogCosh(), Ridge(), 0.3588141210817143, solver="irls", intercept=True)
    study = Study(
        design=Design(n=44, p=44, covariance="ar1", rho=0.5, rows_df=3),
        signal=Signal(density=2 / 44, norm=0.14),
        noise=Noise(Gaussian(), scale=3.2e10),
        estimators={"fit": estimator},
        seed=1006011,
    )
    assert_accurate_on("flat_intercept", study)


def test_the_rounding_of_a_gram_matrix_under_a_huge_signal():
    study = Study(
        design=Design(n=37, p=37, covariance="ar1", rho=0.95, rows_df=3),
        signal=Signal(density=0, norm=7.8e7),
        noise=Noise(Gaussian(), scale=6),
        estimators={"fit": Estimator(solver="cd")},
        seed=1008630,
    )
    assert_accurate_on("gram_rounding", study)
