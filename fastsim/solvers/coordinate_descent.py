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
    Table,
    Vector,
    add,
    combine,
    count_above,
    dot,
    fill,
    level_exceeded_by,
    typical_size,
)
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.penalties import Shrinkage
from fastsim.solvers.catalogue import PANEL_ROWS, SMALL_SET
from fastsim.solvers.convergence import (
    RUNNING,
    SQUARED_ERROR,
    Estimate,
    allowance,
    count_iteration,
    judge,
)
from fastsim.solvers.gram_descent import Quadratic, descend
from fastsim.solvers.line_search import Line, derivatives_along, minimise_along
from fastsim.solvers.problem import SOLVER, Problem, Work, compute_residual
from fastsim.solvers.shrinkage import group_pressure

SWEEP_LIMIT = 500


@lean
def _rank_groups(shrinkage: Shrinkage, coef: Vector, descent: Vector, claims: Vector) -> None:
    """Each column's claim to join the set: its group's pressure, or infinite if it is in use."""
    size = shrinkage.group_size
    if size == 1:
        for j in range(coef.size):
            claims[j] = math.inf if coef[j] != 0 or shrinkage.l1 == 0 else abs(descent[j])
        return
    for first in range(0, coef.size, size):
        in_use = count_above(coef[first : first + size], 0.0) > 0 or shrinkage.l1 == 0
        claim = math.inf if in_use else group_pressure(descent, first, size)
        fill(claims[first : first + size], claim)


@lean
def _choose_set(
    shrinkage: Shrinkage, claims: Vector, room: int, members: Vector, indices: Vector
) -> int:
    """List the columns in use, and as many again of the most pressed; return how many."""
    in_use = count_above(claims, 1e300)
    near = count_above(claims, 0.7 * shrinkage.l1)
    wanted = max(min(2 * in_use, near), in_use + SMALL_SET * shrinkage.group_size)
    if 3 * wanted > 2 * claims.size or (claims.size <= 128 and near > wanted):
        wanted = claims.size
    level = -1.0 if min(wanted, room) >= claims.size else level_exceeded_by(claims, wanted) / 1.1
    count = 0
    for j in range(claims.size):
        if j % shrinkage.group_size == 0:
            spare = room - count - in_use >= shrinkage.group_size or room == claims.size
            chosen = claims[j] > 1e300 or (claims[j] > level and spare)
        in_use -= claims[j] > 1e300
        members[j], indices[count] = chosen, j
        count += chosen
    return count


@lean
def _fill_gram(problem: Problem, roots: Vector, chosen: Vector, panel: Vector, gram: Table) -> None:
    if problem.loss.quadratic and chosen.size == problem.design.p:
        add_gram(gram, 0.0, 1 / roots.size, problem.design.matrix)
    else:
        weighted_gram(problem.design.matrix, roots, chosen, panel, gram)
    for j in range(chosen.size):
        gram[j, j] += problem.shrinkage.l2
        for k in range(j):
            gram[k, j] = gram[j, k]


@lean
def _distance_by_gradient(problem: Problem, work: Work, descent: Vector) -> float:
    """A second opinion, since rows where the loss bends without bound can pin the steps down."""
    l1, l2, size = problem.shrinkage
    coef, metric = work.coef, problem.design.metric
    excess, step, scratch = (
        work.columns[4, : coef.size],
        work.columns[5, : coef.size],
        work.columns[6, : coef.size],
    )
    for first in range(0, coef.size, size):
        part = slice(first, first + size)
        radius = group_pressure(coef, first, size)
        if radius > 0 or l1 == 0:
            combine(excess[part], 1.0, descent[part], -l1 / radius if l1 else 0.0, coef[part])
        else:
            fill(excess[part], 0.0)
    # The loss's slope at the response's own size, as residuals near zero would flatter it.
    size_of = work.columns[7, :1]
    size_of[0] = typical_size(problem.noise) + math.sqrt(work.progress[SQUARED_ERROR])
    apply(problem.loss, Loop.DERIVATIVES, size_of, 0.0, work.columns[7, 1:], work.columns[7, 2:])
    curvature = work.columns[7, 1] / size_of[0]
    if l1 > 0 and count_above(coef, 0.0) >= problem.design.n:
        # With as many columns in use as there are rows, some moves meet only the penalty.
        curvature = min(curvature, l1 / math.sqrt(dot(coef, coef)) / metric.spectrum[0])
    precondition(metric, curvature, l2, excess, step, scratch)
    return math.sqrt(squared_norm(metric, step, scratch)) - 1e-13 * size_of[0]


