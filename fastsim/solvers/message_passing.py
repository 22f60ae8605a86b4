"""Approximate message passing: a primal-dual method whose step sizes suit a random X.

It needs only the two proxes, so it serves kinks in the loss and in the penalty. Whatever the step
sizes, its fixed point is the exact minimiser; they decide only how soon it gets there.
"""

import math
from typing import NamedTuple

from fastsim.designs.design import multiply_panel, multiply_panel_transposed, multiply_transposed
from fastsim.designs.metric import squared_norm
from fastsim.jit.compiler import lean
from fastsim.jit.vectors import (
    Table,
    Vector,
    add,
    assign,
    combine,
    dot,
    fill,
    typical_size,
)
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.solvers.convergence import (
    CONVERGED,
    PROX_STEP,
    RUNNING,
    SQUARED_ERROR,
    Estimate,
    allowance,
    count_iteration,
    judge,
)
from fastsim.solvers.mean_field import (
    amplification,
    contraction,
    penalty_response,
    softness,
    suspicion,
)
from fastsim.solvers.penalty_step import free_share, penalty_step, set_bounds
from fastsim.solvers.problem import SOLVER, Problem, Work, compute_residual
from fastsim.solvers.screening import open_screen, review

PATIENCE = 8


class Pace(NamedTuple):
    """`restraint` shortens the steps. It was set at step `checked`, when they had this `size`."""

    restraint: float
    usual_rate: float
    checked: int
    size: float


@lean
def _repaced(pace: Pace, step: int, rate: float, size: float) -> Pace:
    """Shorten the steps whenever a stretch of them has brought the fit no nearer."""
    usual_rate = pace.usual_rate + (rate - pace.usual_rate) * (0.5 if step < PATIENCE else 0.05)
    if step < pace.checked + PATIENCE / max(4 - 4 * usual_rate, 0.1):
        return Pace(pace.restraint, usual_rate, pace.checked, pace.size)
    restraint = pace.restraint * (1.05 if size < pace.size else 0.75)
    return Pace(min(max(restraint, 0.1), 1.0), usual_rate, step, size)


@lean
def _row_step(
    problem: Problem,
    change: Vector,
    length: float,
    prox_step: float,
    awake: Vector,
    backwards: bool,
    rows: Table,
    out: Vector,
) -> tuple[float, float, float]:
    """Take a step off the residuals, step the scores, and put Xᵀ of their change in `out`.

    Returns the sums of the envelope's slope, its square, and the squared change in the scores.
    Going `backwards` every other time begins with the rows that are still in the cache.
    """
    design, n = problem.design, problem.noise.size
    slopes = squared_slopes = moved = 0.0
    for done in range(0, n, design.draw.panel):
        size = min(design.draw.panel, n - done)
        first = n - done - size if backwards else done
        residual, score = rows[0, first : first + size], rows[1, first : first + size]
        fitted, point, latest = rows[2, :size], rows[3, :size], rows[4, :size]
        assign(fitted, 1.0, awake[first:])
        multiply_panel(design, change, fitted, first)
        for i in range(size):
            residual[i] -= length * fitted[i]
            point[i] = residual[i] + prox_step * score[i]
        sums = apply(problem.loss, Loop.ENVELOPE, point, prox_step, latest, fitted)
        slopes, squared_slopes = slopes + sums[0], squared_slopes + sums[1]
        for i in range(size):
            gap = latest[i] - score[i]
            # A score that differs only by rounding stays put, so that its row can be skipped.
            latest[i] = step = length * gap if abs(gap) > 1e-13 * abs(score[i]) else 0 * gap
            score[i] += step
            moved += step * step
        multiply_panel_transposed(design, latest, out, first)
    return slopes, squared_slopes, moved


@lean
def _resume(problem: Problem, prox_step: float, rows: Table, pull: Vector) -> float:
    """Take up the scores that an earlier call left, or start them; return the prox step."""
    n = problem.noise.size
    residual, score, point = rows[0, :n], rows[1, :n], rows[2, :n]
    if prox_step > 0:
        # This step undoes the errors of X's rough copy, so it must not be multiplied by that copy.
        combine(point, 1.0, residual, prox_step, score)
        apply(problem.loss, Loop.ENVELOPE, point, prox_step, score, rows[3, :n])
        multiply_transposed(problem.design, score, pull)
        assign(pull, 1 / score.size, pull)
        return prox_step
    fill(score, 0.0)
    fill(pull, 0.0)
    return typical_size(residual) if problem.loss.kinked else 1e-30


