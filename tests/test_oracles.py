"""The oracle is the judge of every solver, so it is itself held to known answers."""

import numpy as np
import pytest
from sklearn import linear_model

from fastsim.losses import Absolute, Huber, LogCosh, Power, Quantile, Squared
from fastsim.penalties import ElasticNet, GroupLasso, Lasso
from tests import oracles


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((30, 10))
    return X, X[:, 0] + rng.standard_t(1.5, 30)


def test_elastic_net_matches_scikit_learn(data):
    model = linear_model.ElasticNet(alpha=0.2, l1_ratio=0.3, fit_intercept=False, tol=1e-14)
    found = oracles.solve(*data, Squared(), ElasticNet(0.3), 0.2)
    np.testing.assert_allclose(found, model.fit(*data).coef_, atol=1e-10)


def test_quantile_lasso_matches_scikit_learn(data):
    model = linear_model.QuantileRegressor(quantile=0.8, alpha=0.05, fit_intercept=False)
    found = oracles.solve(*data, Quantile(0.8), Lasso(), 0.05)
    np.testing.assert_allclose(found, model.fit(*data).coef_, atol=1e-9)


@pytest.mark.parametrize("loss", [Huber(1.5), Absolute(), LogCosh(), Power(1.3)], ids=repr)
def test_the_polish_only_refines_the_answer_of_cvxpy(data, loss):
    problem = (*data, loss, GroupLasso(4), 0.05)
    from_nothing = oracles.solve(*problem, start=np.zeros(10))
    np.testing.assert_allclose(from_nothing, oracles.solve_conic(*problem), atol=1e-3)
    np.testing.assert_allclose(from_nothing, oracles.solve(*problem), atol=1e-10)


def test_an_answer_that_is_not_optimal_is_not_certified(data, monkeypatch):
    monkeypatch.setattr(oracles.Multipliers, "advance", lambda *_: False)
    with pytest.raises(oracles.UncertifiedError, match="optimality conditions"):
        oracles.solve(*data, Huber(1.5), Lasso(), 0.05)
