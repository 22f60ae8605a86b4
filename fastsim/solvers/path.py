"""The widths over which IRLS rounds corners, and how they are driven to zero."""

import math
from typing import NamedTuple

from fastsim.jit.compiler import lean
from fastsim.jit.vectors import Vector, fill, typical_size
from fastsim.solvers.problem import Problem
from fastsim.solvers.shrinkage import group_pressure


class Path(NamedTuple):
    """`scale` is the response's size; `spread` turns a coefficient's width into a residual's."""

    scale: float
    spread: float
    loss_width: float
    penalty_width: float


class Step(NamedTuple):
    """What an iteration found. The objective's `fall` is the slope along the whole step.

    `smoothing` is what the widths add to the `objective`.
    """

    length: float
    fall: float
    smoothing: float
    objective: float


@lean
def start_path(problem: Problem, residual: Vector, score: Vector) -> Path:
    """Each corner, of the loss or the penalty, starts by adding the same to the objective."""
    design, (l1, _, group_size) = problem.design, problem.shrinkage
    scale = typical_size(residual)
    loss_width = 0.0 if problem.loss.quadratic else scale
    if l1 == 0:
        return Path(scale, 0.0, loss_width, 1.0)
    variance = 0.0
    for value in design.metric.spectrum:
        variance += value
    balance = typical_size(score) / (design.n * l1 * math.sqrt(group_size))
    widest = math.sqrt(design.p / variance)
    return Path(scale, math.sqrt(variance), loss_width, scale * min(balance, widest))


@lean
def blur(path: Path) -> float:
    """How far the widths can move a typical residual."""
    return max(path.loss_width, path.penalty_width * path.spread)


@lean
def excess_blur(problem: Problem, path: Path, step: Step, allowed: float) -> float:
    """The factor by which the widths must yet shrink, or 0 once rounding error stops them."""
    # A wide X or a nearly kinked loss can leave a nearly flat edge, where the fit moves late.
    curved = problem.loss.quadratic and problem.design.p <= problem.design.n
    for_distance = blur(path) / (allowed * (0.1 if curved else 1e-4) + 1e-300)
    # Setting the near-zeros to zero moves residuals, which at a kink costs in proportion.
    snapping = path.penalty_width * path.spread * math.sqrt(problem.design.p) / 10
    cost = step.smoothing + snapping * problem.loss.kinked
    for_objective = cost / (problem.goal.gap * step.objective + 1e-300)
    return max(for_distance, for_objective) if blur(path) > 1e-14 * path.scale else 0.0


@lean
def narrowed(path: Path, step: Step) -> Path:
    """Narrow the corners as far as the step shows the fit to be near their minimiser."""
    cut_short = 1 - step.length if step.fall > 1e-2 * step.smoothing else 0.0
    factor = min(max(0.2 * step.length * step.fall / step.smoothing, cut_short, 0.03), 1.0)
    return Path(path.scale, path.spread, factor * path.loss_width, factor * path.penalty_width)


@lean
def snap_to_zero(path: Path, allowed: float, group_size: int, coef: Vector) -> None:
    """Zero the groups that only the rounding of their corner holds away from it."""
    width = path.penalty_width
    level = min(max(0.1 * allowed / path.spread, 30 * width), 1e4 * width)
    for first in range(0, coef.size, group_size):
        if group_pressure(coef, first, group_size) < level:
            fill(coef[first : first + group_size], 0.0)
