"""With ridge or no penalty the fit is Xᵀα, so a wide X is needed only through XXᵀ."""

import numpy as np
from scipy.linalg import lapack

from fastsim.fitting.ladder import Fit, climb, solved_directly
from fastsim.fitting.moments import factorise_gram
from fastsim.fitting.on_arrays import FULL
from fastsim.jit.vectors import Table, Vector
from fastsim.losses import Loss
from fastsim.losses.compiled import vectorised
from fastsim.penalties import Shrinkage

# With more rows, XXᵀ costs more than the products that a first-order solver usually takes.
MOST_ROWS = 1000
REFINEMENTS = 6


@np.errstate(all="ignore")
def fit_in_row_span(X: Table, y: Vector, loss: Loss, shrinkage: Shrinkage) -> Fit | None:
    """Fit n coefficients to L, where XXᵀ = LLᵀ. L is X in an orthonormal basis of its rows."""
    if len(y) > MOST_ROWS or _ridge_dominates(X, y, loss, shrinkage.l2):
        return None
    gram = X @ X.T
    if not factorise_gram(gram):
        return None
    fit = climb(np.tril(gram), y, loss, shrinkage)
    coef = lapack.dtrtrs(gram.T, fit.coef)[0] @ X
    # A kink turns the rounding of XXᵀ into objective at first order, so X has the last word.
    objective = float(vectorised(loss).value(y - X @ coef).mean() + shrinkage.l2 * coef @ coef / 2)
    agrees = abs(objective - fit.objective) <= FULL.objective * objective
    return fit._replace(coef=coef, objective=objective) if fit.converged and agrees else None


def _ridge_dominates(X: Table, y: Vector, loss: Loss, ridge: float) -> bool:
    """Whether the fit can barely move a typical residual, so that a few products will find it."""
    size, rows = float(np.median(np.abs(y))), X[:: len(y) // 4]
    reach = loss.score(size) * np.sum(rows * rows) / (len(rows) * len(y) * ridge)
    return bool(3 * reach < size)


@np.errstate(all="ignore")
def fit_wide_least_squares(X: Table, y: Vector, ridge: float) -> Fit | None:
    """Solve (XXᵀ + n·ridge)α = y by a float32 factor, which takes half the time to make.

    The defect is measured and removed in float64. Half its mean square is the duality gap.
    """
    n = len(y)
    if n > MOST_ROWS and ridge > 0:
        return None
    single = X.astype(np.float32)
    gram = single @ single.T
    gram.flat[:: n + 1] += n * ridge
    factor, failed = lapack.spotrf(gram.T, lower=True, clean=False, overwrite_a=True)
    factor, dual, defect = factor.astype(float), np.zeros(n), y
    for _ in range(0 if failed else REFINEMENTS):
        dual += lapack.dpotrs(factor, defect, lower=True)[0]
        coef = dual @ X
        residual = y - X @ coef
        defect = residual - n * ridge * dual
        allowed = max(FULL.coef**2 * (residual @ residual), 1e-22 * (y @ y))
        if defect @ defect < allowed < np.inf:
            objective = float(residual @ residual / n + ridge * (coef @ coef)) / 2
            return solved_directly(coef, objective)
    return None
