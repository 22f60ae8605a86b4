"""Fits whose steps become short while they are still far from the minimiser."""

from fastsim.losses import Huber, Quantile
from fastsim.model.noise import Contaminated, Pareto, Stable
from fastsim.penalties import ElasticNet, Lasso
from fastsim.study import Design, Estimator, Noise, Signal, Study
from tests.simulate.test_accuracy import assert_accurate


def assert_accurate_by_message_passing(design, noise, *model, center="origin", **settings):
    estimators = {"fit": Estimator(*model, center=center, solver="amp")}
    study = Study(design=design, noise=noise, estimators=estimators, engine="dense", **settings)
    assert_accurate(study, replications=2)


def test_a_warm_start_at_which_no_residual_is_in_the_curved_zone():
    design = Design(n=135, gamma=0.95, covariance="ar1", rho=-0.7)
    noise = Noise(Pareto(0.5), winsorize=True, scale=[3.2e5, 7.3e5])
    assert_accurate_by_message_passing(
        design, noise, Huber(1.5), Lasso(), 2.3e-4, center="prior", seed=847
    )


def test_a_risk_that_creeps_down_more_slowly_than_the_mean_field_says():
    design = Design(n=136, gamma=0.9, covariance="ar1", rho=0.5, entries="uniform")
    noise = Noise(Contaminated(0.1, 100), winsorize=True, scale=0.043)
    assert_accurate_by_message_passing(design, noise, Huber(0.1), ElasticNet(0.5), 0.029, seed=488)


def test_float32_rounding_that_a_nearly_linear_program_magnifies():
    design = Design(n=101, gamma=0.5, entries="uniform")
    noise = Noise(Stable(1.2), winsorize=True, scale=0.6)
    model = Quantile(0.1), ElasticNet(0.5), [8.2e-4, 2.4, 3.8]
    assert_accurate_by_message_passing(design, noise, *model, signal=Signal(density=1), seed=288)
