"""The squared loss depends on the data only through XᵀX and Xᵀy, which one pass gives."""

import math

import numpy as np

from fastsim.fitting.arrays import FULL, Objective, Solution, solve_arrays
from fastsim.jit.compiler import kernel
from fastsim.jit.factors import add_moments, finish_factor, solve_lower
from fastsim.jit.matrices import MatrixView, as_matrix
from fastsim.jit.vectors import Table, Vector

# Below this conditioning, a Gram matrix has lost digits that the fit needs.
WELL_CONDITIONED = 1e-4


@kernel
def factorise_gram(gram: Table) -> bool:
    """Leave the Cholesky factor in the lower triangle; return whether it can be relied on."""
    return finish_factor(gram, False, np.empty(len(gram))) > WELL_CONDITIONED


def by_moments(X: Table, y: Vector, objective: Objective) -> Solution | None:
    """Fit p rows whose mean squared residual differs from the data's by a constant.

    Gives None if squaring the data would lose digits.
    """
    n, p = X.shape
    factor, response = np.zeros((p, p)), np.zeros(p)
    if not _reduce(*as_matrix(X), y, factor, response):
        return None
    rows = math.sqrt(p / n) * factor.T
    fit = solve_arrays(rows, math.sqrt(p / n) * response, objective, "auto", FULL)
    return fit._replace(scores=np.empty(0), squares=np.sum(factor * factor, axis=1))


@kernel
def _reduce(data: Table, flipped: bool, y: Vector, factor: Table, response: Vector) -> bool:
    add_moments(MatrixView(data, flipped), y, factor, response)
    is_sound = factorise_gram(factor)
    solve_lower(factor, response, False)
    return is_sound
