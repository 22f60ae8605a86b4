"""Handing given arrays to the compiled loop over values of λ."""

from typing import Any, NamedTuple

import numpy as np

from fastsim.fitting.arrays import (
    NO_START,
    SETTINGS,
    Accuracy,
    Objective,
    Request,
    Solution,
    memory_size,
    posed,
    set_up_for,
)
from fastsim.jit.compiler import helper, kernel
from fastsim.jit.matrices import MatrixView, as_matrix
from fastsim.jit.system import view
from fastsim.jit.vectors import Table, Vector, aligned, fill
from fastsim.penalties import ConcavePenalty
from fastsim.penalties.slopes import NO_SLOPES, CompiledSlopes, compile_slopes
from fastsim.solve.reweighting import reweigh_all
from fastsim.solve.sequence import OUTCOME, Fits, ahead_size, follow
from fastsim.status import Status

_NONE = np.empty(0)
_REGISTER = 8
NO_STARTS = np.empty((0, 0))


class Padded(NamedTuple):
    """X by columns and y, with rows of zeros up to whole registers, and X's columns' squares."""

    X: Table
    y: Vector
    squares: Vector

    @classmethod
    def of(cls, X: Table, y: Vector) -> Padded:
        """X is copied only if need be."""
        n, p = X.shape
        response = np.zeros(-(-n // _REGISTER) * _REGISTER)
        response[:n] = y
        if n < len(response) or not X.flags.fnc:
            columns = aligned((p, len(response)))
            columns[:, :n], columns[:, n:] = X.T, 0.0
            X = columns.T
        return cls(X, response, np.einsum("ij,ij->j", X, X))


class Path(NamedTuple):
    """A row for each λ: the fit, its residuals in every row of X, and its `OUTCOME`."""

    coefs: Table
    residuals: Table
    outcomes: Vector
    solvers: list[str]

    def solution(self, index: int) -> Solution:
        """One of the fits."""
        status, rung, steps, value, error, _ = self.outcomes[index].tolist()
        coef = self.coefs[index].copy()
        return Solution(coef, status, steps, value, error, self.solvers[rung], _NONE)


def solve_path(
    data: Padded,
    kept: Vector,
    unit: Objective,
    concave: ConcavePenalty | None,
    lams: Vector,
    solver: str,
    accuracy: Accuracy,
    start: Solution = NO_START,
    wanted: int = 0,
    starts: Table = NO_STARTS,
) -> Path:
    """Fit the rows `kept` at each λ, which multiplies the penalty of the `unit` objective.

    Under a `concave` penalty that objective is the lasso, reweighted from index `wanted` on.
    Each fit begins at its row of `starts` if there are any, and otherwise at the one before.
    """
    (n, p), slopes = data.X.shape, compile_slopes(concave) if concave else NO_SLOPES
    out = np.empty((len(lams), p)), np.empty((len(lams), n)), np.empty(len(lams), OUTCOME)
    rows, scores = np.zeros(n, bool), np.zeros(n * bool(start.scores.size))
    rows[: len(kept)], scores[: start.scores.size] = kept, start.scores
    given = _NONE if unit.weights is None else unit.weights, rows, start.coef, scores, data.squares
    arrays: Any = *as_matrix(data.X), data.y, given, (*slopes, wanted), lams, starts, out
    request, equipped = Request((n, p), solver, accuracy, along_path=True), 1
    while not _solve_path(*(set_up := set_up_for(unit, request, equipped)).arguments, *arrays):
        equipped = set_up.equipped + 1
    return Path(out[0], out[1][:, : len(kept)], out[2], [rung.solver for rung in set_up.rungs])


@kernel
def _solve_path(
    settings: Vector,
    rungs: Vector,
    parameters: Vector,
    data: Table,
    flipped: bool,
    y: Vector,
    given: tuple[Vector, ...],
    concave: Any,
    lams: Vector,
    starts: Table,
    out: tuple[Table, Table, Vector],
) -> bool:
    """Returns False on reaching a solver that is not compiled."""
    set_up, n, p = view(settings, 1, SETTINGS)[0], y.size, out[0].shape[1]
    numbers, spare = np.empty(memory_size(set_up, n, p)), np.empty(ahead_size(n, p))
    plan, matrix = (set_up, rungs, parameters), MatrixView(data, flipped)
    return _solve_in(numbers, spare, plan, matrix, y, given, concave, Fits(lams, starts, *out))


@helper
def _solve_in(
    numbers: Vector,
    spare: Vector,
    plan: Any,
    matrix: MatrixView,
    y: Vector,
    given: Any,
    concave: Any,
    fits: Fits,
) -> bool:
    driver, slopes = plan[0].driver, CompiledSlopes(concave[0], concave[1])
    unit, ladder, work, finite = posed(numbers, plan, matrix, y, given)
    if not finite:
        for index in range(fits.lams.size):
            fill(fits.coefs[index], np.nan)
            fill(fits.residuals[index], np.nan)
            fits.outcomes[index].status, fits.outcomes[index].rung = Status.NON_FINITE.value, 0
            fits.outcomes[index].iterations = 0
        return True
    if not follow(driver, unit, ladder, work, fits, spare):
        return False
    return not slopes.routine or reweigh_all(
        driver, unit, ladder, work, fits, concave[2], slopes, spare
    )
