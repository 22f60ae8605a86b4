"""`fit`: the simulator's solvers on a caller's own arrays."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastsim.errors import ConvergenceWarning, InputError
from fastsim.fitting.arguments import (
    as_numbers,
    as_vector,
    checked_objective,
    require_finite,
    require_unique,
    with_weights,
)
from fastsim.fitting.arrays import FULL, NO_START, Objective, Solution, solve_arrays
from fastsim.fitting.fewer_rows import from_sample, near_kink
from fastsim.fitting.moments import by_moments
from fastsim.fitting.orthogonal import in_orthogonal_basis
from fastsim.fitting.row_span import by_single_precision, in_row_span
from fastsim.jit.vectors import Table, Vector
from fastsim.losses import Loss
from fastsim.losses.compiled import compile_loss
from fastsim.losses.traits import is_piecewise_linear, is_sharp
from fastsim.penalties import Penalty
from fastsim.status import Status

# With fewer rows than these, a tall or a wide X costs less to fit than to shrink.
TALL_ROWS, WIDE_ROWS = 5000, 100
# With more rows, XXᵀ costs more than the products that a first-order solver usually takes.
MOST_WIDE_ROWS = 1000
_LABELS = [status.label for status in Status]


class Fit(NamedTuple):
    """The minimiser, and how it was reached. `solver` is the one that finished the fit.

    `backward_error` is how far the data would have to move, relatively, for it to be exact.
    """

    coef: Vector
    converged: bool
    iterations: int
    objective: float
    status: str
    solver: str
    intercept: float
    backward_error: float

    def predict(self, X: ArrayLike) -> Vector:
        """The fitted value for each row of X."""
        X = as_numbers("X", X)
        if X.ndim not in (1, 2) or X.shape[-1] != self.coef.size:
            raise InputError(f"X has shape {X.shape}; each row must have {self.coef.size} values")
        return X @ self.coef + self.intercept


def fit(
    X: ArrayLike,
    y: ArrayLike,
    loss: Loss | None = None,
    penalty: Penalty | None = None,
    lam: float | None = None,
    center: ArrayLike | None = None,
    solver: str = "auto",
    *,
    intercept: bool = False,
    penalty_weights: ArrayLike | None = None,
) -> Fit:
    """Minimise (1/n) Σ loss(yᵢ − xᵢᵀβ) + lam·penalty(β − center), to about 1e-9 in the objective.

    X is n × p. An `intercept` is fitted beside β and never penalised. `penalty_weights` multiplies
    each coefficient's term of the penalty, and 0 leaves one free. The loss defaults to `Squared()`;
    with no penalty and dependent columns that gives the fit nearest the centre. `solver` is auto,
    cd, irls or cg, and IRLS finishes any fit that another cannot. A `ConvergenceWarning` says if
    the result still fails the check.
    """
    try:
        objective = checked_objective(loss, penalty, lam, intercept)
    except TypeError:  # An argument that cannot be hashed is about to be refused.
        objective = checked_objective.__wrapped__(loss, penalty, lam, intercept)
    if loss is not None and not loss.is_built_in():
        compile_loss(loss)
    if not isinstance(solver, str):
        raise InputError(f"solver = {solver!r} is not allowed; use one of auto, cd, irls, cg")
    X = as_numbers("X", X)
    if X.ndim != 2 or not X.size:
        raise InputError(f"X has shape {X.shape}; it must have rows and columns, at least one each")
    n, p = X.shape
    response = as_vector("y", y, n, "row")
    origin = None if center is None else as_vector("center", center, p, "column")
    if penalty_weights is not None:
        objective = with_weights(objective, penalty, penalty_weights, p)
    if p >= n:
        require_unique(objective, n, p + intercept)

    target = response if origin is None else _residuals(X, response, origin)
    found = (_solve_centred if intercept else _solve)(X, target, objective, solver)
    status = _LABELS[found.status]
    if found.status:
        for name, array in (("X", X), ("y", response), ("center", origin)):
            require_finite(name, array)
        message = f"the fit did not converge ({status}) in {found.iterations} iterations"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    coef, offset = (found.coef[:p], float(found.coef[p])) if intercept else (found.coef, 0.0)
    coef = coef if origin is None else coef + origin
    return Fit(coef, not found.status, found.iterations, found.objective, status, found.solver, offset, found.backward_error)  # fmt: skip


@np.errstate(all="ignore")  # Data that is not finite is named once the fit has failed.
def _residuals(X: Table, y: Vector, coef: Vector) -> Vector:
    return y - X @ coef


@np.errstate(all="ignore")
def _solve_centred(X: Table, y: Vector, objective: Objective, solver: str) -> Solution:
    """Fit the intercept as a last column of ones, from which centring frees the others."""
    n, p = X.shape
    centred = np.empty((n, p + 1), order="F" if X.flags.fnc else "C")
    np.subtract(X, X[0], out=centred[:, :p])  # A constant column becomes exactly zero.
    centred[:, p] = 0.0
    means = centred.mean(axis=0)
    means[p] = -1.0
    centred -= means
    offsets, middle = np.append(X[0] + means[:p], 0.0), np.partition(y, n // 2)[n // 2]
    found = _solve(centred, y - middle, objective, solver, offsets)
    found.coef[p] += middle - offsets @ found.coef
    return found


def _solve(
    X: Table, y: Vector, objective: Objective, solver: str, offsets: Vector | float = 0.0
) -> Solution:
    """By way of a smaller or a better-conditioned problem, where there is one.

    Whatever such a problem gives is only a claim, which the driver checks on the whole of X.
    """
    free = objective.shrinkage.is_absent
    start = _reduced(X, y, objective) if solver == "auto" and len(y) > WIDE_ROWS else None
    found = solve_arrays(X, y, objective, solver, FULL, start or NO_START, gives_way=free)
    if free and found.status and np.isfinite(found.objective):
        claim = in_orthogonal_basis(X, y, objective, solver, offsets)
        return solve_arrays(X, y, objective, solver, FULL, claim)
    return found


def _reduced(X: Table, y: Vector, objective: Objective) -> Solution | None:
    """Each reduction gives up in silence on data that is not finite, which `fit` then names."""
    (n, p), loss = X.shape, objective.loss
    if n > TALL_ROWS and n > 20 * p:
        if loss.quadratic:
            return by_moments(X, y, objective)
        if is_piecewise_linear(loss):
            return near_kink(X, y, objective)
        return None if is_sharp(loss) else from_sample(X, y, objective, 100 * p)
    if (
        p < 3 * n
        or n > MOST_WIDE_ROWS
        or objective.shrinkage.selects
        or objective.weights is not None
    ):
        return None
    if loss.quadratic:
        return by_single_precision(X, y, objective)
    return in_row_span(X, y, objective)
