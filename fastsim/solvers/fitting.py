"""`fit`: the simulator's solvers on a caller's own arrays."""

import math
import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastsim.errors import ConvergenceWarning, InputError
from fastsim.jit.matrices import as_matrix
from fastsim.jit.vectors import Vector
from fastsim.losses import Absolute, Loss, Quantile, Squared
from fastsim.losses.compiled import compile_loss
from fastsim.penalties import Penalty, Shrinkage
from fastsim.solvers import on_arrays
from fastsim.solvers.arguments import as_numbers, as_vector, checked_model, require_finite
from fastsim.solvers.catalogue import DESCENT_TRIAL, SOLVERS, is_sharp, serving
from fastsim.solvers.on_arrays import Attempt
from fastsim.solvers.reductions import Data, compressed, fit_near_kink
from fastsim.status import Status

TALL_ROWS = 5000
_solve: Callable[..., tuple[int, int, float]] = on_arrays.solve
_CONVERGED = Status.CONVERGED.value
_LABELS = [status.label for status in Status]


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
    try:
        loss, shrinkage = checked_model(loss, penalty, lam)
    except TypeError:  # An argument that cannot be hashed is about to be refused.
        loss, shrinkage = checked_model.__wrapped__(loss, penalty, lam)
    if not loss.is_built_in():
        compile_loss(loss)
    if not isinstance(solver, str):
        raise InputError(f"solver = {solver!r} is not allowed; use one of auto, cd, irls, cg")
    X = as_numbers("X", X)
    if X.ndim != 2 or 0 in X.shape:
        raise InputError(f"X has shape {X.shape}; it must have rows and columns, at least one each")
    response = as_vector("y", y, len(X), "row")
    origin = None if center is None else as_vector("center", center, X.shape[1], "column")
    data = Data(X, response if origin is None else response - X @ origin)

    is_tall = len(X) > max(TALL_ROWS, 20 * X.shape[1]) and solver == "auto"
    result = (is_tall and _fit_tall(data, loss, shrinkage)) or _fit(data, loss, shrinkage, solver)
    if not result.converged:
        for name, array in (("X", X), ("y", response), ("center", origin)):
            require_finite(name, array)
        message = f"the fit did not converge ({result.status}) in {result.iterations} iterations"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return result if origin is None else result._replace(coef=result.coef + origin)


def _fit(data: Data, loss: Loss, shrinkage: Shrinkage, solver: str) -> Fit:
    X, y = data
    matrix, coef, iterations = as_matrix(X), np.zeros(X.shape[1]), 0
    for attempt in _attempts(solver, loss, shrinkage, *X.shape):
        status, steps, objective = _solve(*attempt.arguments, *matrix, y, coef)
        iterations += steps
        if status == _CONVERGED or not math.isfinite(objective):
            break
    return Fit(coef, status == _CONVERGED, iterations, objective, _LABELS[status], attempt.solver)


def _fit_tall(data: Data, loss: Loss, shrinkage: Shrinkage) -> Fit | None:
    """The fit by way of a smaller problem, if the loss allows one."""
    if type(loss) is Squared:
        smaller = compressed(data)
        return smaller and _fit(smaller, loss, shrinkage, "auto")
    if type(loss) not in (Absolute, Quantile):
        return None
    fits: list[Fit] = []

    def solve(part: Data, excess: float) -> Vector | None:
        scaled = Shrinkage(excess * shrinkage.l1, excess * shrinkage.l2, shrinkage.group_size)
        fits.append(_fit(Data(part.X, np.array(part.y)), loss, scaled, "irls"))
        fits[-1] = fits[-1]._replace(objective=fits[-1].objective / excess)
        return fits[-1].coef if fits[-1].converged else None

    with np.errstate(invalid="ignore"):  # Infinite data is named once the fit has failed.
        if fit_near_kink(data, solve) is None:
            return None
    return fits[-1]._replace(iterations=sum(each.iterations for each in fits))


def _attempts(solver: str, loss: Loss, shrinkage: Shrinkage, n: int, p: int) -> Iterator[Attempt]:
    """Each is compiled only when it is reached."""
    for name, step_limit in _ladder(solver, loss, shrinkage, n, p):
        yield _attempt(name, step_limit, loss, shrinkage, n, p)


_attempt = lru_cache(maxsize=256)(on_arrays.attempt)


@lru_cache(maxsize=256)
def _ladder(solver: str, loss: Loss, shrinkage: Shrinkage, n: int, p: int) -> list[tuple[str, int]]:
    """The solvers to try in turn, each with its step limit."""
    able = [name for name in serving(loss, shrinkage, n, p) if name != "amp"]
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
    side, squared = min(n, p), type(loss) is Squared
    if "cg" in able and shrinkage.l2 > 0 and side > (1000 if squared else 100):
        return [("cg", 10 + side // (40 if squared else 5))]
    if "cd" in able and loss.kinked:
        return [("cd", DESCENT_TRIAL)] if p > 2 * n and n > 100 else []
    if "cd" in able and not is_sharp(loss) and (shrinkage.l1 > 0 or (p <= n and not squared)):
        return [("cd", DESCENT_TRIAL)]
    return []
