"""The widths over which IRLS rounds corners, and how they are driven to zero."""

import math
from typing import NamedTuple

from fastsim.jit.compiler import helper
from fastsim.jit.vectors import Vector, dot, fill, sum_of, typical_size
from fastsim.losses.compiled import score_at
from fastsim.penalties.compiled import group_at
from fastsim.solve.problem import Problem
from fastsim.solve.progress import intercept_error, measure, shift, size_of
from fastsim.solve.workspace import Workspace


class Path(NamedTuple):
    """`scale` is the response's size; `spread` turns a coefficient's width into a residual's."""

    scale: float
    spread: float
    loss_width: float
    penalty_width: float


class Step(NamedTuple):
    """What an iteration found. The objective's `fall` is the slope along the whole step.

    `smoothing` is what the widths add to the `objective`, and `force` is the size of the scores.
    """

    length: float
    fall: float
    smoothing: float
    objective: float
    force: float


@helper
def start_path(problem: Problem, residual: Vector, scores: Vector) -> Path:
    """Each corner, of the loss or the penalty, starts by adding the same to the objective."""
    penalty, variance = problem.penalty, sum_of(problem.design.variances)
    scale = typical_size(residual, 0.5)
    loss_width = 0.0 if problem.loss.quadratic else scale
    if penalty.l1 == 0:
        return Path(scale, 0.0, loss_width, 1.0)
    level = penalty.l1 * typical_size(penalty.weights, 0.5) * math.sqrt(penalty.group_size)
    balance = typical_size(scores, 0.5) / (problem.n_kept * level)
    widest = math.sqrt(problem.design.p / variance)
    return Path(scale, math.sqrt(variance), loss_width, scale * min(balance, widest))


@helper
def resolution(problem: Problem, work: Workspace, path: Path) -> float:
    """The least move of a residual near zero that stands clear of its rounding."""
    return 1e-14 * (size_of(problem, work.error) + 1e-30 * path.scale)


@helper
def blur(problem: Problem, work: Workspace, path: Path) -> float:
    """How far the widths can move a typical residual, beyond the rounding of an intercept."""
    loss_blur = path.loss_width - 2e-14 * intercept_error(problem, work)
    return max(loss_blur, path.penalty_width * path.spread)


@helper
def _crossover(work: Workspace, path: Path) -> float:
    """About the size of a coefficient that is on the very edge of the support.

    One that belongs at zero is held at the width over its slack. So as the width shrinks it falls
    far below this size, and any other comes to stand far above it.
    """
    return math.sqrt(path.penalty_width * work.progress.scale / path.spread)


@helper
def _negligible(work: Workspace, path: Path, allowed: float) -> float:
    """The size below which a coefficient is taken for zero."""
    width = path.penalty_width
    harmless = max(0.1 * allowed / path.spread, 30 * width)
    return min(harmless, max(1e4 * width, _crossover(work, path)))


@helper
def _magnitude(problem: Problem, work: Workspace, first: int) -> float:
    """The root mean square of the group from `first`, or infinity if no corner holds it."""
    last, level = group_at(problem.penalty, first)
    group = work.coef[first:last]
    return math.sqrt(dot(group, group) / group.size) if level > 0 else math.inf


@helper
def _is_support_in_doubt(problem: Problem, work: Workspace, path: Path, allowed: float) -> bool:
    """Whether a group is too large to be set to zero, and too small to be sure of its place."""
    penalty = problem.penalty
    if penalty.l1 == 0:
        return False
    low, high, doubtful = _negligible(work, path, allowed), 10 * _crossover(work, path), 0
    for first in range(0, penalty.slopes, penalty.group_size):
        doubtful += low <= _magnitude(problem, work, first) < high
    return doubtful > 0


@helper
def _fill_snap(problem: Problem, work: Workspace, path: Path, allowed: float, step: Vector) -> None:
    """The step that zeroes the groups which only the rounding of their corner holds away."""
    penalty, size = problem.penalty, _negligible(work, path, allowed)
    fill(step, 0.0)
    for first in range(0, penalty.slopes, penalty.group_size):
        if _magnitude(problem, work, first) < size:
            for j in range(first, group_at(penalty, first)[0]):
                step[j] = -work.coef[j]


@helper
def excess_blur(problem: Problem, work: Workspace, path: Path, step: Step, allowed: float) -> float:
    """The factor by which the widths must yet shrink, or 0 once rounding error stops them."""
    # A wide X or a nearly kinked loss can leave a nearly flat edge, where the fit moves late.
    curved, width = (
        problem.loss.quadratic and problem.design.p <= problem.n_kept,
        blur(problem, work, path),
    )
    excess = width / (allowed * (3e-3 if curved else 1e-6) + 1e-300)
    if not problem.goal.of_risk:
        # Setting the near-zeros to zero moves residuals, which near a kink costs in proportion.
        snapping = 0.0
        if problem.penalty.l1 > 0 and not problem.loss.quadratic:
            _fill_snap(problem, work, path, allowed, work.spare)
            snapping = size_of(problem, work.spare)
        slope = score_at(problem.loss, path.scale) - score_at(problem.loss, -path.scale)
        cost = step.smoothing + snapping * slope
        allowed_cost = problem.goal.gap * step.objective + 1e-300
        excess = max(excess, cost / allowed_cost)
        # A coefficient near zero has digits to spare, so its corner can narrow past the rounding.
        if snapping * slope > allowed_cost and snapping > resolution(problem, work, path):
            return excess
    if excess <= 1 and _is_support_in_doubt(problem, work, path, allowed):
        excess = 2.0
    return excess if width > resolution(problem, work, path) / 30 else 0.0


@helper
def narrowed(problem: Problem, work: Workspace, path: Path, step: Step) -> Path:
    """Narrow the corners as far as the step shows the fit to be near their minimiser."""
    cut_short = 1 - step.length if step.fall > 1e-2 * step.smoothing else 0.0
    factor = min(max(0.2 * step.length * step.fall / step.smoothing, cut_short, 0.03), 1.0)
    least = max(1e-14 * intercept_error(problem, work), resolution(problem, work, path) / 1000)
    floor = min(least, path.loss_width)
    loss_width = max(factor * path.loss_width, floor)
    return Path(path.scale, path.spread, loss_width, factor * path.penalty_width)


@helper
def snap_to_zero(
    problem: Problem, work: Workspace, path: Path, allowed: float, step: Vector
) -> None:
    """Make the fit's zeros exact, with `step` for scratch."""
    _fill_snap(problem, work, path, allowed, step)
    shift(work.coef, work.error, problem.truth, 1.0, step)
    measure(problem, work)
