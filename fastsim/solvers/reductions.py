"""Exact ways to shrink a problem with far more rows than columns, before any solver sees it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastsim.jit.compiler import kernel
from fastsim.jit.matrices import Matrix, add_moments, as_matrix, cholesky
from fastsim.jit.vectors import Table, Vector

# Below this pivot share, squaring the columns would cost digits that the fit needs.
WELL_CONDITIONED = 1e-5


class Data(NamedTuple):
    """A design and its response."""

    X: Table
    y: Vector


def compressed(data: Data) -> Data | None:
    """p + 1 rows with the same mean squared residual at every fit, unless that loses digits."""
    n, p = data.X.shape
    factor = np.zeros((p + 1, p + 1))
    if not _factorise_moments(*as_matrix(data.X), data.y, factor) > WELL_CONDITIONED:
        return None
    rows = math.sqrt((p + 1) / n) * np.tril(factor).T
    return Data(rows[:, :p].copy(), rows[:, p].copy())


@kernel
def _factorise_moments(data: Table, flipped: bool, response: Vector, out: Table) -> float:
    add_moments(Matrix(data, flipped), response, out)
    return cholesky(out, np.empty(len(out)))


def fit_near_kink(data: Data, solve: Callable[[Data, float], Vector | None]) -> Vector | None:
    """Fit a loss that is linear on each side of its kink, from the rows that end up near it.

    A sample's fit shows which rows are surely above and which below. Each of those two sets acts
    as its one summed row, as long as no member changes side (Portnoy and Koenker, 1997). `solve`
    takes the data and the factor by which their mean loss is too large.
    """
    X, y = data
    n, p = X.shape
    sample = round(0.6 * math.sqrt(p) * n ** (2 / 3))
    if 4 * sample > n or (coef := solve(Data(X[:: n // sample], y[:: n // sample]), 1.0)) is None:
        return None
    residual, crossed = y - X @ coef, np.zeros(n, bool)
    for kept in (3 * sample // 2, sample // 2, sample // 2, sample, 2 * sample):
        near = crossed | (np.abs(residual) <= np.partition(np.abs(residual), kept)[kept])
        sides = np.array([(residual > 0) & ~near, (residual < 0) & ~near], dtype=float)
        reduced = Data(np.vstack([X[near], sides @ X]), np.concatenate([y[near], sides @ y]))
        if (coef := solve(reduced, n / len(reduced.y))) is None:
            return None
        before, residual = residual, y - X @ coef
        crossed = ~near & (residual * before < 0)
        if not crossed.any():
            return coef
    return None
