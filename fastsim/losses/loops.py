"""The loops over residuals that solvers and theory ask of a loss, behind one routine."""

import math
from enum import IntEnum

from fastsim.jit.compiler import helper, inlined, ordered
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.vectors import Vector
from fastsim.losses.base import Loss

Sums = tuple[float, float]


class Loop(IntEnum):
    """Each reads `points` and one number, `step`, and fills or reads two more vectors.

    A row that is not `kept` has no loss. `AT` reads no vector, and returns L′ at `step`.
    """

    VALUE = 0
    PROX = 1
    DERIVATIVES = 2
    ENVELOPE = 3
    ALONG = 4
    SMOOTHED = 5
    RESCORE = 6
    AT = 7
    SCALED_ENVELOPE = 8


def run_loop(
    loss: Loss, loop: int, kept: Vector, points: Vector, step: float, first: Vector, second: Vector
) -> Sums:
    """Run one loop; compiled once for each loss class."""
    if loop == Loop.DERIVATIVES.value:
        return _derivatives(loss, kept, points, step, first, second)
    if loop == Loop.RESCORE.value:
        return _rescore(loss, kept, points, first, second)
    if loop == Loop.ALONG.value:
        return _along(loss, kept, points, step, first)
    if loop == Loop.ENVELOPE.value:
        return _envelope(loss, kept, points, step, first, second)
    if loop == Loop.SCALED_ENVELOPE.value:
        return _scaled_envelope(loss, kept, points, step, first, second)
    if loop == Loop.SMOOTHED.value:
        return _smoothed(loss, kept, points, step, first, second)
    if loop == Loop.AT.value:
        return float(loss.score(step)), 0.0
    total = 0.0
    for i in range(points.size):
        first[i] = loss.value(points[i]) if loop == Loop.VALUE.value else loss.prox(points[i], step)
        total += first[i] if kept[i] else 0.0
    return total, 0.0


@ordered
def _if_kept(kept: bool, value: float) -> float:
    return value if kept else 0.0


@ordered
def _envelope_slope(bend: float, step: float) -> float:
    """L″/(1 + step·L″). Where L″ is only ever 0 or 1, the compiler drops the slow division."""
    unit = 1 / (1 + step)
    return 0.0 if bend == 0 else unit if bend == 1 else bend / (1 + step * bend)


@helper
def _derivatives(
    loss: Loss, kept: Vector, points: Vector, step: float, score: Vector, curvature: Vector
) -> Sums:
    """Fill L′ and L″; sum the envelope's slope, and its square."""
    prefer_whole_registers()
    total = squares = 0.0
    for i in range(points.size):
        point = points[i]
        score[i] = _if_kept(kept[i], loss.score(point))
        curvature[i] = bend = _if_kept(kept[i], loss.curvature(point))
        slope = _envelope_slope(bend, step)
        total += slope
        squares += slope * slope
    return total, squares


@helper
def _rescore(loss: Loss, kept: Vector, points: Vector, score: Vector, change: Vector) -> Sums:
    """Bring L′ up to date and fill its change; sum that change's square, and L″."""
    prefer_whole_registers()
    squares = total = 0.0
    for i in range(points.size):
        point = points[i]
        latest = _if_kept(kept[i], loss.score(point))
        change[i] = difference = latest - score[i]
        score[i] = latest
        squares += difference * difference
        total += _if_kept(kept[i], loss.curvature(point))
    return squares, total


@helper
def _along(loss: Loss, kept: Vector, points: Vector, step: float, direction: Vector) -> Sums:
    """The first two derivatives in `step` of Σ L(points − step·direction)."""
    prefer_whole_registers()
    slope = bend = 0.0
    for i in range(points.size):
        rate = _if_kept(kept[i], direction[i])
        moved = points[i] - step * rate
        slope -= loss.score(moved) * rate
        bend += loss.curvature(moved) * rate * rate
    return slope, bend


@inlined
def _envelope_at(loss: Loss, point: float, step: float) -> Sums:
    """ψ(z) = (z − prox(z))/step, and ψ′(z)."""
    nearest, rate = loss.prox(point, step), 1 / step
    bend = loss.curvature(nearest)
    # ψ is also L′(prox), which keeps its digits when the prox barely moves the point.
    score = loss.score(nearest) if 2 * abs(nearest) >= abs(point) else (point - nearest) * rate
    return score, rate if nearest == 0 and bend == 0 else _envelope_slope(bend, step)


@helper
def _scaled_envelope(
    loss: Loss, kept: Vector, points: Vector, step: float, score: Vector, slope: Vector
) -> Sums:
    """`slope` comes in as each row's factor on the step, which weighs its ψ′ in the sums too."""
    prefer_whole_registers()
    total = squares = 0.0
    for i in range(points.size):
        factor = slope[i]
        value, bend = _envelope_at(loss, points[i], step * factor)
        score[i] = _if_kept(kept[i], value)
        slope[i] = bend = _if_kept(kept[i], bend)
        total += factor * bend
        squares += (factor * bend) ** 2
    return total, squares


@helper
def _envelope(
    loss: Loss, kept: Vector, points: Vector, step: float, score: Vector, slope: Vector
) -> Sums:
    """Fill ψ and ψ′; sum ψ′ and its square."""
    prefer_whole_registers()
    total = squares = 0.0
    for i in range(points.size):
        value, bend = _envelope_at(loss, points[i], step)
        score[i] = _if_kept(kept[i], value)
        slope[i] = bend = _if_kept(kept[i], bend)
        total += bend
        squares += bend * bend
    return total, squares


@helper
def _smoothed(
    loss: Loss, kept: Vector, points: Vector, width: float, score: Vector, bend: Vector
) -> Sums:
    """Fill a smooth score that tends to L′ as the width shrinks.

    A log barrier splits the point into z⁺ − z⁻, with z⁺ + z⁻ = radius = width + √(point² + width²).
    The score is the mean of L′(z⁺) and L′(−z⁻), weighted by those parts. Its slope comes partly
    from L″, and partly from the corner, in proportion to half the jump between the two. `bend`
    comes in as that proportion and goes out as the slope. The half jumps are summed.
    """
    total = 0.0
    for i in range(points.size):
        point = points[i]
        root = math.sqrt(point * point + width * width)
        smaller = (width + width * width / (root + abs(point))) / 2
        larger = smaller + abs(point)
        above, below = (larger, smaller) if point > 0 else (smaller, larger)
        upper, lower = loss.score(above), loss.score(-below)
        scale = 1 / (root + width)
        score[i] = _if_kept(kept[i], (upper * above + lower * below) * scale)
        curved = loss.curvature(above) * above * above + loss.curvature(-below) * below * below
        jump = (upper - lower) / 2
        bend[i] = _if_kept(kept[i], curved * scale * scale + jump * bend[i])
        total += _if_kept(kept[i], jump)
    return total, 0.0
