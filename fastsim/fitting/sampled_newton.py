"""Newton's method for a smooth loss on a very tall X, with one pass over X to each step.

The gradient is exact, so the answer is. The start and the Hessian come from samples of the rows,
and the Hessian is kept for as long as it works.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from fastsim.fitting.ladder import Fit, climb, fit_sample
from fastsim.fitting.moments import factorise_gram
from fastsim.fitting.on_arrays import FULL
from fastsim.jit.compiler import kernel
from fastsim.jit.matrices import Matrix, add_row_dots, add_weighted_rows, as_matrix, weighted_gram
from fastsim.jit.vectors import Table, Vector, assign, dot
from fastsim.losses import Loss, Squared
from fastsim.losses.compiled import CompiledLoss, apply, compile_loss
from fastsim.losses.loops import Loop
from fastsim.penalties import Shrinkage
from fastsim.solvers.catalogue import PANEL_ROWS
from fastsim.solvers.shrinkage import penalty_value

# A Hessian from this many rows for each column cuts the excess objective about 300-fold a step.
ROWS_PER_COLUMN = 500
LARGEST_STRIDE = 8
STEP_LIMIT = 12
# A step that leaves more of the excess than this calls for a new Hessian, from every row.
SLOW = 0.05


class Survey(NamedTuple):
    """The objective at one fit, and the loss's `pull` on it, Xᵀψ/n.

    `scale` is Σψ²/ΣL″: like the objective in size, but no outlier can inflate it.
    """

    coef: Vector
    objective: float
    scale: float
    pull: Vector
    curvatures: Vector


@np.errstate(all="ignore")
def fit_by_sampled_newton(X: Table, y: Vector, loss: Loss, shrinkage: Shrinkage) -> Fit | None:
    """The fit, or None if whole steps do not converge, as when few rows have any curvature."""
    (n, p), matrix = X.shape, as_matrix(X)
    survey = partial(_survey, matrix, y, compile_loss(loss), shrinkage)
    start = fit_sample(X, y, loss, shrinkage, math.isqrt(n * p))
    if not start.coef.any():  # So strong a penalty leaves a working set little to do.
        return None
    here, stride = survey(start.coef), min(max(n // (ROWS_PER_COLUMN * p), 1), LARGEST_STRIDE)
    factor, last_fall = _hessian_factor(matrix, here.curvatures, stride), math.inf
    for count in range(1, STEP_LIMIT + 1):
        if factor is None:
            factor = _hessian_factor(matrix, here.curvatures, 1)
        if factor is None:
            return None
        fit, fall = _step(factor, here, shrinkage)
        if not (fit.converged and math.isfinite(here.objective)):
            return None
        if fall <= FULL.objective * min(here.objective, here.scale):
            return fit._replace(
                iterations=start.iterations + count, objective=here.objective - fall
            )
        before, here = here, survey(fit.coef)
        if not here.objective <= before.objective * (1 + FULL.objective):
            return None
        factor, last_fall = factor if fall < SLOW * last_fall else None, fall
    return None


def _hessian_factor(matrix: Matrix, curvatures: Vector, stride: int) -> Table | None:
    """The Cholesky factor of XᵀL″X/n, estimated from every `stride`th panel."""
    factor = _sampled_gram(*matrix, curvatures, stride)
    return factor if factorise_gram(factor) else None


def _step(factor: Table, here: Survey, shrinkage: Shrinkage) -> tuple[Fit, float]:
    """Minimise the quadratic model, written as p rows of least squares; also return its fall."""
    coef, root = here.coef, math.sqrt(len(factor))
    whitened = lapack.dtrtrs(factor.T, here.pull, trans=True)[0]
    fit = climb(root * factor.T, root * (coef @ factor + whitened), Squared(), shrinkage)
    return fit, whitened @ whitened / 2 + _penalty(shrinkage, coef) - fit.objective


def _survey(
    matrix: Matrix, y: Vector, loss: CompiledLoss, shrinkage: Shrinkage, coef: Vector
) -> Survey:
    pull, curvatures = np.zeros(len(coef)), np.empty(len(y))
    total, scale = _sweep(*matrix, y, loss, coef, pull, curvatures)
    objective = total / len(y) + _penalty(shrinkage, coef)
    return Survey(coef, objective, scale, pull / len(y), curvatures)


@kernel
def _penalty(shrinkage: Shrinkage, coef: Vector) -> float:
    return penalty_value(shrinkage, coef)


@kernel
def _sweep(
    data: Table,
    flipped: bool,
    y: Vector,
    loss: CompiledLoss,
    coef: Vector,
    pull: Vector,
    curvatures: Vector,
) -> tuple[float, float]:
    """Add Xᵀψ to `pull` and fill L″; return ΣL and the scale. Each panel is used while cached."""
    matrix, scratch, negated = Matrix(data, flipped), np.empty((2, PANEL_ROWS)), np.empty_like(coef)
    assign(negated, -1.0, coef)
    total = squares = bend = 0.0
    for first in range(0, y.size, PANEL_ROWS):
        part = curvatures[first : first + PANEL_ROWS]
        residual, score = scratch[0, : part.size], scratch[1, : part.size]
        assign(residual, 1.0, y[first:])
        add_row_dots(matrix, first, negated, residual)
        total += apply(loss, Loop.VALUE, residual, 0.0, score, score)[0]
        bend += apply(loss, Loop.DERIVATIVES, residual, 0.0, score, part)[0]
        squares += dot(score, score)
        add_weighted_rows(matrix, first, score, pull)
    return total, squares / bend


@kernel
def _sampled_gram(data: Table, flipped: bool, weights: Vector, stride: int) -> Table:
    p = data.shape[0 if flipped else 1]
    roots, gram, count = np.zeros(weights.size), np.zeros((p, p)), 0
    for first in range(0, weights.size, stride * PANEL_ROWS):
        for i in range(first, min(first + PANEL_ROWS, weights.size)):
            roots[i] = math.sqrt(weights[i])
            count += 1
    panel = np.empty(PANEL_ROWS * p)
    weighted_gram(Matrix(data, flipped), roots, np.arange(p), panel, PANEL_ROWS, gram)
    for j in range(p):
        assign(gram[j], 1 / count, gram[j])
    return gram
