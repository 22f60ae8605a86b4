"""Fitting given arrays as they are, by one solver after another until one finishes."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastsim.errors import InputError
from fastsim.fitting.on_arrays import FULL, Accuracy, Attempt
from fastsim.jit.matrices import as_matrix
from fastsim.jit.vectors import Table, Vector
from fastsim.losses import Loss, Squared
from fastsim.penalties import Shrinkage
from fastsim.solvers.catalogue import DESCENT_TRIAL, SOLVERS, is_sharp, serving
from fastsim.status import Status

# A sample's fit is further than this from the whole's, however well it is solved.
ROUGH = Accuracy(1e-2, 1e-3, 50)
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


def solved_directly(coef: Vector, objective: float) -> Fit:
    """A least-squares fit, which IRLS would also have reached in one solve."""
    return Fit(coef, True, 1, objective, _LABELS[_CONVERGED], "irls")


def climb(
    X: Table,
    y: Vector,
    loss: Loss,
    shrinkage: Shrinkage,
    solver: str = "auto",
    accuracy: Accuracy = FULL,
) -> Fit:
    """Fit from zero. `y` must be contiguous and writable, or a second kernel is compiled."""
    (data, flipped), shape = as_matrix(X), X.shape
    coef, iterations = np.zeros(shape[1]), 0
    for attempt in _ladder(solver, accuracy, loss, shrinkage, shape):
        status, steps, objective = attempt.run(data, flipped, y, coef)
        iterations += steps
        if status == _CONVERGED or not math.isfinite(objective):
            break
    return Fit(coef, status == _CONVERGED, iterations, objective, _LABELS[status], attempt.solver)


def fit_sample(X: Table, y: Vector, loss: Loss, shrinkage: Shrinkage, size: int) -> Fit:
    """A rough fit to about this many evenly spaced rows."""
    stride = len(y) // size
    return climb(X[::stride], y[::stride].copy(), loss, shrinkage, accuracy=ROUGH)


@lru_cache(maxsize=256)
def _ladder(
    solver: str, accuracy: Accuracy, loss: Loss, shrinkage: Shrinkage, shape: tuple[int, int]
) -> list[Attempt]:
    rungs = [*_first_tries(solver, loss, shrinkage, *shape), ("irls", accuracy.steps)]
    return [Attempt(*rung, accuracy, loss, shrinkage, shape) for rung in rungs]


def _first_tries(
    solver: str, loss: Loss, shrinkage: Shrinkage, n: int, p: int
) -> list[tuple[str, int]]:
    """The solvers to try before IRLS, each with its step limit."""
    able = [name for name in serving(loss, shrinkage, n, p) if name != "amp"]
    if solver == "auto":
        return _fastest(able, loss, shrinkage, n, p)
    if solver not in able:
        raise InputError(
            f"solver = {solver!r} cannot fit the {loss.name} loss with this penalty to given "
            f"arrays; use one of auto, {', '.join(able)}"
        )
    return [] if solver == "irls" else [(solver, SOLVERS[solver].step_limit)]


def _fastest(
    able: list[str], loss: Loss, shrinkage: Shrinkage, n: int, p: int
) -> list[tuple[str, int]]:
    """A solver worth trying before IRLS, allowed about the time that IRLS would take."""
    side, squared = min(n, p), type(loss) is Squared
    if "cg" in able and shrinkage.l2 > 0 and side > (1000 if squared else 100):
        return [("cg", 10 + side // (40 if squared else 5))]
    if "cd" in able and loss.kinked:
        return [("cd", DESCENT_TRIAL)] if p >= n > 100 else []
    if "cd" in able and not is_sharp(loss) and (shrinkage.l1 > 0 or (p <= n and not squared)):
        return [("cd", DESCENT_TRIAL)]
    return []
