import numpy as np
import pytest
from scipy import linalg

from fastsim.model.covariance import AR1, Diagonal, Matrix

DENSE = np.cov(np.random.default_rng(0).standard_normal((6, 30)))
CASES = [
    *(
        (AR1(p, rho), linalg.toeplitz(rho ** np.arange(p)))
        for p in (1, 2, 41)
        for rho in (0.5, -0.9, 0.9999)
    ),
    (Diagonal([3.0, 1.0, 2.0]), np.diag([3.0, 1.0, 2.0])),
    (Matrix(DENSE), DENSE),
]


@pytest.mark.parametrize(("covariance", "matrix"), CASES)
def test_every_operation_agrees_with_the_plain_matrix(covariance, matrix):
    x = np.random.default_rng(1).standard_normal((3, covariance.p))
    basis = covariance.to_eigenbasis(np.eye(covariance.p))
    pairs = [
        (covariance.matrix(), matrix),
        (covariance.diagonal, np.diag(matrix)),
        (covariance.multiply(x), x @ matrix),
        (covariance.quadratic(x), np.diag(x @ matrix @ x.T)),
        (covariance.symmetric_root(), linalg.sqrtm(matrix)),
        (basis.T @ basis, np.eye(covariance.p)),
        (basis.T @ matrix @ basis, np.diag(covariance.eigenvalues)),
    ]
    for actual, expected in pairs:
        np.testing.assert_allclose(actual, expected, atol=1e-11)


def test_a_huge_ar1_has_the_right_traces_without_a_matrix():
    p, rho = 100_000, 0.95
    lags = np.arange(1, p)
    values = AR1(p, rho).eigenvalues
    assert values.sum() == pytest.approx(p, rel=1e-12)
    assert values @ values == pytest.approx(p + 2 * (p - lags) @ rho ** (2 * lags), rel=1e-12)


def test_equal_covariances_are_one_dictionary_key():
    same = {AR1(5, 0.5), AR1(5, 0.5), Matrix(DENSE), Matrix(DENSE.copy(order="F"))}
    assert len(same) == 2
    assert not same & {AR1(5, 0.6), Matrix(2 * DENSE)}
