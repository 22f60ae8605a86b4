"""Iteratively reweighted least squares, for every loss and penalty, exact at kinks.

A log barrier rounds each corner over a width, which is driven to zero along a path. Plain IRLS
gives a corner the weight 1/radius, and crawls. Here that is softened by a dual variable carried
from step to step, as in a primal-dual interior-point method. The weights slide from IRLS's to
Newton's, and a fit takes about twenty solves. A linear program leaves halfway, for `simplex`.
"""

import math
from typing import NamedTuple

from fastsim.designs.covariance import squared_norm
from fastsim.jit.compiler import Routine, helper
from fastsim.jit.matrices import multiply, transposed
from fastsim.jit.vectors import Vector, add, assign, dot, fill, multiply_each, weighted_squares
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.penalties.compiled import less_ridge, penalty_value, prox_step
from fastsim.solve.methods.corners import (
    Corners,
    advance_duals,
    is_within_corners,
    round_corners,
    weigh_penalty,
)
from fastsim.solve.methods.crossover import choose_vertex
from fastsim.solve.methods.line_search import Line, Smoothing, minimise_along
from fastsim.solve.methods.normal_equations import STRAINED, factorise, set_stiffness, solve_system
from fastsim.solve.methods.path import (
    Path,
    Step,
    blur,
    excess_blur,
    narrowed,
    resolution,
    snap_to_zero,
    start_path,
)
from fastsim.solve.methods.simplex import descend
from fastsim.solve.methods.system import SYSTEM_COLUMNS, SYSTEM_ROWS, System, new_system
from fastsim.solve.problem import SOLVER, Problem, compute_residual
from fastsim.solve.progress import (
    RUNNING,
    STEP_LIMIT,
    advance,
    allowance,
    assess,
    intercept_error,
    size_of,
    start_at_centre,
    step_length,
)
from fastsim.solve.workspace import Workspace, scratch_names

# Near the path, a step gains less than this share of what one corner's width costs.
OFF_PATH = 0.03
# The narrowest width, in units of the resolution, at which rounding leaves that gain clear.
CHECKPOINT = 1e5
# The steps that the duals get at the narrowest width to settle in, which rounding may prevent.
PATIENCE = 8
# The damping lets the gradient's rounding move the fit by about a hundredth of itself, and no more.
DAMPING = 2e-14


class Rows(NamedTuple):
    residual: Vector
    fitted: Vector
    moved: Vector
    scores: Vector
    bends: Vector
    dual: Vector
    cosine: Vector
    inverse_radius: Vector
    softness: Vector


class Columns(NamedTuple):
    direction: Vector
    descent: Vector
    dual: Vector
    cosine: Vector
    inverse_radius: Vector
    softness: Vector


_rows, _columns = scratch_names(Rows), scratch_names(Columns)


@helper
def _stays_at_centre(problem: Problem, work: Workspace, rows: Rows, columns: Columns) -> bool:
    """Whether the penalty can balance the loss's whole pull at the start."""
    apply(problem.loss, Loop.DERIVATIVES, problem.kept, rows.residual, 0.0, work.scores, rows.bends)
    multiply(transposed(problem.design.matrix), 1 / problem.n_kept, work.scores, columns.descent)
    ones = columns.softness
    fill(ones, 1.0)
    prox_step(problem.penalty, work.coef, columns.descent, ones, ones, columns.direction)
    return dot(columns.direction, columns.direction) == 0


@helper
def _reweigh(
    problem: Problem,
    work: Workspace,
    path: Path,
    corners: tuple[Corners, Corners],
    system: System,
    descent: Vector,
) -> float:
    """Fill the smoothed scores, the system's weights and the descent; return the widths' cost."""
    (errors, groups), n, weights, jumps = corners, problem.n_kept, system.rows.roots, 0.0
    if problem.loss.quadratic:
        apply(
            problem.loss, Loop.DERIVATIVES, problem.kept, errors.points, 0.0, work.scores, weights
        )
    else:
        round_corners(errors, path.loss_width)
        multiply_each(weights, errors.softness, errors.inverse_radius)
        operands = problem.kept, errors.points, path.loss_width, work.scores, weights
        jumps = apply(problem.loss, Loop.SMOOTHED, *operands)[0]
    for i in range(weights.size):
        system.rows.roots[i] = math.sqrt(weights[i] / n)
    assign(system.rows.forces, 1 / n, work.scores)
    multiply(transposed(problem.design.matrix), 1.0, system.rows.forces, descent)
    less_ridge(system.columns.force, 0.0, descent, problem.penalty, work.coef)

    # Tied or dependent columns leave directions in which nothing but rounding would drive the step.
    force = math.sqrt(dot(work.scores, work.scores) / n)
    reach = (
        size_of(problem, work.error) + intercept_error(problem, work) + blur(problem, work, path)
    )
    set_stiffness(problem, system, 0.0, DAMPING * force / (reach or path.scale))
    round_corners(groups, path.penalty_width)
    levels = weigh_penalty(problem.penalty, groups, system.columns)
    add(descent, 1.0, system.columns.force)
    return path.loss_width * jumps / n + path.penalty_width * levels


