"""The candidates of one loss and one penalty: their values of λ, and their fits."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastsim.fitting.arrays import NO_START, Accuracy, Objective, Solution
from fastsim.fitting.paths import NO_STARTS, Padded, Path, solve_path
from fastsim.fitting.principal_axes import Training
from fastsim.fitting.single import solve_single
from fastsim.jit.vectors import Table, Vector
from fastsim.losses.compiled import vectorised
from fastsim.penalties import ConcavePenalty, Shrinkage
from fastsim.solve.sequence import OUTCOME
from fastsim.study.estimator import DEFAULT_LAMS

# The least default λ over the largest, where the penalty selects variables.
SPARSE_RANGE = 0.01
# A ridge's default values run from one that shrinks a fit a hundredfold, to one that suits a signal
# of a thousand times the noise's variance.
STRONGEST_SHRINKAGE, STRONGEST_SIGNAL = 100.0, 1000.0


@dataclass(frozen=True, eq=False)
class Family:
    """Fits to X and y that differ only in λ. The `unit` objective has λ = 1."""

    X: Table
    y: Vector
    padded: Padded
    unit: Objective
    concave: ConcavePenalty | None
    solver: str
    accuracy: Accuracy
    offsets: Vector | float

    def default_lams(self) -> Vector:
        """Values that suit the data, largest first."""
        if not self.unit.shrinkage.selects:
            gamma = np.count_nonzero(self.weights) / len(self.y)
            ends = STRONGEST_SHRINKAGE * (1 + gamma), gamma / STRONGEST_SIGNAL
            return self._ridge_unit() * np.geomspace(*ends, DEFAULT_LAMS)
        return self._least_null_lam() * np.geomspace(1, SPARSE_RANGE, DEFAULT_LAMS)

    def path(self, lams: Vector, training: Training, wanted: int = 0) -> Path:
        """Fits at falling λ. Those before `wanted` are only starts."""
        penalised = lams[: 0 if self.unit.shrinkage.is_absent else np.count_nonzero(lams)]
        rows, parts = training.kept, []
        if penalised.size:
            start, starts = NO_START, NO_STARTS
            if self.unit.shrinkage.selects:
                start = self._null_fit
                start = start if rows.all() else start._replace(scores=NO_START.scores)
            elif self.solver == "auto" and not self.unit.loss.kinked:
                starts = training.ridge_starts(self.unit, penalised, self.accuracy)
            settings = penalised, self.solver, self.accuracy, start, wanted, starts
            parts.append(solve_path(self.padded, rows, self.unit, self.concave, *settings))
        if penalised.size < lams.size:
            parts.append(self._unpenalised(rows, parts[0].solvers if parts else []))
        if len(parts) == 1:
            return parts[0]
        coefs, residuals, outcomes, solvers = zip(*parts, strict=True)
        return Path(np.vstack(coefs), np.vstack(residuals), np.concatenate(outcomes), solvers[-1])

    def last_fit(self, lams: Vector) -> Solution:
        """The fit to all the rows at the last λ. Only one that selects gains from the others."""
        lams = lams if self.unit.shrinkage.selects else lams[-1:]
        return self.path(lams, self.training(), wanted=len(lams) - 1).solution(-1)

    def training(self, fold: int | None = None, folds: int = 1) -> Training:
        """All the rows, or all but one fold. Any family on the same data may use it."""
        kept = np.arange(len(self.y)) % folds != fold
        return Training(self.X, self.y, self.weights, kept)

    @cached_property
    def weights(self) -> Vector:
        """Of each column's penalty."""
        usual = np.append(
            np.ones(self.X.shape[1] - self.unit.intercept), [0.0] * self.unit.intercept
        )
        return usual if self.unit.weights is None else self.unit.weights

    def _unpenalised(self, rows: Vector, solvers: list[str]) -> Path:
        fit = self._free_fit(self.X[rows], self.y[rows], self.unit.intercept, self.offsets)
        measured = fit.iterations, fit.objective, fit.backward_error
        outcomes = np.array([(fit.status, len(solvers), *measured, False)], OUTCOME)
        residuals = self.y - self.X @ fit.coef
        return Path(fit.coef[None], residuals[None], outcomes, [*solvers, fit.solver])

    def _free_fit(self, X: Table, y: Vector, intercept: bool, offsets: Vector | float) -> Solution:
        objective = Objective(self.unit.loss, Shrinkage(0.0, 0.0), intercept)
        return solve_single(X, y, objective, "auto", self.accuracy, offsets)

    @cached_property
    def _null_fit(self) -> Solution:
        """The fit with every penalised coefficient at zero, with its scores."""
        coef, free, scores = np.zeros(self.X.shape[1]), self.weights == 0, NO_START.scores
        if free.any():
            fit = self._free_fit(self.X[:, free], self.y, self.unit.intercept, 0.0)
            coef[free], scores = fit.coef, fit.scores
        if not scores.size:
            scores = vectorised(self.unit.loss).score(self.y - self.X[:, free] @ coef[free])
        return NO_START._replace(coef=coef, scores=scores)

    def _least_null_lam(self) -> float:
        slopes, (l1, _, size) = self.X.shape[1] - self.unit.intercept, self.unit.shrinkage
        pulls, firsts = self._null_fit.scores @ self.X / len(self.y), np.arange(0, slopes, size)
        squares = np.add.reduceat(pulls[:slopes] ** 2, firsts) / np.diff(firsts, append=slopes)
        levels = l1 * self.weights[firsts]
        return _usable(np.max(np.sqrt(squares[levels > 0]) / levels[levels > 0]))

    def _ridge_unit(self) -> float:
        """A column's mean variance, times the loss's curvature over a typical residual."""
        n, loss, held = len(self.y), self.unit.loss, self.weights > 0
        sizes = np.abs(self.y - self.X @ self._null_fit.coef)
        size = float(np.median(sizes[sizes > 0])) if np.any(sizes > 0) else 1.0
        variances = self.padded.squares[held] / self.weights[held] / n
        return _usable((loss.score(size) - loss.score(-size)) / (2 * size) * variances.mean())


def _usable(lam: float) -> float:
    """Where the data leave nothing to fit, every λ gives the same fit."""
    return float(lam) if 0 < lam < math.inf else 1.0
