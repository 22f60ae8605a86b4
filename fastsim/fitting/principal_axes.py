"""A ridge's fits along X's principal axes, which are uncorrelated and no more than its rows.

There an iteration costs less and achieves more, so one decomposition speeds up a whole path.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from fastsim.fitting.arrays import Accuracy, Objective
from fastsim.fitting.paths import NO_STARTS, Padded, solve_path
from fastsim.jit.vectors import Table, Vector

# An axis with a smaller share of the largest variance is the Gram matrix's rounding.
_LEAST_VARIANCE = 1e-13
# The decomposition costs about one fit for so many axes.
_AXES_PER_FIT = 150


@dataclass(frozen=True, eq=False)
class Training:
    """The rows `kept` for fitting, and the `weights` of the columns' penalties."""

    X: Table
    y: Vector
    weights: Vector
    kept: Vector

    def ridge_starts(self, unit: Objective, lams: Vector, accuracy: Accuracy) -> Table:
        """A fit at each λ that is exact but for the decomposition's rounding, if that pays."""
        if len(lams) <= 2 + min(self.X.shape) / _AXES_PER_FIT or self._axes is None:
            return NO_STARTS
        data, weights, directions = self._axes
        along = Objective(unit.loss, unit.shrinkage, unit.intercept, weights)
        closer, rows = accuracy._replace(tol=accuracy.tol / 4), np.ones(self.kept.sum(), bool)
        return solve_path(data, rows, along, None, lams, "auto", closer).coefs @ directions.T

    @cached_property
    @np.errstate(all="ignore")
    def _axes(self) -> tuple[Padded, Vector, Table] | None:
        """The data on the axes and then the free columns, their weights, and their coefficients."""
        X, held = self.X[self.kept], self.weights > 0
        if not np.isfinite(np.einsum("ij,ij->j", X, X) / np.where(held, self.weights, 1)).all():
            return None
        free, units = X[:, ~held], np.where(held, self.weights, np.inf) ** -0.5
        X *= units
        mixes = np.linalg.pinv(free) @ X
        X -= free @ mixes
        wide = len(X) < X.shape[1]
        variances, vectors = eigh(X @ X.T if wide else X.T @ X, driver="evd", check_finite=False)
        real = variances > _LEAST_VARIANCE * variances[-1]
        if not real.any():
            return None
        vectors = X.T @ (vectors[:, real] / np.sqrt(variances[real])) if wide else vectors[:, real]
        directions = np.c_[vectors * units[:, None], np.zeros((len(held), free.shape[1]))]
        directions[~held] = np.c_[-mixes @ vectors, np.eye(free.shape[1])]
        weights = np.repeat([1.0, 0.0], [vectors.shape[1], free.shape[1]])
        return Padded.of(np.c_[X @ vectors, free], self.y[self.kept]), weights, directions
