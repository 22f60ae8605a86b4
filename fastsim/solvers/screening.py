"""Letting rows sleep while their scores cannot change, as on the linear part of a loss.

A sleeping row's residual is left behind, and caught up when the rows are next woken. Waking comes
before any fit is accepted, so a wrong guess costs time and never accuracy.
"""

import math
from typing import NamedTuple

from fastsim.designs.design import multiply
from fastsim.designs.metric import squared_norm
from fastsim.jit.compiler import lean
from fastsim.jit.vectors import Table, Vector, assign, combine, count_above, fill
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.solvers.problem import Problem, Work

# A residual is taken to stay within this many times the fit's remaining distance.
MARGIN = 2.0


class Screen(NamedTuple):
    """`awake` marks the rows that are `followed` while the fit stays within `distance`.

    `coef` and `residual` are as they were when the rows were chosen.
    """

    awake: Vector
    followed: int
    distance: float
    coef: Vector
    residual: Vector


@lean
def open_screen(problem: Problem, awake: Vector, coef: Vector, residual: Vector) -> Screen:
    """Every row awake. Only a large drawn X gains by screening, so no other is ever screened."""
    fill(awake, 1.0)
    gains = problem.design.draw.panel < awake.size and not problem.loss.quadratic
    return Screen(awake, awake.size, math.inf if gains else 0.0, coef, residual)


@lean
def _mark_changeable(problem: Problem, distance: float, awake: Vector, rows: Table) -> int:
    """Mark the rows whose scores a move of this distance could change; return how many."""
    n = awake.size
    residual, score, shifted, there = rows[0, :n], rows[1, :n], rows[2, :n], rows[3, :n]
    fill(awake, 0.0)
    for side in (-MARGIN, MARGIN):
        for i in range(n):
            shifted[i] = residual[i] + side * distance
        apply(problem.loss, Loop.DERIVATIVES, shifted, 0.0, there, rows[4])
        for i in range(n):
            awake[i] = 1.0 if abs(there[i] - score[i]) > 1e-12 * abs(score[i]) else awake[i]
    return count_above(awake, 0.0)


@lean
def review(problem: Problem, screen: Screen, work: Work, distance: float, curved: float) -> Screen:
    """Wake the rows and choose afresh, if the fit has strayed or far fewer rows would do.

    `curved` rows cannot sleep. A `distance` of zero wakes all for good. The residuals and scores
    are the first two row vectors, and the next three and column vectors 8 and 9 are overwritten.
    """
    design, awake, n = problem.design, screen.awake, screen.awake.size
    residual, move = work.rows[0, :n], work.columns[8, : design.p]
    due = screen.followed > 1.2 * curved and distance < screen.distance / 4
    if screen.followed < n:
        combine(move, 1.0, work.coef, -1.0, screen.coef)
        travel = squared_norm(design.metric, move, work.columns[9, : design.p])
        due |= distance == 0 or travel > screen.distance**2
    if not due:
        return screen
    if screen.followed < n:
        multiply(design, move, residual)
        combine(residual, 1.0, screen.residual, -1.0, residual)
    count = _mark_changeable(problem, distance, awake, work.rows) if distance else n
    if count > 0.75 * n:
        fill(awake, 1.0)
        count = n
    assign(screen.coef, 1.0, work.coef)
    assign(screen.residual, 1.0, residual)
    return Screen(awake, count, distance, screen.coef, screen.residual)
