"""Approximate message passing: a primal-dual method whose step sizes suit a random X.

It needs only the two proxes, so it serves kinks in the loss and in the penalty. Whatever the step
sizes, its fixed point is the exact minimiser; they decide only how soon it gets there.
"""

import math
from typing import NamedTuple

from fastsim.designs.covariance import squared_norm
from fastsim.designs.design import (
    Panel,
    multiply_panel,
    multiply_panel_transposed,
    multiply_transposed,
    row_power,
)
from fastsim.jit.compiler import helper
from fastsim.jit.vectors import (
    Vector,
    add,
    assign,
    combine,
    dot,
    fill,
    multiply_each,
    sum_of,
    typical_size,
)
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.solve.methods.mean_field import (
    amplification,
    contraction,
    penalty_response,
    softness,
    suspicion,
)
from fastsim.solve.methods.penalty_step import Columns, free_share, penalty_step, set_bounds
from fastsim.solve.problem import SOLVER, Problem, compute_residual, sample_size
from fastsim.solve.progress import RUNNING, advance, allowance, assess, intercept_length
from fastsim.solve.workspace import Workspace, scratch_names

PATIENCE = 8


class Rows(NamedTuple):
    """`leverage` is the square of the first step's fitted values, which follow any dominant
    eigenvector of Σ. The rows on the loss's curve may be those that lie far along it.
    """

    residual: Vector
    leverage: Vector
    fitted: Vector
    points: Vector
    latest: Vector


_rows, _columns = scratch_names(Rows), scratch_names(Columns)


class RowSums(NamedTuple):
    """Of the envelope's slope, its square, its product with the leverage, and the squared change
    in the scores, each weighted by any row's τ². `level` is the sum of the plain slopes.
    """

    slopes: float
    squares: float
    levered: float
    moved: float
    level: float


class Pace(NamedTuple):
    """`restraint` shortens the steps. It was set at step `checked`, when they had this `size`."""

    restraint: float
    usual_rate: float
    checked: int
    size: float


@helper
def _repaced(pace: Pace, step: int, rate: float, size: float) -> Pace:
    """Shorten the steps whenever a stretch of them has brought the fit no nearer."""
    usual_rate = pace.usual_rate + (rate - pace.usual_rate) * (0.5 if step < PATIENCE else 0.05)
    if step < pace.checked + PATIENCE / max(4 - 4 * usual_rate, 0.1):
        return Pace(pace.restraint, usual_rate, pace.checked, pace.size)
    restraint = pace.restraint * (1.05 if size < pace.size else 0.75)
    return Pace(min(max(restraint, 0.1), 1.0), usual_rate, step, size)


@helper
def _next_scores(
    problem: Problem, work: Workspace, part: slice, out: Vector, slopes: Vector
) -> tuple[float, float]:
    """Fill the scores that these rows' residuals call for, and the envelope's slopes there.

    A row of scale τ moves the fit τ² times as far as another, so its prox step is that much longer.
    """
    rows, scales = _rows(work.rows, problem.noise.size), problem.design.draw.row_scales[part]
    residual, scores, points = rows.residual[part], work.scores[part], rows.points[: out.size]
    prox_step, loop = work.progress.prox_step, Loop.ENVELOPE
    if scales.size:
        for i in range(out.size):
            slopes[i] = factor = scales[i] * scales[i]
            points[i] = residual[i] + prox_step * factor * scores[i]
        loop = Loop.SCALED_ENVELOPE
    else:
        combine(points, 1.0, residual, prox_step, scores)
    return apply(problem.loss, loop, problem.kept[part], points, prox_step, out, slopes)


@helper
def _row_step(
    problem: Problem, work: Workspace, change: Vector, length: float, step: int, out: Vector
) -> RowSums:
    """Take a step off the residuals, step the scores, and put Xᵀ of their change in `out`.

    Going backwards every other time begins with rows in the cache.
    """
    design, n = problem.design, problem.noise.size
    whole, scales = _rows(work.rows, n), design.draw.row_scales
    slopes = squared_slopes = levered = moved = level = 0.0
    for done in range(0, n, design.panel):
        size = min(design.panel, n - done)
        panel = Panel(done if step % 2 else n - done - size, done == 0, done + size == n, True)
        part = slice(panel.first, panel.first + size)
        residual, leverage, scores = whole.residual[part], whole.leverage[part], work.scores[part]
        _, _, fitted, _, latest = _rows(work.rows, size)
        multiply_panel(design, panel, change, fitted)
        if step <= 2:
            multiply_each(leverage, fitted, fitted)
        add(residual, -length, fitted)
        sums = _next_scores(problem, work, part, latest, fitted)
        slopes, squared_slopes = slopes + sums[0], squared_slopes + sums[1]
        levered += dot(fitted, leverage)
        for i in range(size):
            gap = latest[i] - scores[i]
            # A score that differs only by rounding stays put, so that its row can be skipped.
            latest[i] = move = length * gap if abs(gap) > 1e-13 * abs(scores[i]) else 0 * gap
            scores[i] += move
        multiply_panel_transposed(design, panel, latest, out)
        level += sum_of(fitted) if scales.size else sums[0]
        if scales.size:
            multiply_each(fitted, scales[part], latest)
        moved += dot(fitted, fitted) if scales.size else dot(latest, latest)
    return RowSums(slopes, squared_slopes, levered, moved, level)


