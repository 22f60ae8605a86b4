"""What the theory needs to know of Σ's eigenvalues, of which some may be zero."""

import functools
from typing import NamedTuple

import numpy as np

from fastsim.model.covariance import AR1, Covariance, Equicorrelated
from fastsim.theory.quadrature import Array

_MOST_DIRECTIONS = 32
_TIMES_THE_MEDIAN, _LEAST_SHARE = 4, 1 / 64


def eigenvalues_of(covariance: Covariance) -> Array:
    """The eigenvalues, with zero for any that rounding made negative."""
    return np.maximum(covariance.eigenvalues, 0)


def is_singular(covariance: Covariance) -> bool:
    """Whether some direction has no variance."""
    return bool(covariance.eigenvalues.min() <= 0)


class Directions(NamedTuple):
    """Some of Σ's eigenvalues, and their eigenvectors as columns."""

    values: Array
    vectors: Array


@functools.lru_cache(maxsize=4)
def dominant_directions(covariance: Covariance) -> Directions | None:
    """The leading eigenvalues that stand out, if one can keep the error from concentrating.

    Its share of the error is largest under a strong ridge, where it is its share of tr Σ².
    """
    eigenvalues = eigenvalues_of(covariance)
    order = np.argsort(-eigenvalues, kind="stable")
    median, leading = eigenvalues[order[len(order) // 2]], order[:_MOST_DIRECTIONS]
    leading = leading[eigenvalues[leading] > _TIMES_THE_MEDIAN * median]
    if not leading.size or _LEAST_SHARE * np.sum((eigenvalues / eigenvalues.max()) ** 2) > 1:
        return None
    if isinstance(covariance, AR1):
        vectors = _leading_vectors(covariance, len(leading))
    elif isinstance(covariance, Equicorrelated) or covariance.eigenvectors is None:
        # The change of basis is a reflection or none, and so is its own inverse.
        axes = np.equal.outer(leading, np.arange(covariance.p)).astype(float)
        vectors = covariance.to_eigenbasis(axes).T
    else:
        vectors = covariance.eigenvectors[:, leading]
    return Directions(eigenvalues[leading], vectors)


def _leading_vectors(covariance: AR1, count: int) -> Array:
    """From the tridiagonal inverse, so that no p × p array is formed."""
    from scipy.linalg import eigh_tridiagonal

    rho, p = covariance.rho, covariance.p
    diagonal = np.full(p, 1 + rho**2)
    diagonal[[0, -1]] = 1
    beside = np.full(p - 1, -rho)
    return eigh_tridiagonal(diagonal, beside, select="i", select_range=(0, count - 1))[1]
