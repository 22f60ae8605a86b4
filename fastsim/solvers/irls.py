"""Iteratively reweighted least squares, for every loss and penalty, exact at kinks.

A log barrier rounds each corner over a width, which is driven to zero along a path. Plain IRLS
gives a corner the weight 1/radius, and crawls. Here that is softened by a dual variable carried
from step to step, as in a primal-dual interior-point method. The weights slide from IRLS's to
Newton's, and a fit takes about twenty solves. A linear program leaves halfway, for `simplex`.
"""

import math

import numpy as np

from fastsim.jit.compiler import Routine, lean
from fastsim.jit.matrices import multiply, transposed
from fastsim.jit.system import view
from fastsim.jit.vectors import Vector, add, assign, dot, fill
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
from fastsim.solvers.crossover import choose_vertex
from fastsim.solvers.line_search import Line, minimise_along
from fastsim.solvers.normal_equations import (
    factorise,
    new_system,
    orthogonalise,
    solve_system,
    step_length,
)
from fastsim.solvers.path import Step, blur, excess_blur, narrowed, snap_to_zero, start_path
from fastsim.solvers.problem import SOLVER, Problem, Work, compute_residual
from fastsim.solvers.shrinkage import group_pressure, penalty_value
from fastsim.solvers.simplex import descend

# At this pivot share a wide system is losing digits, as when a fit with a tiny lasso interpolates.
# From then on it is factorised by QR, and each solve is refined several times.
STRAINED, REFINEMENTS = 1e-8, 5
# Near the path, a step gains less than this share of what one corner's width costs.
OFF_PATH = 0.03
# The narrowest width, relative to the response, at which rounding leaves that gain clear.
CHECKPOINT = 1e-9


@lean
def _stays_at_centre(shrinkage: Shrinkage, pull: Vector) -> bool:
    for first in range(0, pull.size, shrinkage.group_size):
        if not group_pressure(pull, first, shrinkage.group_size) <= shrinkage.l1:
            return False
    return True


@lean
def _weigh_rows(
    problem: Problem, width: float, errors: Corners, score: Vector, bends: Vector, roots: Vector
) -> float:
    """Fill the smoothed scores and the roots of the weights; return what the width costs."""
    n = score.size
    if problem.loss.quadratic:
        assign(score, 1.0, errors.points)
        return 0.0
    jumps = apply(problem.loss, Loop.SMOOTHED, errors.points, width, score, bends)[0]
    round_corners(errors, width)
    for i in range(n):
        corner = bends[n + i] * errors.softness[i] * errors.inverse_radius[i]
        roots[i] = math.sqrt((bends[i] + corner) / n)
    return width * jumps / n


def path_solver(linear: bool) -> Routine:
    """A solver that needs `design.matrix`, and starts from the centre, where the path does.

    Only that for a `linear` program has the simplex method compiled into it.
    """

    def follow(problem: Problem, work: Work) -> int:
        design, loss, shrinkage, _, _, goal = problem
        n, p, coef, rows, columns = design.n, design.p, work.coef, work.rows, work.columns
        system = new_system(problem, work)
        score, bends = rows[1, :n], view(rows[2], 2 * n, np.float64)
        residual, fitted = rows[5, :n], rows[6, :n]
        direction, descent = columns[4, :p], columns[5, :p]
        errors = Corners(residual, rows[7, :n], rows[8, :n], rows[9, :n], rows[10, :n], 1)
        size = shrinkage.group_size
        groups = Corners(coef, columns[6, :p], columns[7, :p], columns[8, :p], columns[9, :p], size)

        for vector in (coef, errors.dual, groups.dual):
            fill(vector, 0.0)
        fill(system.roots, 1 / math.sqrt(n))
        compute_residual(problem, coef, descent, residual)
        apply(loss, Loop.DERIVATIVES, residual, 0.0, score, bends)
        multiply(transposed(design.matrix), 1 / n, score, descent)
        if _stays_at_centre(shrinkage, descent):
            count_iteration(design.metric, problem.truth, work)
            return CONVERGED

        path, count, next_attempt = start_path(problem, residual, score), 0, 1
        strained, jitter = False, 1e-13 if shrinkage.l1 + shrinkage.l2 > 0 else 1e-9
        unchecked = size > 1
        while True:
            count += 1
            widths = path.loss_width, path.penalty_width
            smoothing = _weigh_rows(problem, path.loss_width, errors, score, bends, system.roots)
            multiply(transposed(design.matrix), 1 / n, score, descent)
            round_corners(groups, path.penalty_width)
            smoothing += widths[1] * weigh_penalty(shrinkage, groups, system.stiffness, descent)
            objective = abs(dot(score, residual)) / (2 * n) + penalty_value(shrinkage, coef)

            share = 1.0 if strained else factorise(system, jitter)
            if strained or (p > n and not share > STRAINED):
                strained, share = True, 1.0
                orthogonalise(system)
            solve_system(system, descent, direction, REFINEMENTS if strained else 1)
            multiply(design.matrix, 1.0, direction, fitted)
            line = Line(
                loss, shrinkage, coef, direction, residual, fitted, widths[0], widths[1], rows
            )
            fall = dot(descent, direction)
            length = minimise_along(line, fall, 1.0, 0.1) if fall > 0 else 0.0
            advance_duals(errors, -1.0, fitted)
            advance_duals(groups, 1.0, direction)
            add(coef, length, direction)
            add(residual, -length, fitted)
            count_iteration(design.metric, problem.truth, work)

            step, noise = Step(length, fall, smoothing, objective), 1e-13 * path.scale
            allowed = allowance(goal, work.progress)
            if not (goal.random or loss.kinked):  # The fit may be huge beside its residuals.
                allowed = min(allowed, math.sqrt(goal.gap * objective))
            allowed += noise
            excess = excess_blur(problem, path, step, allowed)
            stride = max(length, 1.0) * step_length(problem, share, direction, fitted, descent)
            # A group whose corner was narrowed too soon holds the steps short, but not their fall.
            # So the path waits, once, for the fit to catch up with it.
            waiting = unchecked and (excess <= 1 or blur(path) < CHECKPOINT * path.scale)
            if waiting and not fall > OFF_PATH * smoothing / (n + p):
                waiting = unchecked = False
            distance = math.inf if (excess > 1 or waiting) and stride >= 0 else stride - noise
            rounding = blur(path) - noise if excess <= 1 else 0.0
            status = judge(goal, work, count, Estimate(distance, rounding, 0.0))
            last = status != RUNNING
            due = last or count >= next_attempt
            if linear and due and choose_vertex(problem, work, path, (errors, groups), last):
                if descend(problem, work, noise, path.spread):
                    count_iteration(design.metric, problem.truth, work)
                    return judge(goal, work, count, Estimate(0.0, 0.0, 0.0))
                next_attempt = 2 * count
            if last:
                if shrinkage.l1 > 0:
                    snap_to_zero(path, allowed, size, coef)
                return status
            if excess > 0.03 and not waiting:
                path = narrowed(path, step)

    return SOLVER.variant(follow, "to_vertex" if linear else "to_end", flat=False)


irls = path_solver(linear=False)