@SOLVER.routine
def message_passing(problem: Problem, work: Work) -> int:
    """Two products with X an iteration, each of a change. Called again, it resumes."""
    design, goal, coef = problem.design, problem.goal, work.coef
    n, p, metric, shrinkage = problem.noise.size, design.p, design.metric, problem.shrinkage
    rows, columns, side = work.rows, work.columns, min(design.n, p)
    residual, score = rows[0, :n], rows[1, :n]
    pull, bounds, change, scratch = columns[0, :p], columns[1, :p], columns[2, :p], columns[6, :p]
    screen = open_screen(problem, rows[5, :n], columns[7, :p], rows[6, :n])

    compute_residual(problem, coef, scratch, residual)
    condition = set_bounds(metric, shrinkage.group_size, bounds) if shrinkage.l1 > 0 else 1.0
    fill(scratch, 1 / p)
    variance = dot(scratch, metric.spectrum)
    fill(change, 0.0)
    prox_step = _resume(problem, work.progress[PROX_STEP], rows, pull)
    # Rounding comes from the exact products that began the fit, and from the steps since.
    begun, first_scores = work.progress[SQUARED_ERROR], dot(score, score) / n
    step_rounding, travelled, score_travel = goal.rounding + design.draw.roughness, 0.0, 0.0
    # At a kink the scores' lag, which is part of a step's size, already overstates the distance.
    margin = min(1 + 100 / side, 2.0) if problem.loss.kinked else 2.0
    step, longest, pace = 0, 0.0, Pace(1.0, 0.0, 0, math.inf)
    damping = 0.0 if work.progress[PROX_STEP] else 1.0  # Resuming has stepped the scores already.
    while True:
        step += 1
        sums = _row_step(
            problem, change, damping, prox_step, screen.awake, step % 2 == 0, rows, scratch
        )
        slopes, squared_slopes, moved = sums
        add(pull, 1 / n, scratch)

        # With no residual where the loss is curved, the step is sized as if there were one.
        curvature = max(slopes, 1 / (1 + prox_step)) / n
        penalty_step(metric, shrinkage, curvature, condition, coef, columns)
        combine(scratch, 1.0, coef, 1.0, change)
        share = max(free_share(shrinkage, curvature * variance, scratch), 1e-9)
        response = penalty_response(metric.spectrum, curvature, shrinkage.l2, design.n / share)
        rate = contraction(response, squared_slopes / n)

        stride = squared_norm(metric, change, scratch)
        travelled, score_travel = travelled + stride, score_travel + moved / n
        # The score lags the residual by prox_step times its change, which the fit must yet answer.
        size = math.sqrt(stride + moved / n * (prox_step * max(rate, 0.1)) ** 2)
        pace = _repaced(pace, step, rate, size)
        further, longest = amplification(rate), max(longest, size)
        doubt = (margin + softness(further, side)) * suspicion(rate, size, longest)
        distance = doubt * size * further / pace.restraint**2
        # A step says nothing while the prox step is still growing, or before the scores have moved.
        if (prox_step < 0.7 * response.prox_step and stride > 0) or damping == 0:
            distance = max(distance, 2 * allowance(goal, work.progress))
        rounding = goal.rounding * math.sqrt(begun + response.gain * first_scores)
        rounding += step_rounding * math.sqrt(travelled + response.gain * score_travel)
        rounding *= max(further - 1, 1.0)
        status = judge(goal, work, step, Estimate(distance, rounding, pace.usual_rate))
        # Screening can afford to be wrong, so it goes by the likely distance and not the safe one.
        likely = 2 * size * further / pace.restraint
        if status == CONVERGED and screen.followed < n:
            status, likely = RUNNING, 0.0
        screen = review(problem, screen, work, likely, slopes**2 / (squared_slopes + 1e-300))

        # Slow problems run near the edge of stability, where a small X needs shorter steps.
        damping = pace.restraint * (1 - 0.13 * min(1.0, 300 / side) * rate**4)
        add(coef, damping if status == RUNNING else 1.0, change)
        count_iteration(metric, problem.truth, work)
        if status != RUNNING:
            work.progress[PROX_STEP] = prox_step
            return status
        prox_step += pace.restraint**2 * (max(response.prox_step, 1e-3 * prox_step) - prox_step)