@helper
def _distance_left(problem: Problem, work: Workspace, line: Line, step: Step) -> float:
    """The last step's length, less what only the gradient's rounding drives along a flat edge."""
    moves = math.sqrt(weighted_squares(line.direction, problem.design.variances))
    if step.fall <= 1e-15 * step.force * moves:
        slopes = squared_norm(problem.design.covariance, line.direction, work.spare)
        return max(step.length, 1.0) * math.sqrt(slopes) * problem.goal.of_risk
    # Along a direction that is softer than the damping, the fit may still be growing.
    if (
        not problem.goal.of_risk
        and moves > 0.2 * size_of(problem, work.error) + work.progress.typical
    ):
        return math.inf
    return max(step.length, 1.0) * step_length(problem, work, line.direction, line.fitted)


def path_solver(linear: bool) -> Routine:
    """A solver that needs `design.matrix`, and starts from the centre, where the path does.

    Only that for a `linear` program has the simplex method compiled into it.
    """

    def follow(problem: Problem, work: Workspace) -> int:
        penalty, n, p = problem.penalty, problem.design.n, problem.design.p
        rows = _rows(work.rows[SYSTEM_ROWS:], n)
        columns = _columns(work.columns[SYSTEM_COLUMNS:], p)
        residual, fitted, direction, descent = (
            rows.residual,
            rows.fitted,
            columns.direction,
            columns.descent,
        )
        errors = Corners(residual, rows.dual, rows.cosine, rows.inverse_radius, rows.softness, 1, n)
        rounded = columns.dual, columns.cosine, columns.inverse_radius, columns.softness
        groups = Corners(work.coef, *rounded, penalty.group_size, penalty.slopes)
        system, line = new_system(problem, work), Line(work.coef, direction, residual, fitted)

        start_at_centre(problem, work)
        compute_residual(problem, work.error, residual)
        work.progress.has_scores = True
        if _stays_at_centre(problem, work, rows, columns):
            advance(problem, work, 0.0, direction)
            return assess(problem, work, 1, 0.0, 0.0, 0.0)
        fill(errors.dual, 0.0)
        fill(groups.dual, 0.0)
        path, count, next_attempt = start_path(problem, residual, work.scores), 0, 1
        unchecked, farthest, narrowest = penalty.group_size > 1, 0.0, 0
        while True:
            count += 1
            # Updates keep the digits of residuals near zero, until the error has shrunk too far.
            size = size_of(problem, work.error)
            if size < 1e-2 * farthest:
                compute_residual(problem, work.error, residual)
                farthest = size
            farthest = max(farthest, size)
            cost = _reweigh(problem, work, path, (errors, groups), system, descent)
            objective = abs(dot(work.scores, residual)) / (2 * n) + penalty_value(
                penalty, work.coef
            )
            force = math.sqrt(dot(work.scores, work.scores) / n)
            least = factorise(problem, system)
            if least < STRAINED and count == 1 and problem.goal.gives_way:
                return STEP_LIMIT
            solve_system(system, descent, 2 if least > STRAINED else 6, direction, fitted)
            assign(work.scores, problem.n_kept, system.rows.forces)

            fall = dot(descent, direction)
            smoothing = Smoothing(
                path.loss_width, path.penalty_width, rows.moved, rows.scores, rows.bends
            )
            length = minimise_along(problem, line, smoothing, fall, 1.0, 0.1) if fall > 0 else 0.0
            steady = problem.loss.quadratic or is_within_corners(errors, fitted)
            steady = steady and (penalty.l1 == 0 or is_within_corners(groups, direction))
            advance_duals(errors, -1.0, fitted)
            advance_duals(groups, 1.0, direction)
            add(residual, -length, fitted)
            advance(problem, work, length, direction)

            step = Step(length, fall, cost, objective, force)
            noise = resolution(problem, work, path)
            allowed = allowance(problem, work) + 10 * noise
            excess = excess_blur(problem, work, path, step, allowed)
            narrowest = narrowest + 1 if excess <= 1 else 0
            # A group whose corner was narrowed too soon holds the steps short, but not their fall.
            # So the path waits, once, for the fit to catch up with it.
            waiting = unchecked and (excess <= 1 or blur(problem, work, path) < CHECKPOINT * noise)
            if waiting and not fall > OFF_PATH * cost / (n + p):
                waiting = unchecked = False
            distance = _distance_left(problem, work, line, step) - 10 * noise
            if excess > 1 or waiting or not (steady or narrowest > PATIENCE):
                distance += math.inf
            outcome = assess(problem, work, count, distance, 0.0, 0.0)
            last = outcome != RUNNING
            due = last or count >= next_attempt
            if linear and due and choose_vertex(problem, work, path, (errors, groups), last):
                if descend(problem, work, path.spread):
                    return assess(problem, work, count, 0.0, 0.0, 0.0)
                next_attempt = 2 * count
            if last:
                if penalty.l1 > 0:
                    snap_to_zero(problem, work, path, allowed, direction)
                return outcome
            if excess > 1 and not waiting:
                path = narrowed(problem, work, path, step)

    return SOLVER.variant(follow, "to_vertex" if linear else "to_end", flat=False)


irls = path_solver(linear=False)
