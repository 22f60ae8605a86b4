"""The squared loss depends on the data only through [X y]ᵀ[X y], which one pass gives."""

import math

import numpy as np

from fastsim.fitting.ladder import Fit, climb, solved_directly
from fastsim.jit.compiler import kernel
from fastsim.jit.matrices import Matrix, add_moments, as_matrix, cholesky, solve_factored
from fastsim.jit.vectors import Table, Vector, assign
from fastsim.losses import Squared
from fastsim.penalties import Shrinkage

# Below this pivot share, a Gram matrix has lost digits that the fit needs.
WELL_CONDITIONED = 1e-5


@kernel
def factorise_gram(gram: Table) -> bool:
    """Leave the Cholesky factor in the lower triangle; return whether it can be relied on."""
    return cholesky(gram, np.empty(len(gram))) > WELL_CONDITIONED


def fit_by_moments(X: Table, y: Vector, shrinkage: Shrinkage) -> Fit | None:
    """The least-squares fit, or None if squaring the data would lose digits."""
    (data, flipped), (n, p) = as_matrix(X), X.shape
    if shrinkage.l1 == 0:
        coef = np.empty(p)
        objective = _solve_ridge(data, flipped, y, shrinkage.l2, coef)
        return solved_directly(coef, objective) if objective < math.inf else None
    factor = np.zeros((p + 1, p + 1))
    if not _factorise_moments(data, flipped, y, 0.0, factor):
        return None
    # These p + 1 rows have the same mean squared residual as the data, at every fit.
    rows = math.sqrt((p + 1) / n) * factor.T
    fit = climb(rows[:, :p].copy(), rows[:, p].copy(), Squared(), shrinkage)
    return fit if fit.converged else None


@kernel
def _factorise_moments(data: Table, flipped: bool, y: Vector, ridge: float, out: Table) -> bool:
    add_moments(Matrix(data, flipped), y, out)
    for j in range(len(out) - 1):
        out[j, j] += y.size * ridge
    return factorise_gram(out)


@kernel
def _solve_ridge(data: Table, flipped: bool, y: Vector, ridge: float, coef: Vector) -> float:
    """Fill `coef` and return its objective, or infinity.

    The moments take (coef, −1) to a multiple of the last axis, so solving for that axis finds it.
    """
    p = coef.size
    factor, solution = np.zeros((p + 1, p + 1)), np.zeros(p + 1)
    if not _factorise_moments(data, flipped, y, ridge, factor):
        return math.inf
    solution[p] = factor[p, p]
    solve_factored(factor, solution)
    assign(coef, -factor[p, p], solution)
    return factor[p, p] ** 2 / (2 * y.size)
