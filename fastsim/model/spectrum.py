"""Factors and eigenvalues of a covariance matrix that are right in each column's own units."""

import numpy as np
import scipy  # It loads linalg at first use, which a study without a matrix is spared.
from numpy.typing import NDArray

Array = NDArray[np.float64]

# An eigenvalue of the correlations under this share of their Frobenius norm is zero to rounding.
NULL = 1e-13
# eigh errs by 1e-16 of the largest eigenvalue, so up to this ratio the least keeps 8 digits.
EIGH_CONDITION = 1e8
# Variances within this ratio cost eigh at most two digits more than any other method loses.
EVEN_VARIANCES = 100.0
# An ordinary SVD of a factor loses the root of this ratio; Jacobi's loses nothing, but is slow.
SVD_VARIANCES = 1e10


def correlations(matrix: Array) -> Array:
    """The matrix scaled to a unit diagonal. The row of a column without variance stays zero."""
    deviations = np.sqrt(matrix.diagonal())
    deviations[deviations == 0] = 1
    scaled = matrix / deviations
    scaled /= deviations[:, None]
    return scaled


def is_definite(matrix: Array, slack: Array | None = None) -> bool:
    """Whether the correlations' eigenvalues clear rounding, with `slack` added to the diagonal."""
    scaled = correlations(matrix)
    shift = -_null_level(scaled) if slack is None else slack
    np.fill_diagonal(scaled, scaled.diagonal() + shift)
    return scipy.linalg.lapack.dpotrf(scaled.T, lower=True, clean=False, overwrite_a=True)[1] == 0


def semidefinite_factor(matrix: Array) -> Array:
    """A p × rank factor of the matrix less its correlations' null and negative eigenvalues.

    Each row is scaled to the column's standard deviation, so the variances stay as given.
    """
    varying = matrix.diagonal() > 0
    scaled = correlations(matrix[np.ix_(varying, varying)])
    values, vectors = np.linalg.eigh(scaled)
    kept = values > _null_level(scaled)
    rows = vectors[:, kept] * np.sqrt(values[kept])
    factor = np.zeros((len(matrix), rows.shape[1]))
    factor[varying] = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    return factor * np.sqrt(matrix.diagonal())[:, None]


def plain_spectrum(matrix: Array) -> tuple[Array, Array] | None:
    """A definite matrix's eigenvalues and eigenvectors by eigh, or None if its units spoil them."""
    spread = matrix.diagonal().max() / matrix.diagonal().min()
    if spread > EIGH_CONDITION:  # The condition number is at least the spread.
        return None
    values, vectors = np.linalg.eigh(matrix)
    condition = 1 / NULL if spread <= EVEN_VARIANCES else EIGH_CONDITION
    return (values, vectors) if values[0] * condition > values[-1] else None


def factored_spectrum(factor: Array) -> tuple[Array, Array]:
    """The eigenvalues of RRᵀ, least first and exactly 0 past R's width, and its eigenvectors."""
    p, rank = factor.shape
    varying = factor.any(axis=1)
    constant = p - int(varying.sum())
    roots, left = _left_singular(factor[varying])
    values, vectors = np.zeros(p), np.zeros((p, p))
    values[p - rank :] = roots[::-1] ** 2
    # Kept out of the SVD, a column without variance picks up no rounding from the others.
    vectors[~varying, :constant] = np.eye(constant)
    vectors[varying, constant:] = left[:, ::-1]
    return values, vectors


def _null_level(scaled: Array) -> float:
    return NULL * float(np.linalg.norm(scaled))


def _left_singular(factor: Array) -> tuple[Array, Array]:
    """The singular values, largest first, and a full basis of left singular vectors."""
    variances = np.sum(factor**2, axis=1)
    if variances.max() <= SVD_VARIANCES * variances.min():
        left, roots, _ = np.linalg.svd(factor)
        return roots, left
    # In LAPACK's letters: pivot rows and columns (F), all of U (F), V (V), no value is cut to zero
    # (N), no transposing (N) and no perturbing (N).
    roots, left, _, scaling, _, failed = scipy.linalg.lapack.dgejsv(
        factor, joba=2, jobu=1, jobv=0, jobr=0, jobt=0, jobp=0
    )
    if failed:
        raise np.linalg.LinAlgError("Jacobi's SVD of the covariance did not converge")
    return roots * (scaling[0] / scaling[1]), left
