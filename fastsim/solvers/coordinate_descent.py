"""Coordinate descent for a smooth loss with any penalty.

Each iteration picks a working set, descends on the loss's quadratic model there through that set's
Gram matrix, and searches along the result. The squared loss is its own model.
"""

import math

import numpy as np

from fastsim.designs.metric import precondition, squared_norm
from fastsim.jit.compiler import lean
from fastsim.jit.matrices import add_gram, multiply, transposed, weighted_gram
from fastsim.jit.system import view
from fastsim.jit.vectors import (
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
from fastsim.solvers.catalogue import PANEL_ROWS, largest_set
from fastsim.solvers.convergence import (
    RUNNING,
    SQUARED_ERROR,
    Estimate,
    allowance,
    count_iteration,
    judge,
    measure,
)
from fastsim.solvers.gram_descent import Quadratic, descend
from fastsim.solvers.line_search import Line, derivatives_along, minimise_along
from fastsim.solvers.problem import SOLVER, Problem, Work, compute_residual
from fastsim.solvers.shrinkage import group_pressure, shrink_groups
from fastsim.solvers.working_set import choose_set, rank_groups

SWEEP_LIMIT = 500
_largest_set = lean(largest_set)


@lean
def _fill_gram(problem: Problem, roots: Vector, chosen: Vector, memory: Vector) -> None:
    gram = view(memory, (chosen.size, chosen.size), np.float64)
    if problem.loss.quadratic and chosen.size == problem.design.p:
        add_gram(gram, 0.0, 1 / roots.size, problem.design.matrix)
    else:
        weighted_gram(problem.design.matrix, roots, chosen, memory[gram.size :], PANEL_ROWS, gram)
    for j in range(chosen.size):
        gram[j, j] += problem.shrinkage.l2
        for k in range(j):
            gram[k, j] = gram[j, k]


@lean
def _distance_by_gradient(problem: Problem, work: Work, descent: Vector) -> float:
    """A second opinion, since rows where the loss bends without bound can pin the steps down."""
    l1, l2, size = problem.shrinkage
    coef, metric = work.coef, problem.design.metric
    p, columns = coef.size, work.columns
    excess, step, scratch = columns[4, :p], columns[5, :p], columns[6, :p]
    for first in range(0, coef.size, size):
        part = slice(first, first + size)
        radius = group_pressure(coef, first, size)
        if radius > 0 or l1 == 0:
            combine(excess[part], 1.0, descent[part], -l1 / radius if l1 else 0.0, coef[part])
        else:
            assign(excess[part], 1.0, descent[part])
            shrink_groups(excess[part], size, l1)
    # The loss's slope at the response's own size, as residuals near zero would flatter it.
    size_of = work.columns[7, :1]
    size_of[0] = typical_size(problem.noise) + math.sqrt(work.progress[SQUARED_ERROR])
    apply(problem.loss, Loop.DERIVATIVES, size_of, 0.0, work.columns[7, 1:], work.columns[7, 2:])
    curvature = work.columns[7, 1] / size_of[0]
    if l1 > 0 and count_above(coef, 0.0) >= 0.6 * problem.design.n:
        # With nearly as many columns in use as rows, some moves meet only the penalty.
        curvature = min(curvature, l1 / math.sqrt(dot(coef, coef)) / metric.spectrum[0])
    precondition(metric, curvature, l2, excess, step, scratch)
    return math.sqrt(squared_norm(metric, step, scratch)) - 1e-13 * size_of[0]


@lean
def _weigh_rows(residual: Vector, score: Vector, caution: float, curvature: Vector) -> None:
    """Replace the curvatures by the roots of weights that lean towards the secant slope.

    That slope is safe however flat the loss is.
    """
    for i in range(residual.size):
        secant = score[i] / residual[i] if residual[i] != 0 else min(curvature[i], 1e10)
        weight = min(curvature[i], secant) * (1 - caution) + caution * secant
        curvature[i] = math.sqrt(weight / residual.size)


@lean
def _descend_on_set(problem: Problem, work: Work, count: int, accuracy: float) -> float:
    """`descend` from the gradient in column vector 0, leaving the step in column vector 1."""
    p, coef, columns, (l1, _, group_size) = (
        problem.design.p,
        work.coef,
        work.columns,
        problem.shrinkage,
    )
    chosen, gram = work.indices[:count], view(work.memory, (count, count), np.float64)
    spare = columns[6:9], work.memory[gram.size :], work.indices[p:]
    model = Quadratic(gram, columns[4, :count], columns[5, :count], l1, group_size, *spare)
    for a in range(count):
        model.descent[a], model.coef[a] = columns[0, chosen[a]], coef[chosen[a]]
    left = descend(model, accuracy, SWEEP_LIMIT)
    fill(columns[1, :p], 0.0)
    for a in range(count):
        columns[1, chosen[a]] = model.coef[a] - coef[chosen[a]]
    return left


@lean
def _step_length(line: Line) -> float:
    """The whole step, unless it overshoots by much."""
    if line.loss.quadratic:
        return 1.0
    fall = -derivatives_along(line, 1e-12)[0]
    overshoots = derivatives_along(line, 1 - 1e-12)[0] > 0.5 * fall > 0
    return minimise_along(line, fall, 0.5, 0.1) if overshoots else 1.0


@SOLVER.routine
def coordinate_descent(problem: Problem, work: Work) -> int:
    """Needs `design.matrix`."""
    design, loss, shrinkage, goal = problem.design, problem.loss, problem.shrinkage, problem.goal
    n, p, coef, rows, columns = design.n, design.p, work.coef, work.rows, work.columns
    residual, score, roots, fitted = rows[0, :n], rows[1, :n], rows[2, :n], rows[3, :n]
    descent, direction = columns[0, :p], columns[1, :p]
    claims, members = columns[2, :p], columns[3, :p]
    line = Line(loss, shrinkage, coef, direction, residual, fitted, 0.0, 0.0, rows)
    room = _largest_set(shrinkage, n, p)
    if room < p and count_above(coef, 0.0) > room // 2:  # another solver's start is too dense
        fill(coef, 0.0)
        measure(design.metric, problem.truth, work)
    compute_residual(problem, coef, descent, residual)
    fill(members, 0.0)
    caution, gram_serves = 0.0 if loss.quadratic else 0.3, loss.quadratic
    step, count, distance, stride = 0, 0, math.inf, math.inf
    travelled = math.sqrt(work.progress[SQUARED_ERROR])
    while True:
        apply(loss, Loop.DERIVATIVES, residual, 0.0, score, roots)
        multiply(transposed(design.matrix), 1 / n, score, descent)
        add(descent, -shrinkage.l2, coef)
        rank_groups(shrinkage, coef, descent, claims)
        outsiders = 0
        for j in range(p):
            outsiders += claims[j] > shrinkage.l1 and members[j] == 0
        if step == 0 and outsiders == 0:
            count_iteration(design.metric, problem.truth, work)
            distance = 0 * dot(descent, descent)
        if outsiders:
            distance = math.inf
        elif distance <= allowance(goal, work.progress):
            distance = max(distance, _distance_by_gradient(problem, work, descent))
        status = judge(goal, work, step, Estimate(distance, 1e-15 * travelled * goal.random, 0.0))
        if status != RUNNING:
            return status

        if outsiders:
            count = choose_set(shrinkage, claims, room, members, work.indices)
        if outsiders or not gram_serves:
            _weigh_rows(residual, score, caution, roots)
            _fill_gram(problem, roots, work.indices[:count], work.memory)
        final = loss.quadratic and (count == p or not outsiders)
        wanted = goal.distance / 10 if final else 30.0 if outsiders else 1.0
        left = _descend_on_set(problem, work, count, wanted)
        # Sweeps that run out show a model too ill-conditioned for them, and hasten the limit.
        step += 6 if left > max(wanted, 100.0) else 1

        multiply(design.matrix, 1.0, direction, fitted)
        length = _step_length(line)
        add(coef, length, direction)
        add(residual, -length, fitted)
        count_iteration(design.metric, problem.truth, work)
        before, stride = stride, math.sqrt(squared_norm(design.metric, direction, descent))
        travelled += length * stride
        # Where forming it costs most, a Gram matrix is kept while it shrinks each step well.
        gram_serves = loss.quadratic or (n > 200 * count and stride < 0.15 * before < math.inf)
        # Cautious weights shorten steps, so a short one proves nothing until caution has gone.
        distance = stride * (left + (not loss.quadratic) + 1e4 * caution * (not gram_serves))
        caution = min(max(caution * (0.1 if length == 1 else 5.0), 1e-10), 1.0) if caution else 0.0
