"""The fits at falling values of λ, each started from the last, in one compiled loop."""

from typing import Any, NamedTuple

import numpy as np

from fastsim.fitting.arrays import (
    NO_START,
    OUTCOME,
    SETTINGS,
    Accuracy,
    Objective,
    Solution,
    memory_size,
    outcome_of,
    posed,
    set_up_for,
)
from fastsim.jit.compiler import helper, kernel
from fastsim.jit.matrices import MatrixView, as_matrix
from fastsim.jit.system import view
from fastsim.jit.vectors import Table, Vector, assign, fill
from fastsim.penalties import ConcavePenalty
from fastsim.penalties.slopes import NO_SLOPES, CompiledSlopes, compile_slopes
from fastsim.solve.driver import UNEQUIPPED, begin, call_driver
from fastsim.solve.problem import with_penalty
from fastsim.solve.reweighting import concave_value, reweigh
from fastsim.status import Status

_NONE = np.empty(0)
_EVERY_ROW = np.empty(0, bool)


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
    X: Table,
    y: Vector,
    unit: Objective,
    concave: ConcavePenalty | None,
    lams: Vector,
    solver: str,
    accuracy: Accuracy,
    kept: Vector = _EVERY_ROW,
    start: Solution = NO_START,
) -> Path:
    """Fit the rows `kept` at each λ, which multiplies the penalty of the `unit` objective.

    Under a `concave` penalty that objective is the lasso, from which each fit is reweighted.
    """
    (n, p), slopes = X.shape, compile_slopes(concave) if concave else NO_SLOPES
    out = np.empty((len(lams), p)), np.empty((len(lams), n)), np.empty(len(lams), OUTCOME)
    weights = _NONE if unit.weights is None else unit.weights
    given = weights, kept, start.coef, start.scores, _NONE
    key, equipped = (X.shape, solver, accuracy, False), 1
    while True:
        set_up = set_up_for(unit, key, equipped)
        if _solve_path(*set_up.arguments, *as_matrix(X), y, given, slopes[:], lams, out):
            return Path(*out, [rung.solver for rung in set_up.rungs])
        equipped = set_up.equipped + 1


@kernel
def _solve_path(
    settings: Vector,
    rungs: Vector,
    parameters: Vector,
    data: Table,
    flipped: bool,
    y: Vector,
    given: tuple[Vector, ...],
    slopes: tuple[int, Vector],
    lams: Vector,
    out: tuple[Table, Table, Vector],
) -> bool:
    """Returns False on reaching a solver that is not compiled."""
    set_up, p = view(settings, 1, SETTINGS)[0], out[0].shape[1]
    numbers = np.empty(2 * p + memory_size(set_up, y.size, p))
    plan, matrix = (set_up, rungs, parameters), MatrixView(data, flipped)
    return _follow(numbers, plan, matrix, y, given, CompiledSlopes(*slopes), lams, out)


@helper
def _follow(
    numbers: Vector,
    plan: Any,
    matrix: MatrixView,
    y: Vector,
    given: Any,
    slopes: CompiledSlopes,
    lams: Vector,
    out: Any,
) -> bool:
    (coefs, residuals, outcomes), driver, p = out, plan[0].driver, out[0].shape[1]
    lasso, reweighted = numbers[:p], numbers[p : 2 * p]
    unit, ladder, work, finite = posed(numbers[2 * p :], plan, matrix, y, given)
    l1, l2, _, _, weights = unit.penalty
    for index in range(lams.size):
        problem, status = with_penalty(unit, lams[index] * l1, lams[index] * l2, weights), -1
        begin(problem, work)
        if finite:
            # The first λ is often the least that leaves its start alone.
            work.progress.has_scores = index == 0 and given[3].size > 0
            status = call_driver(driver, (problem, ladder, work, index == 0 and given[2].size > 0))
        else:
            fill(work.coef, np.nan)
            status = Status.NON_FINITE.value
        assign(lasso, 1.0, work.coef)
        if slopes.routine and status == Status.CONVERGED.value:
            status = reweigh(driver, problem, ladder, work, slopes, reweighted)
        if status == UNEQUIPPED:
            return False
        outcome_of(problem, work, status, outcomes[index])
        if slopes.routine:
            outcomes[index].objective += concave_value(problem, work, slopes, reweighted)
        assign(coefs[index], 1.0, work.coef)
        assign(residuals[index], 1.0, work.residual)
        assign(work.coef, 1.0, lasso)
        assign(work.error, 1.0, lasso)
    return True
