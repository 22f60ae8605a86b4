"""With a ridge the fit is Xᵀα, so a wide X is needed only through XXᵀ."""

import numpy as np
from scipy.linalg import solve_triangular

from fastsim.fitting.arrays import FULL, Objective, Solution, solve_arrays
from fastsim.fitting.moments import factorise_gram
from fastsim.jit.vectors import Table, Vector
from fastsim.losses import Loss

# With more rows, XXᵀ costs more than the products that a first-order solver usually takes.
MOST_ROWS = 1000


@np.errstate(all="ignore")
def in_row_span(X: Table, y: Vector, objective: Objective) -> Solution | None:
    """Fit n coefficients to L, where XXᵀ = LLᵀ. L is X in an orthonormal basis of its rows.

    An intercept's column is among those, with a penalty, and is added again without one.
    """
    n = len(y)
    if n > MOST_ROWS or _ridge_dominates(X, y, objective.loss, objective.shrinkage.l2):
        return None
    gram = X @ X.T
    if not factorise_gram(gram):
        return None
    lower = np.tril(gram)
    columns = np.c_[lower, np.ones(n)] if objective.intercept else lower
    fit = solve_arrays(columns, y, objective, "auto", FULL)
    coef = solve_triangular(lower.T, fit.coef[:n], check_finite=False) @ X
    coef[-1] += fit.coef[n:].sum()
    return fit._replace(coef=coef)


def _ridge_dominates(X: Table, y: Vector, loss: Loss, ridge: float) -> bool:
    """Whether the fit can barely move a typical residual, so that a few products will find it."""
    size, rows = float(np.median(np.abs(y))), X[:: len(y) // 4]
    reach = loss.score(size) * np.sum(rows * rows) / (len(rows) * len(y) * ridge)
    return bool(3 * reach < size)
