"""Minimising the objective along a line, from its derivatives alone.

Values are never compared: one huge residual would drown their differences.
"""

import math
from typing import NamedTuple

from fastsim.jit.compiler import lean
from fastsim.jit.system import view
from fastsim.jit.vectors import Table, Vector, combine
from fastsim.losses.compiled import CompiledLoss, apply
from fastsim.losses.loops import Loop
from fastsim.penalties import Shrinkage
from fastsim.solvers.shrinkage import penalty_along


class Line(NamedTuple):
    """The points coef + t·direction, whose residuals are residual − t·fitted.

    A positive width rounds the corner of the loss or penalty; the loss then needs four rows of
    `scratch`.
    """

    loss: CompiledLoss
    shrinkage: Shrinkage
    coef: Vector
    direction: Vector
    residual: Vector
    fitted: Vector
    loss_width: float
    penalty_width: float
    scratch: Table


@lean
def _smoothed_loss_along(line: Line, step: float) -> tuple[float, float]:
    n, width = line.residual.size, line.loss_width
    moved, score = line.scratch[0, :n], line.scratch[1, :n]
    curvatures = view(line.scratch[2], 2 * n, moved.dtype)
    combine(moved, 1.0, line.residual, -step, line.fitted)
    apply(line.loss, Loop.SMOOTHED, moved, width, score, curvatures)
    jump = curvatures[n:]
    slope = bend = 0.0
    for i in range(n):
        root = math.sqrt(moved[i] * moved[i] + width * width)
        slope -= score[i] * line.fitted[i]
        bend += (curvatures[i] + jump[i] * width / (root * (root + width))) * line.fitted[i] ** 2
    return slope, bend


@lean
def derivatives_along(line: Line, step: float) -> tuple[float, float]:
    """The objective's first two derivatives at t = step."""
    if line.loss_width > 0:
        slope, bend = _smoothed_loss_along(line, step)
    else:
        slope, bend = apply(line.loss, Loop.ALONG, line.residual, step, line.fitted, line.fitted)
    penalty = penalty_along(line.shrinkage, line.penalty_width, line.coef, line.direction, step)
    return slope / line.residual.size + penalty[0], bend / line.residual.size + penalty[1]


@lean
def minimise_along(line: Line, fall: float, guess: float, slack: float) -> float:
    """A t near the minimiser, given the slope −fall at zero; `slack` is the share of it to ignore.

    Newton steps are kept inside a bracket, as they cycle when few residuals have any curvature.
    """
    low, high, step = 0.0, math.inf, guess
    for _ in range(60):
        slope, bend = derivatives_along(line, step)
        low, high = (step, high) if slope < 0 else (low, step)
        newton = step - slope / bend
        inside = low < newton < high
        near = inside and abs(newton - step) <= 0.3 * step
        if line.loss.quadratic and line.shrinkage.l1 == 0:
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
