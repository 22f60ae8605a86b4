"""Iteratively reweighted least squares, for every loss and penalty, exact at kinks.

Each corner |t| is rounded to √(t² + width²), and the width is driven to zero along a path, as in
an interior-point method. Plain IRLS gives a corner the weight 1/radius, and crawls. Here that is
multiplied by 1 − cosine·dual, where cosine = t/radius and the dual is carried from step to step
(Chan, Golub and Mulet, 1999). The weights slide from IRLS's to Newton's, and even a linear program
takes about twenty solves.
"""

import math

import numpy as np

from fastsim.jit.compiler import lean
from fastsim.jit.matrices import multiply, transposed
from fastsim.jit.system import view
from fastsim.jit.vectors import Vector, add, assign, dot, fill, typical_size
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.penalties import Shrinkage
from fastsim.solvers.convergence import (
    CONVERGED,
    RUNNING,
    Estimate,
    allowance,
    count_iteration,
    judge,
)
from fastsim.solvers.corners import Corners, advance_duals, round_corners, weigh_penalty
from fastsim.solvers.line_search import Line, minimise_along
from fastsim.solvers.normal_equations import (
    factorise,
    new_system,
    solve_system,
    step_length,
)
from fastsim.solvers.problem import SOLVER, Problem, Work, compute_residual
from fastsim.solvers.shrinkage import group_pressure, penalty_value


@lean
def _stays_at_centre(shrinkage: Shrinkage, pull: Vector) -> bool:
    for first in range(0, pull.size, shrinkage.group_size):
        if not group_pressure(pull, first, shrinkage.group_size) <= shrinkage.l1:
            return False
    return True


@lean
def _snap_to_zero(coef: Vector, group_size: int, level: float) -> None:
    for first in range(0, coef.size, group_size):
        if group_pressure(coef, first, group_size) < level:
            fill(coef[first : first + group_size], 0.0)


@SOLVER.routine
def irls(problem: Problem, work: Work) -> int:
    """Needs `design.matrix`. It starts from the centre, where the path does."""
    design, loss, shrinkage, goal = problem.design, problem.loss, problem.shrinkage, problem.goal
    n, p, coef, rows, columns = design.n, design.p, work.coef, work.rows, work.columns
    system = new_system(problem, work)
    score, curvatures = rows[1, :n], view(rows[2], 2 * n, np.float64)
    residual, fitted, jump = rows[5, :n], rows[6, :n], curvatures[n:]
    direction, descent = columns[4, :p], columns[5, :p]
    errors = Corners(residual, rows[7, :n], rows[8, :n], rows[9, :n], rows[10, :n], 1)
    groups = Corners(
        coef, columns[6, :p], columns[7, :p], columns[8, :p], columns[9, :p], shrinkage.group_size
    )

    fill(coef, 0.0)
    compute_residual(problem, coef, descent, residual)
    apply(loss, Loop.DERIVATIVES, residual, 0.0, score, jump)
    multiply(transposed(design.matrix), 1 / n, score, descent)
    if _stays_at_centre(shrinkage, descent):
        count_iteration(design.metric, problem.truth, work)
        return CONVERGED

    fill(errors.dual, 0.0)
    fill(groups.dual, 0.0)
    fill(system.roots, 1 / math.sqrt(n))
    fill(direction, 1.0)
    spread = math.sqrt(dot(direction, design.metric.spectrum)) if shrinkage.l1 > 0 else 0.0
    scale = width = typical_size(residual)
    # Each corner, of the loss or the penalty, starts by adding the same amount to the objective.
    balance = typical_size(score) / (n * shrinkage.l1 * math.sqrt(shrinkage.group_size))
    penalty_width = width * min(balance, math.sqrt(p) / spread) if shrinkage.l1 > 0 else 1.0
    step = 0
    while True:
        step += 1
        smoothing = 0.0
        if loss.quadratic:
            assign(score, 1.0, residual)
        else:
            smoothing = (
                width * apply(loss, Loop.SMOOTHED, residual, width, score, curvatures)[0] / n
            )
            round_corners(errors, width)
            for i in range(n):
                corner = jump[i] * errors.softness[i] * errors.inverse_radius[i]
                system.roots[i] = math.sqrt((curvatures[i] + corner) / n)
        multiply(transposed(design.matrix), 1 / n, score, descent)
        round_corners(groups, penalty_width)
        smoothing += penalty_width * weigh_penalty(shrinkage, groups, system.stiffness, descent)
        objective = abs(dot(score, residual)) / (2 * n) + penalty_value(shrinkage, coef)

        share = factorise(system, 1e-13 if shrinkage.l1 + shrinkage.l2 > 0 else 1e-9)
        solve_system(system, descent, direction)
        multiply(design.matrix, 1.0, direction, fitted)
        loss_width = 0.0 if loss.quadratic else width
        line = Line(
            loss, shrinkage, coef, direction, residual, fitted, loss_width, penalty_width, rows
        )
        fall = dot(descent, direction)
        length = minimise_along(line, fall, 1.0, 0.1) if fall > 0 else 0.0
        advance_duals(errors, -1.0, fitted)
        advance_duals(groups, 1.0, direction)
        add(coef, length, direction)
        add(residual, -length, fitted)
        count_iteration(design.metric, problem.truth, work)

        # The path has ended when the widths no longer matter, or have reached rounding error.
        # A kinked loss can leave a nearly flat edge, along which the fit moves only much later.
        allowed = allowance(goal, work.progress) + 1e-14 * scale
        floor = scale * (1e-14 if share > 1e-12 or p <= n else 1e-9)
        blur = max(loss_width, penalty_width * spread)
        sharp = max(allowed * (0.1 if loss.quadratic else 1e-4), floor)
        # Setting the near-zeros to zero moves residuals, which at a kink costs in proportion.
        snapping = penalty_width * spread * math.sqrt(p) / 10 if loss.kinked else 0.0
        blurred = blur > sharp or (smoothing + snapping > goal.gap * objective and blur > floor)
        stride = max(length, 1.0) * step_length(problem, share, direction, fitted, descent)
        distance = math.inf if blurred and stride >= 0 else max(stride - 1e-13 * scale, 0 * stride)
        status = judge(goal, work, step, Estimate(distance, 0.0, 0.0))
        if status != RUNNING:
            if shrinkage.l1 > 0:
                level = min(max(0.1 * allowed / spread, 30 * penalty_width), 1e4 * penalty_width)
                _snap_to_zero(coef, shrinkage.group_size, level)
            return status
        # Narrow the corners as far as this step shows the fit to be near their minimiser.
        cut_short = 1 - length if fall > 1e-2 * smoothing else 0.0
        narrowing = min(max(0.2 * length * fall / smoothing, cut_short, 0.03), 1.0)
        if blurred or blur > max(0.03 * sharp, floor):
            width *= narrowing
            penalty_width *= narrowing
