"""Minimising the objective along a line, from its derivatives alone.

Values are never compared: one huge residual would drown their differences.
"""

import math
from typing import NamedTuple

from fastsim.jit.compiler import helper
from fastsim.jit.vectors import Vector, combine, dot, weighted_squares
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.penalties.compiled import penalty_along
from fastsim.solve.problem import Problem


class Line(NamedTuple):
    """The points coef + t·direction, whose residuals are residual − t·fitted."""

    coef: Vector
    direction: Vector
    residual: Vector
    fitted: Vector


class Smoothing(NamedTuple):
    """The widths over which the corners of the loss and the penalty are rounded, and scratch."""

    loss_width: float
    penalty_width: float
    moved: Vector
    scores: Vector
    bends: Vector


@helper
def unsmoothed(line: Line) -> Smoothing:
    """The objective as it is."""
    return Smoothing(0.0, 0.0, line.fitted[:0], line.fitted[:0], line.fitted[:0])


@helper
def derivatives_along(
    problem: Problem, line: Line, smoothing: Smoothing, step: float
) -> tuple[float, float]:
    """The objective's first two derivatives at t = step."""
    loss, kept, fitted = problem.loss, problem.kept, line.fitted
    width, penalty_width, moved, scores, bends = smoothing
    if width > 0:
        combine(moved, 1.0, line.residual, -step, fitted)
        for i in range(moved.size):
            root = math.sqrt(moved[i] * moved[i] + width * width)
            bends[i] = width / (root * (root + width))
        apply(loss, Loop.SMOOTHED, kept, moved, width, scores, bends)
        slope, bend = -dot(scores, fitted), weighted_squares(fitted, bends)
    else:
        slope, bend = apply(loss, Loop.ALONG, kept, line.residual, step, fitted, fitted)
    penalty = penalty_along(problem.penalty, penalty_width, line.coef, line.direction, step)
    return slope / problem.n_kept + penalty[0], bend / problem.n_kept + penalty[1]


@helper
def minimise_along(
    problem: Problem, line: Line, smoothing: Smoothing, fall: float, guess: float, slack: float
) -> float:
    """A t near the minimiser, given the slope −fall at zero; `slack` is the share of it to ignore.

    Newton steps are kept inside a bracket, as they cycle when few residuals have any curvature.
    """
    low, high, step = 0.0, math.inf, guess
    for _ in range(60):
        slope, bend = derivatives_along(problem, line, smoothing, step)
        low, high = (step, high) if slope < 0 else (low, step)
        newton = step - slope / bend
        inside = low < newton < high
        near = inside and abs(newton - step) <= 0.3 * step
        if problem.loss.quadratic and problem.penalty.l1 == 0:
            return newton if bend > 0 else 0.0
        if not abs(slope) > slack * fall:
            return newton if near else step
        if low > 0.98 * high:
            break
        if inside and 0.02 * step < abs(newton - step) < 9 * step:
            step = newton
        else:
            step = (low + high) / 2 if high < math.inf else 3 * step
    return low
