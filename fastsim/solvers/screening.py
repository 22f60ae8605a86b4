"""Letting rows sleep while their scores cannot change, as on the linear part of a loss.

A sleeping row's residual is left behind, and caught up when the rows are next woken. Waking comes
before any fit is accepted, so a wrong guess costs time and never accuracy.
"""

import math
from typing import NamedTuple

from fastsim.designs.design import multiply
from fastsim.designs.metric import squared_norm
from fastsim.jit.compiler import lean
from fastsim.jit.vectors import Table, Vector, assign, combine, fill
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.solvers.problem import Problem

# A residual is taken to stay within this many times the fit's remaining distance.
MARGIN = 2.0


class Screen(NamedTuple):
    """`awake` marks the rows to follow; `coef` and `residual` are as they were when it was set."""

    awake: Vector
    coef: Vector
    residual: Vector


@lean
def travel(problem: Problem, screen: Screen, coef: Vector, move: Vector, scratch: Vector) -> float:
    """Fill the move since the screen was set, and return its length."""
    combine(move, 1.0, coef, -1.0, screen.coef)
    return math.sqrt(squared_norm(problem.design.metric, move, scratch))


@lean
def wake_all(problem: Problem, screen: Screen, move: Vector, residual: Vector) -> None:
    """Catch every residual up with the move since the screen was set."""
    multiply(problem.design, move, residual)
    combine(residual, 1.0, screen.residual, -1.0, residual)
    fill(screen.awake, 1.0)


@lean
def set_screen(
    problem: Problem,
    screen: Screen,
    coef: Vector,
    residual: Vector,
    score: Vector,
    distance: float,
    spare: Table,
) -> int:
    """Follow only the rows whose scores a move of this distance could change; return how many."""
    n = residual.size
    shifted, there, unused = spare[0, :n], spare[1, :n], spare[2, :n]
    fill(screen.awake, 0.0)
    for side in (-MARGIN, MARGIN):
        for i in range(n):
            shifted[i] = residual[i] + side * distance
        apply(problem.loss, Loop.DERIVATIVES, shifted, 0.0, there, unused)
        for i in range(n):
            differs = abs(there[i] - score[i]) > 1e-12 * abs(score[i])
            screen.awake[i] = 1.0 if differs else screen.awake[i]
    total = 0.0
    for i in range(n):
        total += screen.awake[i]
    if total > 0.75 * n:
        fill(screen.awake, 1.0)
        return n
    assign(screen.coef, 1.0, coef)
    assign(screen.residual, 1.0, residual)
    return int(total)
