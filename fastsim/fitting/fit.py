"""`fit`: the simulator's solvers on a caller's own arrays."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from fastsim.errors import ConvergenceWarning, InputError
from fastsim.fitting.arguments import as_numbers, as_vector, checked_model, require_finite
from fastsim.fitting.ladder import Fit, climb
from fastsim.fitting.moments import fit_by_moments
from fastsim.fitting.near_kink import fit_near_kink
from fastsim.fitting.row_span import fit_in_row_span, fit_wide_least_squares
from fastsim.fitting.sampled_newton import fit_by_sampled_newton
from fastsim.jit.vectors import Table, Vector
from fastsim.losses import Absolute, Loss, Quantile, Squared
from fastsim.losses.compiled import compile_loss
from fastsim.penalties import Penalty, Shrinkage
from fastsim.solvers.catalogue import is_sharp

# With fewer rows than these, a tall or a wide X costs less to fit than to shrink.
TALL_ROWS, WIDE_ROWS = 5000, 100
# Up to this p, a least-squares solve is quicker than the setting up of a solver.
FEW_COLUMNS = 32
# Passes over an X this small are too quick to be worth saving.
CACHED_ENTRIES = 100_000


def fit(
    X: ArrayLike,
    y: ArrayLike,
    loss: Loss | None = None,
    penalty: Penalty | None = None,
    lam: float | None = None,
    center: ArrayLike | None = None,
    solver: str = "auto",
) -> Fit:
    """Minimise (1/n) Σ loss(yᵢ − xᵢᵀβ) + lam·penalty(β − center), to about 1e-9 in the objective.

    X is n × p, and no intercept is added. The loss defaults to `Squared()`; with no penalty and
    p > n that gives the fit nearest the centre. `solver` is auto, cd, irls or cg, and IRLS finishes
    any fit that another cannot. A `ConvergenceWarning` says if that fails too.
    """
    try:
        loss, shrinkage = checked_model(loss, penalty, lam)
    except TypeError:  # An argument that cannot be hashed is about to be refused.
        loss, shrinkage = checked_model.__wrapped__(loss, penalty, lam)
    if not loss.is_built_in():
        compile_loss(loss)
    if not isinstance(solver, str):
        raise InputError(f"solver = {solver!r} is not allowed; use one of auto, cd, irls, cg")
    X = as_numbers("X", X)
    if X.ndim != 2 or not X.size:
        raise InputError(f"X has shape {X.shape}; it must have rows and columns, at least one each")
    n, p = X.shape
    response = as_vector("y", y, n, "row")
    origin = None if center is None else as_vector("center", center, p, "column")
    target = response if origin is None else _residuals(X, response, origin)

    result = _shortcut(X, target, loss, shrinkage) if solver == "auto" else None
    result = result or climb(X, target, loss, shrinkage, solver)
    if not result.converged:
        for name, array in (("X", X), ("y", response), ("center", origin)):
            require_finite(name, array)
        message = f"the fit did not converge ({result.status}) in {result.iterations} iterations"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return result if origin is None else result._replace(coef=result.coef + origin)


@np.errstate(all="ignore")  # Data that is not finite is named once the fit has failed.
def _residuals(X: Table, y: Vector, coef: Vector) -> Vector:
    return y - X @ coef


def _shortcut(X: Table, y: Vector, loss: Loss, shrinkage: Shrinkage) -> Fit | None:
    """The converged fit by way of smaller problems, where the shape and the loss allow it.

    Each way gives up in silence on data that is not finite, which `fit` then names.
    """
    n, p = X.shape
    tall, wide = n > TALL_ROWS and n > 20 * p, n > WIDE_ROWS and p >= 3 * n
    if type(loss) is Squared:
        if tall or (shrinkage.l1 == 0 and p < n and p <= FEW_COLUMNS):
            return fit_by_moments(X, y, shrinkage)
        if wide and shrinkage.l1 == 0:
            return fit_wide_least_squares(X, y, shrinkage.l2)
    elif tall and type(loss) in (Absolute, Quantile):
        return fit_near_kink(X, y, loss, shrinkage)
    elif tall and X.size > CACHED_ENTRIES and not is_sharp(loss):
        return fit_by_sampled_newton(X, y, loss, shrinkage)
    elif wide and shrinkage.l1 == 0 < shrinkage.l2:
        return fit_in_row_span(X, y, loss, shrinkage)
    return None
