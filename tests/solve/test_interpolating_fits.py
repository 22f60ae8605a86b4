"""Wide fits with so small a lasso that IRLS's weights span more than float64's digits."""

import numpy as np
import pytest

import fastsim
from fastsim import Absolute, ElasticNet, GroupLasso, Lasso, Power
from tests import oracles

pytestmark = pytest.mark.filterwarnings("error::fastsim.errors.ConvergenceWarning")

SHAPES = {
    "plain": lambda X, y: (X, y),
    "fortran": lambda X, y: (np.asfortranarray(X), y),
    "repeated rows": lambda X, y: (np.r_[X, X[:3]], np.r_[y, y[:3]]),
    "far from centred": lambda X, y: (X + 100, y),
}


def assert_least(X, y, loss, penalty, lam):
    coef = fastsim.fit(X, y, loss=loss, penalty=penalty, lam=lam, solver="irls").coef
    exact = oracles.solve(X, y, loss, penalty, lam, start=coef)
    # Half the default `tol`, which is what keeps a risk within it.
    assert np.linalg.norm(coef - exact) < 5e-6 * np.linalg.norm(exact)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("loss", "penalty"),
    [(Absolute(), GroupLasso(3)), (Absolute(), ElasticNet(0.9999)), (Power(1.05), Lasso())],
    ids=str,
)
def test_the_coefficients_are_the_minimisers(loss, penalty, shape):
    rng = np.random.default_rng(0)
    for _ in range(4):
        X, y = SHAPES[shape](rng.standard_normal((20, 50)), rng.standard_t(1.5, 20))
        assert_least(X, y, loss, penalty, 2e-5)


def test_more_columns_than_one_panel_holds():
    rng = np.random.default_rng(1)
    X, y = rng.standard_normal((36, 300)), rng.standard_t(1.5, 36)
    assert_least(X, y, Absolute(), GroupLasso(7), 1e-4)
