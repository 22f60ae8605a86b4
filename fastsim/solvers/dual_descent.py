"""Coordinate descent on the dual, for a kinked loss with ridge, where the primal's would stall.

The dual has one variable for each row, its score ψᵢ, and the fit is Xᵀψ/(nλ).
"""

import math

import numpy as np

from fastsim.designs.metric import squared_norm
from fastsim.jit.compiler import lean
from fastsim.jit.system import view
from fastsim.jit.vectors import Table, Vector, add, assign, dot, fill
from fastsim.losses.compiled import CompiledLoss, apply
from fastsim.losses.loops import Loop
from fastsim.solvers.convergence import RUNNING, Estimate, count_iteration, judge
from fastsim.solvers.problem import SOLVER, Problem, Work, compute_residual

SHRUNKEN_PASSES = 10


@lean
def _shuffle(order: Vector, salt: int) -> None:
    """A fixed order of rows can be many times slower than one that changes."""
    state = salt
    for i in range(order.size - 1, 0, -1):
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        j = (state * (i + 1)) >> 31
        order[i], order[j] = order[j], order[i]


@lean
def _sweep(
    loss: CompiledLoss, rows: Table, order: Vector, ridge: float, work: Work
) -> tuple[int, float]:
    """Maximise over each listed score; move those that changed to the front of the list.

    Returns their number, and the sum of squares of the residuals that they removed.
    """
    response, score, reach = work.rows[0], work.rows[1], work.rows[2]
    point, latest, unused = work.columns[1, :1], work.columns[2, :1], work.columns[3, :1]
    moved, squares = 0, 0.0
    for k in range(order.size):
        i = order[k]
        point[0] = response[i] - dot(rows[i], work.coef) + reach[i] * score[i]
        apply(loss, Loop.ENVELOPE, point, reach[i], latest, unused)
        change = latest[0] - score[i]
        if change != 0:
            score[i] = latest[0]
            add(work.coef, change / ridge, rows[i])
            squares += (reach[i] * change) ** 2
            order[k], order[moved] = order[moved], i
            moved += 1
    return moved, squares


@lean
def _objective_is_close(problem: Problem, work: Work, mean_square: float) -> bool:
    """Whether residuals with this mean square error cost little of the objective.

    At a kink that cost is of first order, so it can matter after the coefficients have settled.
    """
    n, coef = problem.design.n, work.coef
    sides, costs = work.columns[1, :2], work.columns[2, :2]
    sides[0], sides[1] = -math.sqrt(mean_square), math.sqrt(mean_square)
    cost = apply(problem.loss, Loop.VALUE, sides, 0.0, costs, costs)[0] / 2
    dual = dot(work.rows[0, :n], work.rows[1]) / n - problem.shrinkage.l2 * dot(coef, coef) / 2
    return cost <= 10 * problem.goal.gap * dual


@SOLVER.routine
def dual_descent(problem: Problem, work: Work) -> int:
    """Needs `design.matrix`, and memory for a copy of it. An iteration is one full pass, then
    several over the rows whose scores it moved.
    """
    design, coef = problem.design, work.coef
    n, p, ridge = design.n, design.p, design.n * problem.shrinkage.l2
    rows, order = view(design.matrix.data, (n, p), np.float64), work.indices[:n]
    if design.matrix.flipped:
        rows = view(work.memory, (n, p), np.float64)
        for i in range(n):
            for j in range(p):
                rows[i, j] = design.matrix.data[j, i]
    change, scratch = work.columns[0, :p], work.columns[4, :p]
    fill(coef, 0.0)
    fill(work.rows[1], 0.0)
    compute_residual(problem, coef, scratch, work.rows[0, :n])
    for i in range(n):
        order[i], work.rows[2, i] = i, max(dot(rows[i], rows[i]) / ridge, 1e-100)
    step = 0
    while True:
        step += 1
        assign(change, -1.0, coef)
        _shuffle(order, step)
        moved, violation = _sweep(problem.loss, rows, order, ridge, work)
        for extra in range(SHRUNKEN_PASSES):
            _shuffle(order[:moved], step * SHRUNKEN_PASSES + extra)
            _sweep(problem.loss, rows, order[:moved], ridge, work)
        add(change, 1.0, coef)
        count_iteration(design.metric, problem.truth, work)
        distance = 100 * math.sqrt(squared_norm(design.metric, change, scratch) + violation / n)
        if violation > 0 and not problem.goal.random:
            distance += 0 if _objective_is_close(problem, work, violation / n) else math.inf
        status = judge(problem.goal, work, step, Estimate(distance, 0.0, 0.0))
        if status != RUNNING:
            return status