@SOLVER.routine
def coordinate_descent(problem: Problem, work: Work) -> int:
    """Needs `design.matrix`."""
    design, loss, shrinkage, goal = problem.design, problem.loss, problem.shrinkage, problem.goal
    n, p, coef, rows, columns = design.n, design.p, work.coef, work.rows, work.columns
    residual, score, roots, fitted = rows[0, :n], rows[1, :n], rows[2, :n], rows[3, :n]
    descent, direction, claims = columns[0, :p], columns[1, :p], columns[2, :p]
    members = columns[3, :p]
    line = Line(loss, shrinkage, coef, direction, residual, fitted, 0.0, 0.0, rows)
    quarter = PANEL_ROWS / 4
    room = min(p, int(math.sqrt(work.memory.size / 2 + quarter**2) - quarter + 1e-6))

    compute_residual(problem, coef, descent, residual)
    fill(members, 0.0)
    # Weights lie between the curvature and the secant slope, which is safe however flat the loss.
    caution = 0.0 if loss.quadratic else 0.3
    step, count, distance, travelled = 0, 0, math.inf, math.sqrt(work.progress[SQUARED_ERROR])
    fresh_enough, last_stride = False, math.inf
    while True:
        apply(loss, Loop.DERIVATIVES, residual, 0.0, score, roots)
        multiply(transposed(design.matrix), 1 / n, score, descent)
        add(descent, -shrinkage.l2, coef)
        _rank_groups(shrinkage, coef, descent, claims)
        outsiders = 0
        for j in range(p):
            outsiders += claims[j] > shrinkage.l1 and members[j] == 0
        if step == 0 and outsiders == 0:
            count_iteration(design.metric, problem.truth, work)
            distance = 0 * dot(descent, descent)
        if distance <= allowance(goal, work.progress):
            distance = max(distance, _distance_by_gradient(problem, work, descent))
        estimate = Estimate(
            math.inf if outsiders else distance, 1e-15 * travelled * goal.random, 0.0
        )
        status = judge(goal, work, step, estimate)
        if status != RUNNING:
            return status
        step += 1

        if outsiders:
            count = _choose_set(shrinkage, claims, room, members, work.indices)
        chosen, gram = work.indices[:count], view(work.memory, (count, count), np.float64)
        if outsiders or not (loss.quadratic or fresh_enough):
            for i in range(n):
                secant = score[i] / residual[i] if residual[i] != 0 else min(roots[i], 1e10)
                roots[i] = math.sqrt((min(roots[i], secant) * (1 - caution) + caution * secant) / n)
            _fill_gram(problem, roots, chosen, work.memory[gram.size :], gram)
        model = Quadratic(
            gram,
            columns[4, :count],
            columns[5, :count],
            shrinkage.l1,
            shrinkage.group_size,
            columns[6:9],
            work.memory[gram.size :],
            work.indices[p:],
        )
        for a in range(count):
            model.descent[a], model.coef[a] = descent[chosen[a]], coef[chosen[a]]
        final = loss.quadratic and (count == p or not outsiders)
        wanted = goal.distance / 10 if final else 30.0 if outsiders else 1.0
        left = descend(model, wanted, SWEEP_LIMIT)
        # Sweeps that run out show a model too ill-conditioned for them, and count against the limit.
        step += 5 * (left > max(wanted, 100.0))
        fill(direction, 0.0)
        for a in range(count):
            direction[chosen[a]] = model.coef[a] - coef[chosen[a]]
        multiply(design.matrix, 1.0, direction, fitted)

        length = 1.0
        if not loss.quadratic:
            fall = -derivatives_along(line, 1e-12)[0]
            if derivatives_along(line, 1 - 1e-12)[0] > 0.5 * fall > 0:
                length = minimise_along(line, fall, 0.5, 0.1)
        add(coef, length, direction)
        add(residual, -length, fitted)
        count_iteration(design.metric, problem.truth, work)
        stride = math.sqrt(squared_norm(design.metric, direction, descent))
        travelled += length * stride
        # Where forming it costs most, a Gram matrix is kept while it shrinks each step tenfold.
        fresh_enough = n > 200 * count and step > 1 and stride < 0.15 * last_stride
        last_stride = stride
        # Cautious weights shorten steps, so a short one proves nothing until caution has gone.
        distance = stride * (left if loss.quadratic else 1 + left + 1e4 * caution * (not fresh_enough))
        caution = min(max(caution * (0.1 if length == 1 else 5.0), 1e-10), 1.0) if caution else 0.0
