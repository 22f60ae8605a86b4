"""Coordinate descent for a smooth loss with any penalty.

Each iteration picks a working set, descends on the loss's quadratic model there through that set's
Gram matrix, and searches along the result. The squared loss is its own model.
"""

import math
from typing import NamedTuple

import numpy as np

from fastsim.designs.design import Panel, multiply_panel, multiply_panel_transposed
from fastsim.jit.compiler import helper
from fastsim.jit.factors import PANEL_ROWS, add_gram, add_weighted_gram
from fastsim.jit.system import view
from fastsim.jit.vectors import Vector, add, combine, count_above, dot, fill
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.penalties.compiled import CompiledPenalty, less_ridge
from fastsim.solve.catalogue import largest_set
from fastsim.solve.methods.gram_descent import Quadratic, Vectors, descend, factorise_block
from fastsim.solve.methods.line_search import Line, derivatives_along, minimise_along, unsmoothed
from fastsim.solve.methods.normal_equations import STRAINED
from fastsim.solve.methods.working_set import choose_set, rank_columns
from fastsim.solve.problem import SOLVER, Problem, compute_residual
from fastsim.solve.progress import (
    ARRIVED,
    RUNNING,
    STEP_LIMIT,
    advance,
    assess,
    start_at_centre,
    step_length,
    strictness,
)
from fastsim.solve.workspace import Workspace, scratch_names

SWEEP_LIMIT = 500
# A Gram matrix from this many rows for each column cuts the distance about twentyfold a step.
ROWS_PER_COLUMN = 500
# The share of a step that may be lost in the Gram matrix of an X that is nearly square.
GRAM_ROUNDING = 1e-7


class Rows(NamedTuple):
    residual: Vector
    scores: Vector
    roots: Vector
    fitted: Vector
    ahead: Vector


class Columns(NamedTuple):
    descent: Vector
    direction: Vector
    claims: Vector
    members: Vector


_rows, _columns, _vectors = map(scratch_names, (Rows, Columns, Vectors))
_COLUMNS, _largest_set = len(Columns._fields), helper(largest_set)


@helper
def _model_on(problem: Problem, work: Workspace, chosen: Vector) -> Quadratic:
    """The model on the chosen columns, whose Gram matrix starts the memory."""
    l1, l2, group_size, slopes, weights = problem.penalty
    count, descent = chosen.size, _columns(work.columns, problem.design.p).descent
    gram = view(work.memory, (count, count), np.float64)
    vectors = _vectors(work.columns[_COLUMNS:], count)
    for a in range(count):
        vectors.coef[a], vectors.moved[a] = work.coef[chosen[a]], 0.0
        vectors.descent[a], vectors.weights[a] = descent[chosen[a]], weights[chosen[a]]
    penalty = CompiledPenalty(l1, l2, group_size, count - (weights.size - slopes), vectors.weights)
    return Quadratic(gram, penalty, vectors, work.memory[gram.size :], work.indices[weights.size :])


@helper
def _weigh_rows(rows: Rows, caution: float, share: float, stride: int) -> None:
    """Replace the curvatures by the roots of weights that lean towards the secant slope.

    That slope is safe however flat the loss is. Only every `stride`th panel keeps its weights.
    """
    residual, scores, curvatures = rows.residual, rows.scores, rows.roots
    for first in range(0, residual.size, PANEL_ROWS):
        last = min(first + PANEL_ROWS, residual.size)
        if first // PANEL_ROWS % stride:
            fill(curvatures[first:last], 0.0)
            continue
        for i in range(first, last):
            secant = scores[i] / residual[i] if residual[i] != 0 else min(curvatures[i], 1e10)
            weight = min(curvatures[i], secant) * (1 - caution) + caution * secant
            curvatures[i] = math.sqrt(weight * share * stride)


@helper
def _fill_gram(problem: Problem, model: Quadratic, roots: Vector, chosen: Vector) -> None:
    gram, matrix = model.gram, problem.design.matrix
    fill(view(gram, gram.size, np.float64), 0.0)
    if problem.loss.quadratic and chosen.size * problem.n_kept == matrix.data.size:
        add_gram(gram, 1 / problem.n_kept, matrix)
    else:
        add_weighted_gram(gram, matrix, roots, chosen, model.memory, False)
    for j in range(chosen.size):
        gram[j, j] += model.penalty.l2 * model.penalty.weights[j]
        for k in range(j):
            gram[k, j] = gram[j, k]


@helper
def _look_ahead(problem: Problem, line: Line, length: float, rows: Rows, pull: Vector) -> None:
    """Fill the scores, curvatures and pull that a step of this length would leave.

    A whole step's fitted values are found in the same pass, while each panel of X is in the cache.
    """
    design = problem.design
    for first in range(0, design.n, design.panel):
        last = min(first + design.panel, design.n)
        part, panel = slice(first, last), Panel(first, first == 0, last == design.n, False)
        if length == 1:
            multiply_panel(design, panel, line.direction, line.fitted[part])
        ahead, scores = rows.ahead[: last - first], rows.scores[part]
        combine(ahead, 1.0, line.residual[part], -length, line.fitted[part])
        apply(
            problem.loss, Loop.DERIVATIVES, problem.kept[part], ahead, 0.0, scores, rows.roots[part]
        )
        multiply_panel_transposed(design, panel, scores, pull)


