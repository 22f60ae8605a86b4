"""Preconditioned nonlinear conjugate gradients, for a smooth loss with ridge or no penalty."""

import math
from typing import NamedTuple

from fastsim.designs.covariance import precondition
from fastsim.designs.design import multiply, multiply_transposed
from fastsim.jit.compiler import helper
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.vectors import Vector, add, blend, dot, extremes, fill, sum_of
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.solve.methods.line_search import Line, minimise_along, unsmoothed
from fastsim.solve.methods.mean_field import (
    Response,
    amplification,
    contraction,
    penalty_response,
    scaled_slopes,
    softness,
    suspicion,
)
from fastsim.solve.problem import SOLVER, Problem, compute_residual, sample_size
from fastsim.solve.progress import (
    ARRIVED,
    RUNNING,
    STALLED,
    STEP_LIMIT,
    advance,
    allowance,
    assess,
    intercept_length,
)
from fastsim.solve.workspace import Workspace, scratch_names


class Rows(NamedTuple):
    residual: Vector
    scores: Vector
    fitted: Vector
    image: Vector
    spare_scores: Vector
    curvatures: Vector


class Columns(NamedTuple):
    pull: Vector
    descent: Vector
    newton: Vector
    direction: Vector
    change: Vector


_rows, _columns = scratch_names(Rows), scratch_names(Columns)


class Field(NamedTuple):
    """The mean field: the preconditioner is (curvature·Σ + ridge)⁻¹, and `rate` the contraction."""

    curvature: float
    ridge: float
    response: Response
    rate: float


@helper
def _is_least_norm(problem: Problem) -> bool:
    """Whether least squares may have many fits, as it may for any X that is not random."""
    deficient = problem.design.p > sample_size(problem) or not problem.design.random
    return problem.loss.quadratic and problem.penalty.l2 == 0 and deficient


@helper
def _settle_field(problem: Problem, response: Response, rows: Rows) -> Field:
    """Iterate the field's two equations from the last response, until they roughly agree."""
    design, ridge, n = problem.design, problem.penalty.l2, sample_size(problem)
    if _is_least_norm(problem):
        # Plain gradient steps stay in the span of the rows, as the least-norm fit does.
        gain = n / (design.p - n) if design.random else 0.0
        return Field(0.0, 1.0, Response(0.0, gain), math.sqrt(gain / (1 + gain)))
    if design.p > n and not design.random:  # Nearly plain ones do for a ridge.
        curvature = 0.01 * ridge * design.p / sum_of(design.variances)
        return Field(curvature, ridge, Response(0.0, 0.0), 0.0)
    for _ in range(8):
        before = response.prox_step
        operands = problem.kept, rows.residual, before, rows.spare_scores, rows.curvatures
        slopes, squares = apply(problem.loss, Loop.DERIVATIVES, *operands)
        if design.draw.row_scales.size:
            slopes, squares = scaled_slopes(design.draw.row_scales, rows.curvatures, before)
        curvature = max(slopes, 1e-30) / problem.n_kept
        response = penalty_response(problem, curvature, 1.0, math.inf)
        if response.prox_step - before < 0.2 * (1 + before) and before > 0:
            break
    return Field(curvature, ridge, response, contraction(response, squares / problem.n_kept))


@helper
def _gather_pull(problem: Problem, coef: Vector, columns: Columns) -> tuple[float, float]:
    """Add the change to the pull, and take the ridge's from that to give the descent.

    Returns the products of the descent with the last Newton step and the last direction.
    """
    prefer_whole_registers()
    pull, descent, newton, direction, change = columns
    share, ridge, weights = 1 / problem.n_kept, problem.penalty.l2, problem.penalty.weights
    overlap = along = 0.0
    for j in range(coef.size):
        pull[j] = total = pull[j] + share * change[j]
        descent[j] = slope = total - ridge * weights[j] * coef[j]
        overlap += slope * newton[j]
        along += slope * direction[j]
    return overlap, along


