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


def assert_close_in_own_units(covariance, matrix):
    deviations = np.sqrt(matrix.diagonal())
    root, factor, vectors = (
        covariance.symmetric_root(),
        covariance.factor(),
        covariance.eigenvectors,
    )
    rebuilt = (vectors * covariance.eigenvalues) @ vectors.T
    for actual in (covariance.matrix(), root @ root.T, factor @ factor.T, rebuilt):
        assert np.all(np.abs(actual - matrix) <= 1e-8 * np.outer(deviations, deviations))
    np.testing.assert_allclose(vectors.T @ vectors, np.eye(len(matrix)), atol=1e-13)


@pytest.mark.parametrize("decades", [1, 3, 4.9, 11, 23])
def test_mixed_units_cost_no_digits(decades):
    correlation = AR1(12, 0.7).matrix()
    units = np.random.default_rng(0).permutation(np.logspace(0, -decades, 12))
    matrix = correlation * np.outer(units, units)
    covariance = Matrix(matrix)
    assert_close_in_own_units(covariance, matrix)
    # The determinant sees every eigenvalue's relative error, and has a closed form.
    expected = 11 * np.log(1 - 0.7**2) + 2 * np.log(units).sum()
    assert np.log(covariance.eigenvalues).sum() == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("decades", [0, 4, 11])
@pytest.mark.parametrize("rank", [1, 4, 9])
def test_null_eigenvalues_are_exactly_zero(rank, decades):
    rng = np.random.default_rng(rank)
    factor = (
        rng.standard_normal((10, rank)) * rng.permutation(np.logspace(0, -decades, 10))[:, None]
    )
    factor[3] = 0
    covariance = Matrix(factor @ factor.T)
    assert covariance.rank == rank
    assert np.sign(covariance.eigenvalues).tolist() == [0] * (10 - rank) + [1] * rank
    assert_close_in_own_units(covariance, factor @ factor.T)