@helper
def _resume(problem: Problem, work: Workspace, pull: Vector) -> bool:
    """Take up the scores that an earlier turn left, or start them; return whether it left any."""
    rows, progress = _rows(work.rows, problem.noise.size), work.progress
    scores, step = work.scores[: problem.noise.size], progress.prox_step
    compute_residual(problem, work.error, rows.residual)
    progress.has_scores = True
    if step > 0:
        # This step undoes the errors of X's rough copy, so it must not be multiplied by that copy.
        _next_scores(problem, work, slice(0, scores.size), scores, rows.fitted)
        multiply_transposed(problem.design, scores, pull)
        assign(pull, 1 / problem.n_kept, pull)
        return True
    fill(scores, 0.0)
    fill(pull, 0.0)
    progress.prox_step = typical_size(rows.residual, 0.5) if problem.loss.kinked else 1e-30
    return False


@SOLVER.routine
def message_passing(problem: Problem, work: Workspace) -> int:
    """Two products with X an iteration, each of a change. Called again, it resumes."""
    design, penalty, progress, n = problem.design, problem.penalty, work.progress, problem.n_kept
    columns, side = _columns(work.columns, design.p), min(sample_size(problem), design.p)
    pull, change, spare = columns.pull, columns.change, columns.image
    scores = work.scores[: problem.noise.size]

    condition = set_bounds(problem, columns.bounds) if penalty.l1 > 0 else 1.0
    variance = sum_of(design.covariance.spectrum) / penalty.slopes
    power = row_power(design)
    fill(change, 0.0)
    damping = 0.0 if _resume(problem, work, pull) else 1.0
    # Rounding comes from the exact products that began the fit, and from the steps since.
    begun, first_scores = progress.squared_error, dot(scores, scores) / n
    travelled = score_travel = leverage = steep = 0.0
    # At a kink the scores' lag, which is part of a step's size, already overstates the distance.
    margin = min(1 + 100 / side, 2.0) if problem.loss.kinked else 2.0
    step, longest, pace = 0, 0.0, Pace(1.0, 0.0, 0, math.inf)
    while True:
        step, prox_step = step + 1, progress.prox_step
        sums = _row_step(problem, work, change, damping, step, spare)
        slopes, squares, levered, moved, level = sums
        if step <= 2:
            leverage = sum_of(_rows(work.rows, scores.size).leverage) / scores.size / power + 1e-300
        add(pull, 1 / n, spare)

        # Such rows come and go as the fit crosses them, so their curvature is forgotten slowly.
        steep = max(levered / leverage / 1.5, 0.85 * steep if step > 2 else 0.0)
        # With no residual where the loss is curved, the step is sized as if there were one.
        curvature = max(slopes, steep, 1 / (1 + prox_step)) / n
        penalty_step(problem, curvature, condition, work.coef, columns)
        if design.p > penalty.slopes and design.draw.row_scales.size:  # Ones are not scaled.
            change[-1] = pull[-1] * n / max(level, 1 / (1 + prox_step))
        combine(spare, 1.0, work.coef, 1.0, change)
        share = max(free_share(penalty, curvature * variance, spare), 1e-9)
        response = penalty_response(problem, curvature, share)
        rate = contraction(response, squares / n)

        stride = squared_norm(design.covariance, change, spare)
        travelled, score_travel = travelled + stride, score_travel + moved / n
        # The score lags the residual by prox_step times its change, which the fit must yet answer.
        size = math.sqrt(stride + moved / n * (prox_step * max(rate, 0.1)) ** 2)
        size += intercept_length(problem, work, change)
        pace = _repaced(pace, step, rate, size)
        further, longest = amplification(rate), max(longest, size)
        distance = (margin + softness(further, side)) * size * further / pace.restraint**2
        distance *= suspicion(rate, size, longest)
        # A step says nothing while the prox step is still growing, or before the scores have moved.
        if (prox_step < 0.7 * response.prox_step and stride > 0) or damping == 0:
            distance = max(distance, 2 * allowance(problem, work))
        rounding = design.rounding * math.sqrt(begun + response.gain * first_scores)
        travel = math.sqrt(travelled + response.gain * score_travel)
        rounding = (rounding + (design.rounding + design.roughness) * travel) * max(
            further - 1, 1.0
        )
        outcome = assess(problem, work, step, distance, rounding, pace.usual_rate)

        # Slow problems run near the edge of stability, where a small X needs shorter steps.
        damping = pace.restraint * (1 - 0.13 * min(1.0, 300 / side) * rate**4)
        advance(problem, work, damping if outcome == RUNNING else 1.0, change)
        if outcome != RUNNING:
            return outcome
        wanted = max(response.prox_step, 1e-3 * prox_step)
        progress.prox_step += pace.restraint**2 * (wanted - prox_step)
