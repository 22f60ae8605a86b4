"""The half of a message-passing iteration that moves the scores: a prox of the loss in each row."""

from typing import NamedTuple

from fastsim.designs.design import Panel, multiply_panel, multiply_panel_transposed
from fastsim.jit.compiler import helper
from fastsim.jit.vectors import Vector, add, combine, dot, multiply_each, sum_of
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop, Sums
from fastsim.solve.problem import Problem
from fastsim.solve.workspace import Workspace, scratch_names


class Rows(NamedTuple):
    """`leverage` is the square of the first step's fitted values, which follow any dominant
    eigenvector of Σ. The rows on the loss's curve may be those that lie far along it.
    """

    residual: Vector
    leverage: Vector
    points: Vector
    fitted: Vector
    latest: Vector


class RowSums(NamedTuple):
    """Of the envelope's slope, its square, and the squared change in the scores, each weighted by
    any row's τ²; and of the plain slope, with and without the leverage.
    """

    slopes: float
    squares: float
    moved: float
    levered: float
    level: float


named_rows = scratch_names(Rows)


@helper
def place_points(problem: Problem, work: Workspace, part: slice) -> None:
    """Fill `points` with what these rows' residuals would be if each were left out of the fit.

    A row of scale τ moves its own fitted value τ² times as far, so its prox step is that much more.
    """
    rows, scales = named_rows(work.rows, problem.noise.size), problem.design.draw.row_scales[part]
    points, residual, scores = rows.points[part], rows.residual[part], work.scores[part]
    prox_step = work.progress.prox_step
    if scales.size:
        for i in range(points.size):
            points[i] = residual[i] + prox_step * scales[i] * scales[i] * scores[i]
    else:
        combine(points, 1.0, residual, prox_step, scores)


@helper
def score_points(
    problem: Problem, work: Workspace, part: slice, out: Vector, slopes: Vector
) -> Sums:
    """Fill the scores that these rows' `points` call for, and the envelope's slopes there."""
    points, scales = (
        named_rows(work.rows, problem.noise.size).points,
        problem.design.draw.row_scales,
    )
    loop = Loop.ENVELOPE
    if scales.size:
        multiply_each(slopes, scales[part], scales[part])
        loop = Loop.SCALED_ENVELOPE
    operands = problem.kept[part], points[part], work.progress.prox_step, out, slopes
    return apply(problem.loss, loop, *operands)


@helper
def score_step(
    problem: Problem, work: Workspace, change: Vector, length: float, step: int, out: Vector
) -> RowSums:
    """Take a step off the residuals, step the scores, and put Xᵀ of their change in `out`.

    Going backwards every other time begins with rows in the cache.
    """
    design, n = problem.design, problem.noise.size
    whole, scales = named_rows(work.rows, n), design.draw.row_scales
    slopes = squares = moved = levered = level = 0.0
    for done in range(0, n, design.panel):
        size = min(design.panel, n - done)
        panel = Panel(done if step % 2 else n - done - size, done == 0, done + size == n, True)
        part = slice(panel.first, panel.first + size)
        leverage, scores = whole.leverage[part], work.scores[part]
        fitted, latest = whole.fitted[:size], whole.latest[:size]
        multiply_panel(design, panel, change, fitted)
        if step <= 2:
            multiply_each(leverage, fitted, fitted)
        add(whole.residual[part], -length, fitted)
        place_points(problem, work, part)
        sums = score_points(problem, work, part, latest, fitted)
        slopes, squares = slopes + sums[0], squares + sums[1]
        levered += dot(fitted, leverage)
        level += sum_of(fitted) if scales.size else sums[0]
        for i in range(size):
            gap = latest[i] - scores[i]
            # A score that differs only by rounding stays put, so that its row can be skipped.
            latest[i] = move = length * gap if abs(gap) > 1e-13 * abs(scores[i]) else 0 * gap
            scores[i] += move
        multiply_panel_transposed(design, panel, latest, out)
        for i in range(size if scales.size else 0):
            latest[i] *= scales[panel.first + i]
        moved += dot(latest, latest)
    return RowSums(slopes, squares, moved, levered, level)
