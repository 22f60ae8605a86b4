"""The one check of a fit, from two fresh products and the loss's and penalty's subgradients.

Let u be the fit's scores, and g what is left of Xᵀu/n once the penalty has balanced all that it
can. Adding n·ugᵀ/‖u‖² to X makes the fit exactly stationary, so n‖g‖/(‖u‖‖X‖) is how far the data
would have to move: the backward error. Each column is measured in its own units.

Where a loss is kinked, or nearly so, a residual does not settle its score. A solver may then offer
dual variables. One prox step makes them true scores of nearby residuals, and that move of y counts
too. Nothing else of the solver's is used.
"""

import math
from typing import NamedTuple

from fastsim.designs.covariance import squared_norm
from fastsim.designs.design import Panel, multiply_panel, multiply_panel_transposed, row_power
from fastsim.jit.compiler import helper
from fastsim.jit.vectors import (
    Vector,
    assign,
    blend,
    combine,
    dot,
    typical_size,
    weighted_squares,
)
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.penalties.compiled import less_ridge, level_groups, penalty_value, prox_step
from fastsim.solve.problem import Problem, sample_size
from fastsim.solve.progress import intercept_error, measure, shift
from fastsim.solve.workspace import Workspace, scratch_names

# Sound fits have a backward error of up to a few times `tol`, and unsound ones thousands of times.
LIMIT_OVER_TOL = 10.0


class Rows(NamedTuple):
    scores: Vector
    points: Vector
    slopes: Vector


class Columns(NamedTuple):
    descent: Vector
    stiffness: Vector
    gains: Vector
    direction: Vector


_rows, _columns = scratch_names(Rows), scratch_names(Columns)


@helper
def check(problem: Problem, work: Workspace) -> float:
    """Store the fit's backward error; return the factor by which the fit misses, at most 1 to pass.

    It also misses if one step down the gradient would change its error by too much.
    """
    shift(work.coef, work.error, problem.truth, 0.0, problem.truth)
    measure(problem, work)
    curvature, moved = _score(problem, work, work.pull)
    return judge(problem, work, _rows(work.rows, problem.noise.size).scores, curvature, moved)


@helper
def judge(
    problem: Problem, work: Workspace, scores: Vector, curvature: float, moved: float
) -> float:
    """The rest of `check`, for a measured fit whose fresh residual and pull are in place."""
    design, penalty = problem.design, problem.penalty
    columns = _columns(work.columns, design.p)
    force = math.sqrt(dot(scores, scores) / problem.n_kept) + 1e-150
    leeway = _leeway(problem, work, force)
    squares = _imbalance(problem, work, columns, force / leeway)

    # Along the gradient X may stretch more than the √n of an uncorrelated one.
    direction, slopes = columns.direction, design.covariance.spectrum.size
    image = squared_norm(design.covariance, direction, work.spare)
    norm = math.sqrt(max(image / (squares + 1e-300), 1.0)) + math.sqrt(
        design.p / sample_size(problem)
    )
    power = row_power(design)
    error = math.sqrt((squares / (force * norm) ** 2 + (moved / leeway) ** 2) / power)

    # A loss with no curved row is taken to have one, at the nearest that rounding could show.
    curvature = max(curvature, force / (leeway * problem.n_kept))
    bend = power * curvature * image + penalty.l2 * weighted_squares(direction, penalty.weights)
    fall = weighted_squares(direction, design.variances[:slopes])
    scale = math.sqrt(work.progress.squared_error) if problem.goal.of_risk else 10 * leeway
    distance = fall / (bend + 1e-300) * math.sqrt(image) / (scale + 1e-300)

    # If the fit pays no penalty, moving y by the residuals makes it exact whatever its scores are.
    unpaid = penalty_value(penalty, work.coef) == 0
    misfit = _misfit(problem, work) / leeway if unpaid else math.inf
    misfit /= math.sqrt(power)
    if misfit < error:
        error, distance = misfit, 0.0
    work.progress.backward_error = error
    return (distance if distance > error else error) / (LIMIT_OVER_TOL * problem.goal.tol)


@helper
def _score(problem: Problem, work: Workspace, pull: Vector) -> tuple[float, float]:
    """Fill the residuals, the scores and Xᵀ·scores; return the mean curvature and y's move."""
    design, n, offered = problem.design, problem.noise.size, work.progress.has_scores
    (scores, points, slopes), height = _rows(work.rows, n), n if offered else design.panel
    curvature = moved = 0.0
    for first in range(0, n, height):
        part, panel = (
            slice(first, min(first + height, n)),
            Panel(first, first == 0, first + height >= n, False),
        )
        residual, kept = work.residual[part], problem.kept[part]
        multiply_panel(design, panel, work.error, residual)
        blend(residual, -1.0, 1.0, problem.noise[part])
        if offered:
            duals = work.scores[:n]
            force = math.sqrt(dot(duals, duals) / problem.n_kept) + 1e-150
            step = _leeway(problem, work, force) / force
            combine(points, 1.0, residual, step, duals)
            curvature = apply(problem.loss, Loop.ENVELOPE, kept, points, step, scores, slopes)[0]
            combine(points, step, duals, -step, scores)
            moved = math.sqrt(dot(points, points) / problem.n_kept)
        else:
            sums = apply(problem.loss, Loop.DERIVATIVES, kept, residual, 0.0, scores[part], slopes)
            curvature += sums[0]
        multiply_panel_transposed(design, panel, scores[part], pull)
    return curvature / problem.n_kept, moved


@helper
def _leeway(problem: Problem, work: Workspace, force: float) -> float:
    """What a move of y is measured against: the error's fitted values, or a typical residual.

    A fit that interpolates has none, and takes its unit from y or its penalty. The last term
    lets y move by the rounding of the fitted values, of which dual variables need more.
    """
    size = math.sqrt(work.progress.squared_error)
    if problem.goal.of_risk:
        return size + intercept_error(problem, work) + 1e-100
    unpinned, typical = 1 - problem.design.p / problem.n_kept, math.inf
    if unpinned > 0:
        typical = typical_size(work.residual[: problem.noise.size], unpinned / 2)
        typical += penalty_value(problem.penalty, work.coef) / force
    least = 1e-6 if work.progress.has_scores and not problem.loss.quadratic else 1e-8
    return min(typical, work.progress.typical) + least * (size + work.progress.typical)


@helper
def _imbalance(problem: Problem, work: Workspace, columns: Columns, curvature: float) -> float:
    """Fill `direction` with g over the columns' variances, and return gᵀ·direction.

    g comes from the penalty's prox, so a coefficient that should be zero counts by its size.
    """
    descent, stiffness, gains, direction = columns
    penalty, variances = problem.penalty, problem.design.variances
    less_ridge(descent, 1 / problem.n_kept, work.pull, penalty, work.coef)
    if penalty.l1 > 0:
        assign(stiffness, curvature, variances)
        level_groups(penalty, stiffness)
        for j in range(gains.size):
            gains[j] = 1 / stiffness[j]
        prox_step(penalty, work.coef, descent, stiffness, gains, direction)
        for j in range(descent.size):
            descent[j] = stiffness[j] * direction[j]
    for j in range(descent.size):
        direction[j] = descent[j] / variances[j]
    return dot(descent, direction)


@helper
def _misfit(problem: Problem, work: Workspace) -> float:
    squares = 0.0
    for i in range(problem.noise.size):
        squares += work.residual[i] ** 2 if problem.kept[i] else 0.0
    return math.sqrt(squares / problem.n_kept)
