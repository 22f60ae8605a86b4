"""`fit`: the simulator's solvers on a caller's own arrays."""

import math
import warnings
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastsim.errors import ConvergenceWarning, InputError
from fastsim.jit.matrices import as_matrix
from fastsim.jit.vectors import Table, Vector
from fastsim.losses import Loss, Squared
from fastsim.losses.checks import check_loss
from fastsim.losses.compiled import compile_loss
from fastsim.penalties import Penalty, Shrinkage, shrinkage_of
from fastsim.solvers import on_arrays
from fastsim.solvers.catalogue import DESCENT_TRIAL, SOLVERS, implementation, serving
from fastsim.status import Status


class Fit(NamedTuple):
    """The minimiser, and how it was reached. `solver` is the one that finished the fit."""

    coef: Vector
    converged: bool
    iterations: int
    objective: float
    status: str
    solver: str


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
    loss = Squared() if loss is None else loss
    check_loss(loss)
    shrinkage = _checked_shrinkage(penalty, lam)
    X = _numbers("X", X)
    if X.ndim != 2 or 0 in X.shape:
        raise InputError(f"X has shape {X.shape}; it must have rows and columns, at least one each")
    n, p = X.shape
    response = _vector("y", y, n, "row")
    origin = None if center is None else _vector("center", center, p, "column")
    if origin is not None:
        response -= X @ origin

    matrix, coef, iterations = as_matrix(X), np.zeros(p), 0
    for name, step_limit in _attempts(solver, loss, shrinkage, n, p):
        routine = implementation(name, loss, shrinkage, n, p)
        status, steps, objective = on_arrays.solve(
            routine, step_limit, matrix, response, compile_loss(loss), shrinkage, coef
        )
        iterations += steps
        if status == Status.NON_FINITE:
            _require_finite("X", X)
        if status == Status.CONVERGED:
            break
    else:
        message = f"the fit did not converge ({status.label}) in {iterations} iterations"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    if origin is not None:
        coef += origin
    return Fit(coef, status == Status.CONVERGED, iterations, objective, status.label, name)


def _attempts(
    solver: str, loss: Loss, shrinkage: Shrinkage, n: int, p: int
) -> list[tuple[str, int]]:
    """The solvers to try in turn, each with its step limit."""
    able = [name for name in serving(loss, shrinkage, n, p) if name != "amp"]
    if p > n and shrinkage.l1 == shrinkage.l2 == 0:
        able = ["irls"]
    last_resort = [("irls", SOLVERS["irls"].step_limit)]
    if solver == "auto":
        return _fastest(able, loss, shrinkage, n, p) + last_resort
    if solver not in able:
        raise InputError(
            f"solver = {solver!r} cannot fit the {loss.name} loss with this penalty to given "
            f"arrays; use one of auto, {', '.join(able)}"
        )
    return last_resort if solver == "irls" else [(solver, SOLVERS[solver].step_limit), *last_resort]


def _fastest(
    able: list[str], loss: Loss, shrinkage: Shrinkage, n: int, p: int
) -> list[tuple[str, int]]:
    """A solver worth trying before IRLS, allowed about the time that IRLS would take."""
    side = min(n, p)
    if "cg" in able and shrinkage.l2 > 0 and side > (400 if isinstance(loss, Squared) else 30):
        return [("cg", 10 + side // (40 if isinstance(loss, Squared) else 5))]
    if "cd" in able and not loss.kinked and (shrinkage.l1 > 0 or not isinstance(loss, Squared)):
        return [("cd", DESCENT_TRIAL)] if shrinkage.l1 > 0 or p <= n else []
    return []


def _checked_shrinkage(penalty: Penalty | None, lam: float | None) -> Shrinkage:
    if penalty is None:
        if lam:
            raise InputError(f"lam = {lam!r} needs a penalty, such as penalty=fastsim.Ridge()")
        return Shrinkage(0.0, 0.0)
    if not isinstance(penalty, Penalty):
        raise InputError(
            f"penalty = {penalty!r} is not a penalty; pass one such as fastsim.Ridge()"
        )
    for name, value in {"lam": lam, **penalty.parameters}.items():
        if not isinstance(value, Real) or not 0 <= value < math.inf:
            raise InputError(
                f"{name} = {value!r} is not allowed; it must be a finite number from 0"
            )
    penalty.check()
    return shrinkage_of(penalty, lam or 0.0)


def _numbers(name: str, values: ArrayLike) -> Table:
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries; drop or fill them first")
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype}")
        return array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a dense array of real numbers: {error}") from error


def _vector(name: str, values: ArrayLike, size: int, each: str) -> Vector:
    array = _numbers(name, values)
    if array.shape not in ((size,), (size, 1)):
        raise InputError(
            f"{name} has shape {array.shape}; it must have {size} values, one for each {each} of X"
        )
    _require_finite(name, array)
    return array.flatten()


def _require_finite(name: str, array: Table) -> None:
    finite = np.isfinite(array)
    if not finite.all():
        place = tuple(np.argwhere(~finite)[0].tolist())
        raise InputError(f"{name}{list(place)} is {array[place]}; NaN and infinity are not allowed")
