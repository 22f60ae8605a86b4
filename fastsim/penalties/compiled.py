"""The penalty as solvers see it: its value, its slope and its prox, with a weight on each term."""

import math
from typing import NamedTuple

from fastsim.jit.compiler import VECTOR, helper, ordered, record_type
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.vectors import Vector, dot, extremes, fill, weighted_squares


class CompiledPenalty(NamedTuple):
    """l1·Σ w_g √m_g ‖b_g‖ + l2·Σ wⱼbⱼ²/2, for consecutive groups g of `group_size`.

    The groups cover the first `slopes` coefficients, and each has one weight throughout. An
    intercept comes after them, with weight zero.
    """

    l1: float
    l2: float
    group_size: int
    slopes: int
    weights: Vector


COMPILED_PENALTY = record_type(CompiledPenalty, weights=VECTOR)


@ordered
def group_at(penalty: CompiledPenalty, first: int) -> tuple[int, float]:
    """Where the group from `first` ends, and the factor on its norm."""
    last = min(first + penalty.group_size, penalty.slopes)
    return last, penalty.l1 * penalty.weights[first] * math.sqrt(last - first)


@helper
def penalty_value(penalty: CompiledPenalty, coef: Vector) -> float:
    """λR(coef)."""
    total = penalty.l2 * weighted_squares(coef, penalty.weights) / 2
    grouped = penalty.l1 > 0 and penalty.group_size > 1
    for j in range(0 if grouped else penalty.slopes):
        total += penalty.l1 * penalty.weights[j] * abs(coef[j])
    for first in range(0, penalty.slopes if grouped else 0, penalty.group_size):
        last, level = group_at(penalty, first)
        total += level * math.sqrt(dot(coef[first:last], coef[first:last]))
    return total


@helper
def less_ridge(
    out: Vector, factor: float, pull: Vector, penalty: CompiledPenalty, coef: Vector
) -> None:
    """out = factor·pull, less the gradient of the ridge term."""
    prefer_whole_registers()
    for j in range(out.size):
        out[j] = factor * pull[j] - penalty.l2 * penalty.weights[j] * coef[j]


@ordered
def soft_step(coef: float, descent: float, stiffness: float, gain: float, level: float) -> float:
    """The d that minimises stiffness·d²/2 − descent·d + level·|coef + d|; `gain` is 1/stiffness.

    It is found as a step and not as a point, so it keeps its digits beside a large coefficient.
    """
    target = stiffness * coef + descent
    return -coef if abs(target) < level else (descent - math.copysign(level, target)) * gain


@ordered
def group_step(coef: Vector, descent: Vector, stiffness: float, level: float, out: Vector) -> None:
    """`soft_step` for the norm of a group. Groups are too short to gain from vector loops."""
    squares = 0.0
    for j in range(out.size):
        squares += (stiffness * coef[j] + descent[j]) ** 2
    share, gain = level / math.sqrt(squares + 1e-300), 1 / stiffness
    for j in range(out.size):
        held = share * (stiffness * coef[j] + descent[j])
        out[j] = -coef[j] if share > 1 else (descent[j] - held) * gain


@helper
def prox_step(
    penalty: CompiledPenalty,
    coef: Vector,
    descent: Vector,
    stiffness: Vector,
    gains: Vector,
    out: Vector,
) -> None:
    """`soft_step` for all the coefficients. The stiffness must be level within each group."""
    prefer_whole_registers()
    for j in range(out.size):
        level = penalty.l1 * penalty.weights[j]
        out[j] = soft_step(coef[j], descent[j], stiffness[j], gains[j], level)
    for first in range(0, penalty.slopes if penalty.group_size > 1 else 0, penalty.group_size):
        last, level = group_at(penalty, first)
        group_step(coef[first:], descent[first:], stiffness[first], level, out[first:last])


@helper
def level_groups(penalty: CompiledPenalty, x: Vector) -> None:
    """Raise each entry to the largest in its group."""
    for first in range(0, penalty.slopes if penalty.group_size > 1 else 0, penalty.group_size):
        group = x[first : group_at(penalty, first)[0]]
        fill(group, extremes(group)[1])


@helper
def penalty_along(
    penalty: CompiledPenalty, width: float, coef: Vector, direction: Vector, step: float
) -> tuple[float, float]:
    """Two derivatives in `step` of λR(coef + step·direction), each norm rounded over `width`."""
    prefer_whole_registers()
    inner = squares = 0.0
    for j in range(coef.size if penalty.l2 > 0 else 0):
        weighted = penalty.weights[j] * direction[j]
        inner += coef[j] * weighted
        squares += direction[j] * weighted
    slope, bend = penalty.l2 * (inner + step * squares), penalty.l2 * squares
    for first in range(0, penalty.slopes if penalty.l1 > 0 else 0, penalty.group_size):
        last, level = group_at(penalty, first)
        radius, inner, squares = width * width + 1e-300, 0.0, 0.0
        for j in range(first, last):
            moved = coef[j] + step * direction[j]
            radius += moved * moved
            inner += moved * direction[j]
            squares += direction[j] * direction[j]
        root = math.sqrt(radius)
        weight = level / (root + width)
        slope += weight * inner
        bend += weight * max(squares - inner * inner / (root * (root + width)), 0.0)
    return slope, bend
