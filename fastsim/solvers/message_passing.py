"""Approximate message passing: a primal-dual method whose step sizes suit a random X.

It needs only the two proxes, so it serves kinks in the loss and in the penalty. Whatever the step
sizes, its fixed point is the exact minimiser; they decide only how soon it gets there.
"""

import math

from fastsim.designs.design import multiply_panel, multiply_panel_transposed, multiply_transposed
from fastsim.designs.metric import Metric, apply_covariance, precondition, squared_norm
from fastsim.jit.compiler import lean
from fastsim.jit.vectors import (
    Table,
    Vector,
    add,
    assign,
    combine,
    count_above,
    dot,
    fill,
    typical_size,
)
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.penalties import Shrinkage
from fastsim.solvers.convergence import (
    CONVERGED,
    PROX_STEP,
    RUNNING,
    SQUARED_ERROR,
    Estimate,
    count_iteration,
    judge,
)
from fastsim.solvers.mean_field import amplification, contraction, penalty_response
from fastsim.solvers.problem import SOLVER, Problem, Work, compute_residual
from fastsim.solvers.screening import Screen, set_screen, travel, wake_all
from fastsim.solvers.shrinkage import shrink_group, soft_threshold

PATIENCE = 8


@lean
def _prox_gradient(
    shrinkage: Shrinkage, curvature: float, bounds: Vector, push: Vector, start: Vector, out: Vector
) -> None:
    """out = the penalty's prox at start + push/(curvature·bounds); one bound may serve for all."""
    l1, l2, group_size = shrinkage
    if group_size == 1 and bounds.size == 1:
        weight = curvature * bounds[0]
        inverse = 1 / (weight + l2)
        for j in range(out.size):
            out[j] = soft_threshold(weight * start[j] + push[j], l1) * inverse
        return
    if group_size == 1:
        for j in range(out.size):
            weight = curvature * bounds[j]
            out[j] = soft_threshold(weight * start[j] + push[j], l1) / (weight + l2)
        return
    for first in range(0, out.size, group_size):
        group, weight = (
            out[first : first + group_size],
            curvature * bounds[min(first, bounds.size - 1)],
        )
        combine(group, weight, start[first:], 1.0, push[first:])
        shrink_group(group, l1)
        assign(group, 1 / (weight + l2), group)


@lean
def _set_bounds(metric: Metric, group_size: int, bounds: Vector) -> float:
    """Fill a diagonal bound on Σ, constant in each group; return Σ's condition under it."""
    span = group_size if metric.diagonal else bounds.size
    condition = 1.0
    for first in range(0, bounds.size, span):
        least = most = metric.spectrum[first]
        for j in range(first, min(first + span, bounds.size)):
            least, most = min(least, metric.spectrum[j]), max(most, metric.spectrum[j])
        fill(bounds[first : first + span], most)
        condition = max(condition, most / least)
    return condition


@lean
def _penalty_step(
    metric: Metric,
    shrinkage: Shrinkage,
    curvature: float,
    condition: float,
    coef: Vector,
    vectors: Table,
) -> None:
    """Approach the d that minimises curvature·dᵀΣd/2 − pullᵀd + λR(coef + d), by momentum steps.

    `vectors` holds the pull, the bounds on Σ and the answer d, then scratch.
    """
    p = coef.size
    pull, bounds, change = vectors[0, :p], vectors[1, : p if metric.diagonal else 1], vectors[2, :p]
    push, ahead, point = vectors[3, :p], vectors[4, :p], vectors[5, :p]
    if shrinkage.l1 == 0:
        combine(push, 1.0, pull, -shrinkage.l2, coef)
        precondition(metric, curvature, shrinkage.l2, push, change, point)
        return
    _prox_gradient(shrinkage, curvature, bounds, pull, coef, point)
    combine(change, 1.0, point, -1.0, coef)
    if count_above(change, 0.0) == 0:
        return
    root = math.sqrt(condition)
    momentum = (root - 1) / (root + 1)
    assign(ahead, 1 + momentum, change)
    for _ in range(round(min(2.7 * (root - 1), 200))):
        apply_covariance(metric, ahead, push)
        for j in range(p):
            push[j] = pull[j] - curvature * push[j]
            ahead[j] += coef[j]
        _prox_gradient(shrinkage, curvature, bounds, push, ahead, point)
        for j in range(p):
            latest = point[j] - coef[j]
            ahead[j] = latest + momentum * (latest - change[j])
            change[j] = latest


@lean
def _free_share(shrinkage: Shrinkage, weight: float, coef: Vector) -> float:
    """The share of directions in which the coefficients respond to the gradient."""
    if shrinkage.l1 == 0:
        return 1.0
    if shrinkage.group_size == 1:
        return count_above(coef, 0.0) / coef.size
    free = 0.0
    for first in range(0, coef.size, shrinkage.group_size):
        group = coef[first : first + shrinkage.group_size]
        stiffness = weight * math.sqrt(dot(group, group) / group.size)
        if stiffness > 0:
            free += 1 + (group.size - 1) * stiffness / (stiffness + shrinkage.l1)
    return free / coef.size