@helper
def _distance_without_field(
    problem: Problem, work: Workspace, rows: Rows, descent: Vector, bend: float
) -> float:
    """A bound from a floor under the Hessian, for a least-norm fit or an X that is not random.

    `bend` is the loss's mean curvature.
    """
    design, penalty, n = problem.design, problem.penalty, sample_size(problem)
    if design.random:
        least, most = extremes(design.covariance.spectrum)
        # Gaussian singular values lie this far below their limiting edge once in 3,000 at worst.
        floor = least * max(math.sqrt(design.p) - math.sqrt(n) - 4, 0.0) ** 2 / n
        floor = max(floor, 1e-7 * most)
        if design.draw.row_scales.size:
            floor *= extremes(design.draw.row_scales)[0] ** 2
        return math.sqrt(dot(descent, descent) * most) / floor
    # Only the ridge gives a floor. Any other column is followed until its gradient is rounding.
    force = math.sqrt(dot(rows.scores, rows.scores) / problem.n_kept)
    curvature, excess, give = min(force / work.progress.typical, 1.0) + 1e-100, 0.0, 1.0
    for j in range(descent.size):
        floor = penalty.l2 * penalty.weights[j] + 1e-14 * curvature * design.variances[j]
        if j == penalty.slopes:  # The rows hold an intercept, as far as the slopes do not give way.
            floor += bend * design.variances[j] / (give * max(bend, 1.0))
        excess += descent[j] ** 2 / floor
        give += design.variances[j] / floor
    return math.sqrt(excess / curvature)


@SOLVER.routine
def conjugate_gradient(problem: Problem, work: Workspace) -> int:
    """Two products with X an iteration. Each is of a change, so rounding shrinks with the steps."""
    design, loss, penalty, p = problem.design, problem.loss, problem.penalty, problem.design.p
    rows, columns = _rows(work.rows, problem.noise.size), _columns(work.columns, p)
    residual, scores, fitted, image = rows[:4]
    pull, descent, newton, direction, change = columns
    line = Line(work.coef, direction, residual, fitted)

    compute_residual(problem, work.error, residual)
    for vector in (scores, fitted, pull, newton, direction):
        fill(vector, 0.0)
    least_norm = _is_least_norm(problem)
    trusts_field = design.random and not least_norm
    # Under squared loss, what is left to do is orthogonal to the error, and barely moves the risk.
    caution = 0.6 if loss.quadratic else 1.0
    field, field_bend = Field(0.0, 0.0, Response(0.0, 0.0), 0.0), -1.0
    travelled, score_travel = work.progress.squared_error, 0.0
    last_fall, length, longest = math.inf, 1.0, 0.0
    step = 0
    while True:
        step += 1
        moved, bend = apply(loss, Loop.RESCORE, problem.kept, residual, 0.0, scores, image)
        score_travel += moved / problem.n_kept
        if step <= 2 or not abs(bend - field_bend) <= 0.02 * bend:
            field, field_bend = _settle_field(problem, field.response, rows), bend
        multiply_transposed(design, image, change)
        overlap, along_last = _gather_pull(problem, work.coef, columns)
        fall, stride = precondition(
            design.covariance,
            field.curvature,
            field.ridge,
            penalty.weights,
            descent,
            newton,
            change,
        )

        further = amplification(field.rate)
        margin = 1 + softness(further, p)
        size = math.sqrt(stride) + intercept_length(problem, work, newton)
        longest = max(longest, size)
        if trusts_field:
            distance = size * further * margin * max(caution, length / 2 - 0.5)
            distance *= suspicion(field.rate, size, longest)
        else:
            distance = _distance_without_field(problem, work, rows, descent, bend / problem.n_kept)
        rounding = design.rounding * math.sqrt(travelled + field.response.gain * score_travel)
        rounding *= margin * max(further - 1, 1.0) * design.random
        outcome = assess(problem, work, step, distance, rounding, field.rate * design.random)
        if outcome != RUNNING:
            advance(problem, work, 1.0 if outcome == ARRIVED and trusts_field else 0.0, newton)
            return outcome

        momentum = max(fall - overlap, 0.0) / last_fall
        if momentum * along_last < -fall / 2:
            momentum = 0.0
        multiply(design, newton, image)
        blend(direction, momentum, 1.0, newton)
        blend(fitted, momentum, 1.0, image)
        slope = fall + momentum * along_last
        length = minimise_along(problem, line, unsmoothed(line), slope, length, 0.2)
        # The pull's rounding leaves the span of the rows, where no check could see it and no fresh
        # turn would bring it back. So the fit is left to the next solver.
        strayed = abs(length) * longest * design.rounding
        if least_norm and step > 1 and strayed > 3 * allowance(problem, work):
            return STEP_LIMIT
        if length == 0:
            return STALLED
        add(residual, -length, fitted)
        advance(problem, work, length, direction)
        travelled += length * length * stride
        last_fall = fall