@helper
def _step_share(problem: Problem, line: Line) -> float:
    """The whole step, unless it overshoots by much."""
    if problem.loss.quadratic:
        return 1.0
    exact = unsmoothed(line)
    fall = -derivatives_along(problem, line, exact, 1e-12)[0]
    overshoots = derivatives_along(problem, line, exact, 1 - 1e-12)[0] > 0.5 * fall > 0
    return minimise_along(problem, line, exact, fall, 0.5, 0.1) if overshoots else 1.0


@helper
def _hides_a_direction(problem: Problem, model: Quadratic, chosen: Vector, scores: Vector) -> bool:
    """Whether columns that no corner holds are too nearly collinear for sweeps to show it.

    Even those of a random X may be, on the few rows where a nearly kinked loss is curved.
    """
    if problem.design.random and problem.loss.quadratic:
        return False
    is_lasso = model.penalty.l2 == 0 and model.penalty.group_size == 1
    if is_lasso and count_above(model.vectors.coef, 0.0) > problem.n_kept:
        return True
    force, count = math.sqrt(dot(scores, scores) / problem.n_kept), 0
    for a in range(chosen.size):
        level = model.penalty.l1 * model.penalty.weights[a]
        model.indices[count] = a
        in_use = is_lasso and problem.design.random and model.vectors.coef[a] != 0
        count += in_use or level <= 1e-4 * force * math.sqrt(problem.design.variances[chosen[a]])
    return not factorise_block(model, model.indices[:count], 0.0) > STRAINED


@SOLVER.long_routine
def coordinate_descent(problem: Problem, work: Workspace) -> int:
    """Needs `design.matrix`."""
    design, loss, penalty, n = problem.design, problem.loss, problem.penalty, problem.n_kept
    rows = _rows(work.rows, design.n)
    descent, direction, claims, members = _columns(work.columns, design.p)
    line = Line(work.coef, direction, rows.residual, rows.fitted)
    room = _largest_set(penalty.l1, penalty.l2, penalty.group_size, design.n, design.p)
    if room < design.p and count_above(work.coef, 0.0) > room // 2:  # Another's start is too dense.
        start_at_centre(problem, work)
    compute_residual(problem, work.error, rows.residual)
    fill(members, 0.0)
    warm, gram_serves, samples = count_above(work.coef, 0.0) > 0, loss.quadratic, not loss.quadratic
    caution = 0.0 if loss.quadratic else 0.03 if warm else 0.3
    step, chosen, distance, stride = 0, work.indices[:0], math.inf, math.inf
    travelled = math.sqrt(work.progress.squared_error)
    fill(rows.fitted, 0.0)
    _look_ahead(problem, line, 0.0, rows, descent)
    while True:
        less_ridge(descent, 1 / n, descent, penalty, work.coef)
        rank_columns(penalty, work.coef, descent, claims)
        outsiders = 0
        for j in range(design.p):
            outsiders += claims[j] > 1 and members[j] == 0
        if step == 0 and outsiders == 0:
            advance(problem, work, 0.0, descent)
            distance = 0.0
        rounding = 1e-15 * travelled * problem.goal.of_risk
        outcome = assess(problem, work, step, math.inf if outsiders else distance, rounding, 0.0)
        if outsiders:
            chosen = work.indices[: choose_set(penalty, claims, room, members, work.indices)]
        model = _model_on(problem, work, chosen)
        if outcome == ARRIVED and _hides_a_direction(problem, model, chosen, rows.scores):
            return STEP_LIMIT
        if outcome != RUNNING:
            return outcome

        if outsiders or not gram_serves:
            every = min(max(n // (ROWS_PER_COLUMN * chosen.size), 1), 8) if samples else 1
            _weigh_rows(rows, caution, 1 / n, every)
            _fill_gram(problem, model, rows.roots, chosen)
        final, tall = (
            loss.quadratic and (chosen.size == design.p or not outsiders),
            n > 200 * chosen.size,
        )
        wanted = (
            problem.goal.distance / 10 if final else 0.01 if tall else 30.0 if outsiders else 1.0
        )
        left = descend(model, wanted, SWEEP_LIMIT)
        # Sweeps that run out show a model too ill-conditioned for them, and hasten the limit.
        step += 6 if left > max(wanted, 100.0) else 1
        fill(direction, 0.0)
        for a in range(chosen.size):
            j = chosen[a]
            direction[j] = model.vectors.moved[a] if model.vectors.coef[a] != 0 else -work.coef[j]

        _look_ahead(problem, line, 1.0, rows, descent)
        length = _step_share(problem, line)
        if length != 1:
            _look_ahead(problem, line, length, rows, descent)
        add(rows.residual, -length, rows.fitted)
        advance(problem, work, length, direction)
        before, stride = stride, step_length(problem, work, direction, rows.fitted)
        travelled += length * stride
        # Where forming it costs most, a Gram matrix is kept while it shrinks each step well.
        shrinks = stride < 0.15 * before and length == 1 and (warm or before < math.inf)
        gram_serves = loss.quadratic or (tall and shrinks)
        samples = samples and (gram_serves or step < 4)
        # Cautious weights shorten steps, so a short one proves nothing until caution has gone.
        lag = (2 * stride / before or 0.2) if gram_serves else 1 + 1e4 * caution
        lost = GRAM_ROUNDING if problem.goal.of_risk else GRAM_ROUNDING / 100
        distance = stride * (left + (lost if loss.quadratic else lag))
        distance *= strictness(problem, work, rows.residual, rows.scores)
        caution = min(max(caution * (0.1 if length == 1 else 5.0), 1e-10), 1.0) if caution else 0.0
