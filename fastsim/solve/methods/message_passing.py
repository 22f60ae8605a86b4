"""Approximate message passing: a primal-dual method whose step sizes suit a random X.

It needs only the two proxes, so it serves kinks in the loss and in the penalty. Whatever the step
sizes, its fixed point is the exact minimiser; they decide only how soon it gets there.
"""

import math
from typing import NamedTuple

from fastsim.designs.covariance import squared_norm
from fastsim.designs.design import multiply_transposed, row_power
from fastsim.jit.compiler import helper
from fastsim.jit.vectors import Vector, add, assign, combine, dot, fill, sum_of, typical_size
from fastsim.solve.methods.mean_field import (
    amplification,
    contraction,
    penalty_response,
    softness,
    suspicion,
)
from fastsim.solve.methods.penalty_step import (
    Columns,
    bulk_level,
    free_share,
    is_support_in_doubt,
    penalty_step,
    set_bounds,
    spike_count,
)
from fastsim.solve.methods.score_step import named_rows, place_points, score_points, score_step
from fastsim.solve.methods.spikes import find_images, settle_spikes
from fastsim.solve.problem import SOLVER, Problem, compute_residual, sample_size
from fastsim.solve.progress import RUNNING, advance, allowance, assess, intercept_length
from fastsim.solve.workspace import Workspace, scratch_names

PATIENCE = 8
# How much nearer a fit must come while a coefficient is on the edge of its support.
DOUBT = 10.0


_columns = scratch_names(Columns)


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


class Swing(NamedTuple):
    """How far eᵀΣe has moved up and down since the step `marked`, and in the stretch before."""

    marked: int
    latest: float
    earlier: float


@helper
def _swung(swing: Swing, step: int, change: float) -> Swing:
    """Each stretch is a fifth as long as the run before it."""
    if 5 * step >= 6 * swing.marked:
        return Swing(step, abs(change), swing.latest)
    return Swing(swing.marked, swing.latest + abs(change), swing.earlier)


@helper
def _resume(problem: Problem, work: Workspace, pull: Vector) -> bool:
    """Take up the scores that an earlier turn left, or start them; return whether it left any."""
    rows, progress = named_rows(work.rows, problem.noise.size), work.progress
    scores, step = work.scores[: problem.noise.size], progress.prox_step
    compute_residual(problem, work.error, rows.residual)
    progress.has_scores = True
    if step > 0:
        # This step undoes the errors of X's rough copy, so it must not be multiplied by that copy.
        place_points(problem, work, slice(0, scores.size))
        score_points(problem, work, slice(0, scores.size), scores, rows.fitted)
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

    spikes = spike_count(problem)
    condition = set_bounds(problem, columns.bounds) if penalty.l1 > 0 or spikes else 1.0
    variance = sum_of(design.covariance.spectrum) / penalty.slopes
    power = row_power(design)
    fill(change, 0.0)
    damping = 0.0 if _resume(problem, work, pull) else 1.0
    find_images(problem, work)
    # Rounding comes from the exact products that began the fit, and from the steps since.
    begun, first_scores = progress.squared_error, dot(scores, scores) / n
    travelled = score_travel = leverage = steep = 0.0
    # A small X may be far from the mean field. At a kink the scores' lag, which is part of a step's
    # size, already overstates the distance.
    margin = max(min(1 + 100 / side, 6.0), 1.0 if problem.loss.kinked else 2.0)
    step, longest, pace = 0, 0.0, Pace(1.0, 0.0, 0, math.inf)
    swing = Swing(progress.iterations, 0.0, math.inf)
    while True:
        step, prox_step = step + 1, progress.prox_step
        sums = score_step(problem, work, change, damping, step, spare)
        slopes, squares, moved, levered, level = sums
        if step <= 2:
            leverage = (
                sum_of(named_rows(work.rows, scores.size).leverage) / scores.size / power + 1e-300
            )
        add(pull, 1 / n, spare)

        # Such rows come and go as the fit crosses them, so their curvature is forgotten slowly.
        if not spikes:
            steep = max(levered / leverage / 1.5, 0.85 * steep if step > 2 else 0.0)
        # With no residual where the loss is curved, the step is sized as if there were half of
        # one. That is too few to hold any coefficient, so the prox step keeps growing.
        measured = max(slopes, 0.5 / (1 + prox_step)) / n
        curvature = max(measured, steep / n)
        penalty_step(problem, curvature, condition, work.coef, columns)
        settle_spikes(problem, work, columns)
        if design.p > penalty.slopes and design.draw.row_scales.size:  # Ones are not scaled.
            change[-1] = pull[-1] * n / max(level, 1 / (1 + prox_step))
        combine(spare, 1.0, work.coef, 1.0, change)
        share = max(free_share(penalty, curvature * variance, spare), 1e-9)
        response = penalty_response(problem, curvature, share, bulk_level(problem))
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
        growing = prox_step < 0.7 * response.prox_step and stride > 0
        # Nor, if X may be nearly singular, before the steps shrink. Steep rows would hide that.
        singular = rate * curvature > 0.99 * measured and size > 0.1 * longest
        # With more steps than dimensions the mean field has failed, and the risk itself must rest.
        swing = _swung(swing, progress.iterations, progress.change)
        swaying = 10 * (swing.latest + swing.earlier) > problem.goal.tol * progress.squared_error
        restless = swaying and progress.iterations > side
        if growing or singular or restless or damping == 0:
            distance = max(distance, 2 * allowance(problem, work))
        if penalty.l1 > 0 and distance <= allowance(problem, work):
            each = distance / math.sqrt(max(share * penalty.slopes, 1.0))
            if is_support_in_doubt(problem, curvature, each, work.coef, columns.descent):
                distance *= DOUBT
        rounding = design.rounding * math.sqrt(begun + response.gain * first_scores)
        travel = math.sqrt(travelled + response.gain * score_travel)
        rounding = (rounding + (design.rounding + design.roughness) * travel) * max(
            further - 1, 1.0
        )
        outcome = assess(problem, work, step + spikes, distance, rounding, pace.usual_rate)

        # Slow problems run near the edge of stability, where a small X needs shorter steps.
        damping = pace.restraint * (1 - 0.13 * min(1.0, 300 / side) * rate**4)
        advance(problem, work, damping if outcome == RUNNING else 1.0, change)
        if outcome != RUNNING:
            return outcome
        wanted = max(response.prox_step, 1e-3 * prox_step)
        progress.prox_step += pace.restraint**2 * (wanted - prox_step)