@lean
def _row_step(
    problem: Problem,
    change: Vector,
    length: float,
    prox_step: float,
    awake: Vector,
    rows: Table,
    out: Vector,
) -> tuple[float, float, float]:
    """Take a step off the residuals, step the scores, and put Xᵀ of their change in `out`.

    Returns the sums of the envelope's slope, its square, and the squared change in the scores.
    """
    design, n = problem.design, problem.design.n
    slopes = squared_slopes = moved = 0.0
    for first in range(0, n, design.draw.panel):
        size = min(design.draw.panel, n - first)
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


@SOLVER.routine
def message_passing(problem: Problem, work: Work) -> int:
    """Two products with X an iteration, each of a change. Called again, it resumes."""
    design, loss, goal, coef = problem.design, problem.loss, problem.goal, work.coef
    n, p, metric, shrinkage = design.n, design.p, design.metric, problem.shrinkage
    rows, columns = work.rows, work.columns
    residual, score = rows[0, :n], rows[1, :n]
    pull, bounds, change, scratch = columns[0, :p], columns[1, :p], columns[2, :p], columns[6, :p]
    screen, move = Screen(rows[5, :n], columns[7, :p], rows[6, :n]), columns[8, :p]

    compute_residual(problem, coef, scratch, residual)
    condition = _set_bounds(metric, shrinkage.group_size, bounds) if shrinkage.l1 > 0 else 1.0
    fill(scratch, 1 / p)
    variance = dot(scratch, metric.spectrum)
    fill(pull, 0.0)
    fill(change, 0.0)
    fill(screen.awake, 1.0)
    prox_step = work.progress[PROX_STEP]
    if prox_step > 0:
        multiply_transposed(design, score, scratch)
        assign(pull, 1 / n, scratch)
    else:
        fill(score, 0.0)
        prox_step = typical_size(residual) if loss.kinked else 1e-30
    # Rounding comes from the exact products that began the fit, and from the steps since.
    begun, first_scores = work.progress[SQUARED_ERROR], dot(score, score) / n
    travelled = score_travel = 0.0
    step, damping, restraint, checkpoint, usual_rate = 0, 1.0, 1.0, math.inf, 0.0
    checked = 0
    # The distance for which rows were last screened; only a large drawn X gains by it.
    screened_at, followed = math.inf if design.draw.panel < n and not loss.quadratic else 0.0, n
    while True:
        step += 1
        slopes, squared_slopes, moved = _row_step(
            problem, change, damping, prox_step, screen.awake, rows, scratch
        )
        add(pull, 1 / n, scratch)

        # With no residual where the loss is curved, the step is sized as if there were one.
        curvature = max(slopes, 1 / (1 + prox_step)) / n
        _penalty_step(metric, shrinkage, curvature, condition, coef, columns)
        combine(scratch, 1.0, coef, 1.0, change)
        share = max(_free_share(shrinkage, curvature * variance, scratch), 1e-9)
        response = penalty_response(metric.spectrum, curvature, shrinkage.l2, n / share)
        rate = contraction(response, squared_slopes / n)

        stride = squared_norm(metric, change, scratch)
        travelled += stride
        score_travel += moved / n
        # The score lags the residual by prox_step·score_change, which the fit has yet to answer.
        lag = moved / n * (prox_step * max(rate, 0.1)) ** 2
        distance = 2 / restraint**2 * math.sqrt(stride + lag) * amplification(rate)
        rounding = goal.rounding * math.sqrt(begun + response.gain * first_scores)
        rounding += (goal.rounding + design.draw.roughness) * math.sqrt(
            travelled + response.gain * score_travel
        )
        usual_rate += (rate - usual_rate) * (0.5 if step < PATIENCE else 0.05)
        status = judge(goal, work, step, Estimate(distance, rounding, usual_rate))

        arriving, asleep = status == CONVERGED, followed < n
        strayed = asleep and travel(problem, screen, coef, move, scratch) > screened_at
        idle = followed * squared_slopes > 1.2 * slopes * slopes
        if (arriving and asleep) or strayed or (idle and distance < screened_at / 4):
            if asleep:
                wake_all(problem, screen, move, residual)
                status = RUNNING if arriving else status
            screened_at = 0.0 if arriving else distance
            followed = (
                n
                if arriving
                else set_screen(problem, screen, coef, residual, score, distance, rows[7:])
            )

        # Slow problems run near the edge of stability, where a finite X needs shorter steps, and
        # shorter again whenever a stretch of them has brought the fit no nearer.
        if step >= checked + PATIENCE / max(4 - 4 * usual_rate, 0.1):
            nearer = stride + lag < checkpoint
            restraint = min(1.05 * restraint, 1.0) if nearer else max(0.75 * restraint, 0.1)
            checked, checkpoint = step, stride + lag
        damping = restraint * (1 - 0.13 * rate**4) if status == RUNNING else 1.0
        add(coef, damping, change)
        count_iteration(metric, problem.truth, work)
        if status != RUNNING:
            work.progress[PROX_STEP] = prox_step
            return status
        prox_step += restraint**2 * (max(response.prox_step, 1e-3 * prox_step) - prox_step)
