"""Preconditioned nonlinear conjugate gradients, for a smooth loss with ridge or no penalty."""

import math
from typing import NamedTuple

from fastsim.designs.design import multiply, multiply_transposed
from fastsim.designs.metric import precondition
from fastsim.jit.compiler import lean
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.vectors import Table, Vector, add, combine, dot, extremes, fill
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.solvers.convergence import (
    CONVERGED,
    RUNNING,
    SQUARED_ERROR,
    STALLED,
    Estimate,
    allowance,
    count_iteration,
    judge,
)
from fastsim.solvers.line_search import Line, minimise_along
from fastsim.solvers.mean_field import (
    Response,
    amplification,
    contraction,
    penalty_response,
    softness,
    suspicion,
)
from fastsim.solvers.problem import SOLVER, Problem, Work, compute_residual
from fastsim.solvers.rounding import DOUBLE_ROUNDING


class Field(NamedTuple):
    """The mean field: the preconditioner is (curvature·Σ + ridge)⁻¹, and `rate` the contraction."""

    curvature: float
    ridge: float
    response: Response
    rate: float


@lean
def _settle_field(problem: Problem, response: Response, residual: Vector, spare: Table) -> Field:
    """Iterate the field's two equations from the last response, until they roughly agree."""
    design, ridge = problem.design, problem.shrinkage.l2
    n, spectrum = design.n, design.metric.spectrum
    if design.p > n and (ridge == 0 or not problem.goal.random):
        # Plain gradient steps stay in the span of the rows, as ridge and the least-norm fit do.
        return Field(0.0, 1.0, Response(0.0, n / (design.p - n)), math.sqrt(n / design.p))
    for _ in range(8):
        before = response.prox_step
        slopes, squares = apply(
            problem.loss, Loop.DERIVATIVES, residual, before, spare[0], spare[1]
        )
        curvature = max(slopes / residual.size, 1e-30)
        response = penalty_response(spectrum, curvature, ridge, n)
        if response.prox_step - before < 0.2 * (1 + before) and before > 0:
            break
    return Field(curvature, ridge, response, contraction(response, squares / residual.size))


@lean
def _gather_pull(
    weight: float, change: Vector, ridge: float, coef: Vector, vectors: Table
) -> tuple[float, float]:
    """pull += weight·change and descent = pull − ridge·coef, in the first two vectors.

    Returns the products of the descent with the next two.
    """
    prefer_whole_registers()
    pull, descent, newton, direction = vectors[0], vectors[1], vectors[2], vectors[3]
    overlap = along = 0.0
    for j in range(coef.size):
        pull[j] = total = pull[j] + weight * change[j]
        descent[j] = slope = total - ridge * coef[j]
        overlap += slope * newton[j]
        along += slope * direction[j]
    return overlap, along


@lean
def _least_stiffness(problem: Problem) -> float:
    """A floor under the Hessian, relative to Σ, for where the mean field says nothing.

    The ridge term gives one for any X. Without it, X is taken to be far from singular.
    """
    design, ridge = problem.design, problem.shrinkage.l2
    least, most = extremes(design.metric.spectrum)
    if problem.goal.random:
        # Gaussian singular values lie this far below their limiting edge once in 3,000 at worst.
        ridge = least * max(math.sqrt(design.p) - math.sqrt(design.n) - 4, 0.0) ** 2 / design.n
    else:
        # Only the objective is promised, and its excess is of the order of this bound's square.
        ridge *= 100
    return max(ridge, 1e-7 * most, 1e-300) / math.sqrt(most)


@SOLVER.routine
def conjugate_gradient(problem: Problem, work: Work) -> int:
    """Two products with X an iteration. Each is of a change, so rounding shrinks with the steps."""
    design, loss, goal, coef = problem.design, problem.loss, problem.goal, work.coef
    n, p, metric, ridge = problem.noise.size, design.p, design.metric, problem.shrinkage.l2
    rows, columns = work.rows, work.columns
    residual, score, fitted, image = rows[0, :n], rows[1, :n], rows[2, :n], rows[3, :n]
    pull, descent, newton = columns[0, :p], columns[1, :p], columns[2, :p]
    direction, scratch = columns[3, :p], columns[4, :p]
    line = Line(loss, problem.shrinkage, coef, direction, residual, fitted, 0.0, 0.0, rows)

    compute_residual(problem, coef, scratch, residual)
    for vector in (score, fitted, pull, newton, direction):
        fill(vector, 0.0)
    trusts_field = goal.random and (ridge > 0 or p <= design.n)
    stiffness = 0.0 if trusts_field else _least_stiffness(problem)
    # Under squared loss, what is left to do is orthogonal to the error, and barely moves the risk.
    caution = 0.6 if loss.quadratic else 1.0
    field, field_bend = Field(0.0, 0.0, Response(0.0, 0.0), 0.0), -1.0
    travelled, score_travel = work.progress[SQUARED_ERROR], 0.0
    last_fall, length, longest = math.inf, 1.0, 0.0
    step = 0
    while True:
        step += 1
        moved, bend = apply(loss, Loop.RESCORE, residual, 0.0, score, image)
        score_travel += moved / n
        if step <= 2 or not abs(bend - field_bend) <= 0.02 * bend:
            field, field_bend = _settle_field(problem, field.response, residual, rows[4:]), bend
        multiply_transposed(design, image, scratch)
        overlap, along_last = _gather_pull(1 / n, scratch, ridge, coef, columns)
        fall, stride = precondition(metric, field.curvature, field.ridge, descent, newton, scratch)

        further = amplification(field.rate)
        doubt = 1 + softness(further, p)
        size = math.sqrt(stride)
        longest = max(longest, size)
        if trusts_field:
            distance = size * further * doubt * max(caution, length / 2 - 0.5)
            distance *= suspicion(field.rate, size, longest)
        else:
            distance = math.sqrt(dot(descent, descent)) / stiffness
        rounding = goal.rounding * math.sqrt(travelled + field.response.gain * score_travel)
        rounding *= doubt * max(further - 1, 1.0)
        status = judge(goal, work, step, Estimate(distance, rounding, field.rate))
        if status != RUNNING:
            add(coef, 1.0 if status == CONVERGED and trusts_field else 0.0, newton)
            count_iteration(metric, problem.truth, work)
            return status

        momentum = max(fall - overlap, 0.0) / last_fall
        if momentum * along_last < -fall / 2:
            momentum = 0.0
        multiply(design, newton, image)
        combine(direction, momentum, direction, 1.0, newton)
        combine(fitted, momentum, fitted, 1.0, image)
        length = minimise_along(line, fall + momentum * along_last, length or 1.0, 0.2)
        # The pull's rounding leaves the span of the rows, where nothing would bring the fit back.
        strayed = abs(length) * longest * max(goal.rounding, DOUBLE_ROUNDING)
        if (
            ridge == 0
            and p > design.n
            and step > 1
            and strayed > 3 * allowance(goal, work.progress)
        ):
            return STALLED
        add(coef, length, direction)
        add(residual, -length, fitted)
        count_iteration(metric, problem.truth, work)
        travelled += length * length * stride
        last_fall = fall
