"""One convex fit, by way of a smaller or a better-conditioned problem where there is one."""

from typing import NamedTuple

import numpy as np

from fastsim.fitting.arrays import FULL, NO_START, Accuracy, Objective, Solution, solve_arrays
from fastsim.fitting.fewer_rows import from_sample, near_kink
from fastsim.fitting.moments import by_moments
from fastsim.fitting.orthogonal import in_orthogonal_basis
from fastsim.fitting.row_span import by_single_precision, in_row_span
from fastsim.jit.vectors import Table, Vector
from fastsim.losses.traits import is_piecewise_linear, is_sharp

# With fewer rows than these, a tall or a wide X costs less to fit than to shrink.
TALL_ROWS, WIDE_ROWS = 5000, 100
# With more rows, XXᵀ costs more than the products that a first-order solver usually takes.
MOST_WIDE_ROWS = 1000


class Centred(NamedTuple):
    """Data less its `offsets` and its `middle`, with a last column of ones for an intercept."""

    X: Table
    y: Vector
    offsets: Vector
    middle: float

    @classmethod
    @np.errstate(all="ignore")  # Data that is not finite is named once the fit has failed.
    def of(cls, X: Table, y: Vector) -> Centred:
        """Centring frees the other columns from the intercept's."""
        n, p = X.shape
        centred = np.empty((n, p + 1), order="F" if X.flags.fnc else "C")
        np.subtract(X, X[0], out=centred[:, :p])  # A constant column becomes exactly zero.
        centred[:, p] = 0.0
        means = centred.mean(axis=0)
        means[p] = -1.0
        centred -= means
        return cls.as_is(centred, y)._replace(offsets=np.append(X[0] + means[:p], 0.0))

    @classmethod
    def as_is(cls, X: Table, y: Vector) -> Centred:
        """For columns that are nearly centred, and end in the one of ones."""
        middle = np.partition(y, len(y) // 2)[len(y) // 2]
        return cls(X, y - middle, np.zeros(X.shape[1]), middle)

    @np.errstate(all="ignore")
    def restored(self, found: Solution) -> Solution:
        """The fit, with its intercept changed in place to that of the data as given."""
        found.coef[-1] += self.middle - self.offsets @ found.coef
        return found


def solve_single(
    X: Table,
    y: Vector,
    objective: Objective,
    solver: str,
    accuracy: Accuracy = FULL,
    offsets: Vector | float = 0.0,
) -> Solution:
    """Whatever another problem gives is only a claim, which the driver checks on the whole of X."""
    free = objective.shrinkage.is_absent
    start = _reduced(X, y, objective) if solver == "auto" and len(y) > WIDE_ROWS else None
    found = solve_arrays(X, y, objective, solver, accuracy, start or NO_START, gives_way=free)
    if free and found.status and np.isfinite(found.objective):
        claim = in_orthogonal_basis(X, y, objective, solver, offsets)
        return solve_arrays(X, y, objective, solver, accuracy, claim)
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
