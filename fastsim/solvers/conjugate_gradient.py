"""Preconditioned nonlinear conjugate gradients, for a smooth loss with ridge or no penalty."""

import math

from fastsim.designs.design import multiply, multiply_transposed
from fastsim.designs.metric import precondition, squared_norm
from fastsim.jit.compiler import lean
from fastsim.jit.vectors import Vector, add, combine, dot, fill
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.solvers.convergence import (
    CONVERGED,
    RUNNING,
    SQUARED_ERROR,
    Estimate,
    count_iteration,
    judge,
)
from fastsim.solvers.line_search import Line, minimise_along
from fastsim.solvers.mean_field import Response, amplification, contraction, penalty_response
from fastsim.solvers.problem import SOLVER, Problem, Work, compute_residual


@lean
def _replace(seen: Vector, score: Vector) -> float:
    """Swap in a new score, leaving its change in `score`; return that change's squared norm."""
    squares = 0.0
    for i in range(score.size):
        change = score[i] - seen[i]
        seen[i], score[i] = score[i], change
        squares += change * change
    return squares


@lean
def _update_descent(
    descent: Vector, pull: Vector, ridge: float, coef: Vector, last: Vector
) -> float:
    """descent = pull − ridge·coef; return its product with the last preconditioned descent."""
    overlap = 0.0
    for j in range(descent.size):
        descent[j] = pull[j] - ridge * coef[j]
        overlap += descent[j] * last[j]
    return overlap


@lean
def _certain_distance(spectrum: Vector, descent: Vector, ridge: float) -> float:
    """A bound for any X, from the ridge term; without one, for any X that is not near singular."""
    largest = 0.0
    for j in range(spectrum.size):
        largest = max(largest, spectrum[j])
    return math.sqrt(largest * dot(descent, descent)) / max(ridge, 1e-7 * largest, 1e-300)


@SOLVER.routine
def conjugate_gradient(problem: Problem, work: Work) -> int:
    """Two products with X an iteration. Each is of a change, so rounding shrinks with the steps."""
    design, loss, goal, coef = problem.design, problem.loss, problem.goal, work.coef
    n, p, metric, ridge = design.n, design.p, design.metric, problem.shrinkage.l2
    rows, columns = work.rows, work.columns
    residual, seen, score = rows[0, :n], rows[1, :n], rows[2, :n]
    fitted, image = rows[3, :n], rows[4, :n]
    pull, descent, newton = columns[0, :p], columns[1, :p], columns[2, :p]
    direction, scratch = columns[3, :p], columns[4, :p]
    line = Line(loss, problem.shrinkage, coef, direction, residual, fitted, 0.0, 0.0, rows)

    compute_residual(problem, coef, scratch, residual)
    for vector in (seen, fitted, pull, newton, direction):
        fill(vector, 0.0)
    response = Response(0.0, 0.0)
    travelled, score_travel = work.progress[SQUARED_ERROR], 0.0
    last_fall, length = math.inf, 1.0
    step = 0
    while True:
        step += 1
        # The mean field lags by an iteration, so the first one lets it settle.
        for _ in range(8 if step == 1 else 1):
            before = response.prox_step
            slopes, squared_slopes = apply(loss, Loop.DERIVATIVES, residual, before, score, image)
            curvature = max(slopes / n, 1e-30)
            response = penalty_response(metric.spectrum, curvature, ridge, n)
            if response.prox_step - before < 0.2 * (1 + before) and before > 0:
                break
        score_travel += _replace(seen, score) / n
        multiply_transposed(design, score, scratch)
        add(pull, 1 / n, scratch)
        overlap = _update_descent(descent, pull, ridge, coef, newton)
        precondition(metric, curvature, ridge, descent, newton, scratch)

        rate = contraction(response, squared_slopes / n)
        stride = squared_norm(metric, newton, scratch)
        if goal.random:
            distance = math.sqrt(stride) * amplification(rate) * max(1.0, length / 2)
        else:
            distance = _certain_distance(metric.spectrum, descent, ridge)
        rounding = goal.rounding * math.sqrt(travelled + response.gain * score_travel)
        status = judge(goal, work, step, Estimate(distance, rounding, rate))
        if status != RUNNING:
            add(coef, 1.0 if status == CONVERGED and goal.random else 0.0, newton)
            count_iteration(metric, problem.truth, work)
            return status

        fall = dot(descent, newton)
        momentum = max(fall - overlap, 0.0) / last_fall
        if momentum * dot(descent, direction) < -fall / 2:
            momentum = 0.0
        multiply(design, newton, image)
        combine(direction, momentum, direction, 1.0, newton)
        combine(fitted, momentum, fitted, 1.0, image)
        length = minimise_along(line, dot(descent, direction), length or 1.0, 0.2)
        add(coef, length, direction)
        add(residual, -length, fitted)
        count_iteration(metric, problem.truth, work)
        travelled += length * length * stride
        last_fall = fall
