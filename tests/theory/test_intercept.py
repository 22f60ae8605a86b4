import dataclasses

import pytest
from scipy.stats import norm

from fastsim.losses import Huber, Quantile, Squared
from fastsim.model.noise import Pareto, StudentT
from fastsim.penalties import Lasso, Ridge
from fastsim.theory.predict import predict_cell
from tests.theory.cells import cell_of, error_of
from tests.theory.simulations import agrees, huber_errors, pareto


@pytest.mark.parametrize("level", [0.1, 0.5, 0.95])
def test_quantile_regression_has_its_classical_variance(level):
    variance = level * (1 - level) / norm.pdf(norm.ppf(level)) ** 2
    error = error_of(10**6, 1, Quantile(level), intercept=True)
    assert error == pytest.approx(variance / 10**6, rel=1e-3)


@pytest.mark.parametrize("loss", [Squared(), Huber(1)], ids=repr)
def test_a_symmetric_loss_under_smooth_symmetric_noise_needs_no_intercept(loss):
    options = {"loss": loss, "penalty": Lasso(), "lam": 0.1, "law": StudentT(5)}
    assert error_of(intercept=True, **options) == pytest.approx(error_of(**options), rel=1e-7)


def test_a_gap_in_the_noise_sends_the_intercept_to_its_edge():
    cell = cell_of(200, 20, Huber(1.345), Ridge(), Pareto(1.5), scale=10, lam=0.3, intercept=True)
    simulated = huber_errors(cell, pareto, 400)
    assert agrees(predict_cell(cell, 1), simulated)
    assert not agrees(predict_cell(dataclasses.replace(cell, intercept=False), 1), simulated)
