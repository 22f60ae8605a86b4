"""Coordinate descent on the dual, for a kinked loss with ridge, where the primal's would stall.

The dual has one variable for each row, its score ψᵢ, and the fit is Xᵀψ/(nλ). A coefficient without
a penalty is given one about its last value, which is the method of multipliers.
"""

import math
from typing import NamedTuple

import numpy as np

from fastsim.designs.covariance import squared_norm
from fastsim.jit.compiler import helper
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.system import view
from fastsim.jit.vectors import Table, Vector, dot, fill, weighted_squares
from fastsim.losses.compiled import apply, score_at
from fastsim.losses.loops import Loop
from fastsim.penalties.compiled import penalty_value
from fastsim.solve.problem import SOLVER, Problem, compute_residual
from fastsim.solve.progress import RUNNING, advance, assess, intercept_length, start_at_centre
from fastsim.solve.workspace import Workspace, scratch_names

SHRUNKEN_PASSES = 10


class Rows(NamedTuple):
    """`residual` is as the iteration began, and `reach` is how far a unit of score moves it."""

    residual: Vector
    reach: Vector
    point: Vector
    latest: Vector
    unused: Vector


class Columns(NamedTuple):
    """`change` is the iteration's step so far, and `gains` are 1/(nλ) for each coefficient."""

    change: Vector
    gains: Vector


_rows, _columns = scratch_names(Rows), scratch_names(Columns)


@helper
def _shuffle(order: Vector, salt: int) -> None:
    """A fixed order of rows can be many times slower than one that changes."""
    state = salt
    for i in range(order.size - 1, 0, -1):
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        j = (state * (i + 1)) >> 31
        order[i], order[j] = order[j], order[i]


@helper
def _sweep(problem: Problem, work: Workspace, X: Table, order: Vector) -> tuple[int, float]:
    """Maximise over each listed score; move those that changed to the front of the list.

    Returns their number, and the sum of squares of the residuals that they removed.
    """
    prefer_whole_registers()
    (residual, reach, point, latest, unused), scores = _rows(work.rows, len(X)), work.scores
    change, gains = _columns(work.columns, X.shape[1])
    moved, squares = 0, 0.0
    for k in range(order.size):
        i, row = order[k], X[order[k]]
        point[0] = residual[i] - dot(row, change) + reach[i] * scores[i]
        apply(problem.loss, Loop.ENVELOPE, problem.kept[i:], point[:1], reach[i], latest, unused)
        step = latest[0] - scores[i]
        if step != 0:
            scores[i] = latest[0]
            for j in range(row.size):
                change[j] += step * gains[j] * row[j]
            squares += (reach[i] * step) ** 2
            order[k], order[moved] = order[moved], i
            moved += 1
    return moved, squares


@helper
def _set_gains(problem: Problem, gains: Vector) -> None:
    """A free column gets about a tenth of the reach that the rest have between them."""
    penalty, variances = problem.penalty, problem.design.variances
    for j in range(gains.size):
        weight = penalty.weights[j]
        gains[j] = 1 / (problem.n_kept * penalty.l2 * weight) if weight > 0 else 0.0
    reach = dot(gains, variances)
    for j in range(gains.size):
        gains[j] = gains[j] or 0.1 * reach / variances[j]


@helper
def _objective_is_close(problem: Problem, work: Workspace, residual: Vector, error: float) -> bool:
    """Whether this error in each residual costs little of the objective.

    At a kink that cost is of first order, so it can matter after the coefficients have settled.
    """
    cost = error * (score_at(problem.loss, error) - score_at(problem.loss, -error)) / 2
    objective = dot(residual, work.scores) / problem.n_kept + penalty_value(
        problem.penalty, work.coef
    )
    return cost <= 10 * problem.goal.gap * objective


@SOLVER.routine
def dual_descent(problem: Problem, work: Workspace) -> int:
    """Needs `design.matrix`, and memory for a copy of it. An iteration is one full pass, then
    several over the rows whose scores it moved.
    """
    design, weights, n, p = (
        problem.design,
        problem.penalty.weights,
        problem.design.n,
        problem.design.p,
    )
    rows, (change, gains) = _rows(work.rows, n), _columns(work.columns, p)
    X, order = view(design.matrix.data, (n, p), np.float64), work.indices[:n]
    if design.matrix.flipped:
        X = view(work.memory, (n, p), np.float64)
        for i in range(n):
            for j in range(p):
                X[i, j] = design.matrix.data[j, i]
    start_at_centre(problem, work)
    _set_gains(problem, gains)
    fill(work.scores, 0.0)
    fill(change, 0.0)
    for i in range(n):
        order[i], rows.reach[i] = i, max(weighted_squares(X[i], gains), 1e-100)
    step, work.progress.has_scores = 0, True
    while True:
        step += 1
        compute_residual(problem, work.error, rows.residual)
        for j in range(p):  # The scores that moved a free coefficient move it as far again.
            change[j] = 0.0 if weights[j] > 0 else change[j]
        _shuffle(order, step)
        moved, violation = _sweep(problem, work, X, order)
        for extra in range(SHRUNKEN_PASSES):
            _shuffle(order[:moved], step * SHRUNKEN_PASSES + extra)
            _sweep(problem, work, X, order[:moved])
        advance(problem, work, 1.0, change)
        stride = math.sqrt(squared_norm(design.covariance, change, work.spare) + violation / n)
        distance = 100 * (stride + intercept_length(problem, work, change))
        error = math.sqrt(violation / n)
        if not (problem.goal.of_risk or _objective_is_close(problem, work, rows.residual, error)):
            distance += math.inf
        outcome = assess(problem, work, step, distance, 0.0, 0.0)
        if outcome != RUNNING:
            return outcome
