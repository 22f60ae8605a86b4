"""With ridge or no penalty the fit is Xᵀα, so a wide X is needed only through XXᵀ."""

import math

import numpy as np
from scipy.linalg import lapack, solve_triangular

from fastsim.fitting.arrays import FULL, Objective, Solution, solve_arrays
from fastsim.fitting.moments import factorise_gram
from fastsim.jit.vectors import Table, Vector
from fastsim.losses import Loss


@np.errstate(all="ignore")
def in_row_span(X: Table, y: Vector, objective: Objective) -> Solution | None:
    """Fit n coefficients to L, where XXᵀ = LLᵀ. L is X in an orthonormal basis of its rows.

    An intercept's column is among those, with a penalty, and is added again without one.
    """
    n = len(y)
    if _ridge_dominates(X, y, objective.loss, objective.shrinkage.l2):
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


@np.errstate(all="ignore")
def by_single_precision(X: Table, y: Vector, objective: Objective) -> Solution | None:
    """Solve (XXᵀ + nλ)α = y by a float32 factor, which takes half the time to make.

    Each round in float64 cuts the defect by the same factor, so the last need not be measured.
    """
    if objective.intercept:  # Its column is at right angles to the others, so it fits the mean.
        y = y - (mean := y.mean())
    single, ridge = X.astype(np.float32), len(y) * objective.shrinkage.l2
    gram = single @ single.T
    gram.flat[:: len(y) + 1] += ridge
    factor, failed = lapack.spotrf(gram.T, lower=True, clean=False, overwrite_a=True)
    factor, dual, defect, size = factor.astype(float), np.zeros(len(y)), y, np.linalg.norm(y)
    for done in range(0 if failed else 4):
        dual += lapack.dpotrs(factor, defect, lower=True)[0]
        coef = dual @ X
        if done and (np.linalg.norm(defect) / size) ** (1 + 1 / done) < 1e-12:
            coef[-1] = mean if objective.intercept else coef[-1]
            squares = np.einsum("ij,ij->j", single, single).astype(float)
            return Solution(coef, 0, 1, math.nan, math.nan, "irls", ridge * dual, squares)
        defect = y - X @ coef - ridge * dual
    return None
