"""The penalty family's prox and derivatives."""

import math

from fastsim.jit.compiler import lean, ordered
from fastsim.jit.vectors import Vector, dot
from fastsim.penalties import Shrinkage


@ordered
def soft_threshold(x: float, level: float) -> float:
    """x moved towards zero by `level`, and no further."""
    return x - min(max(x, -level), level)


@ordered
def shrink_groups(x: Vector, size: int, level: float) -> None:
    """The prox of level·Σ√m‖·‖ over consecutive groups of m = `size` entries, in place.

    Groups are too short to gain from vector loops, which the fixed order of the sum rules out.
    """
    for first in range(0, x.size, size):
        group, squares = x[first : first + size], 0.0
        for j in range(group.size):
            squares += group[j] * group[j]
        reach = level * level * group.size
        factor = 1 - math.sqrt(reach / squares) if squares > reach else 0.0
        for j in range(group.size):
            group[j] *= factor


@lean
def group_pressure(gradient: Vector, first: int, group_size: int) -> float:
    """The least l1 at which the group from `first` stays at zero under this gradient."""
    group = gradient[first : first + group_size]
    return math.sqrt(dot(group, group) / group.size)


@lean
def penalty_value(shrinkage: Shrinkage, coef: Vector) -> float:
    """λR(coef)."""
    total = shrinkage.l2 * dot(coef, coef) / 2
    for first in range(0, coef.size if shrinkage.l1 > 0 else 0, shrinkage.group_size):
        group = coef[first : first + shrinkage.group_size]
        total += shrinkage.l1 * math.sqrt(group.size * dot(group, group))
    return total


@lean
def penalty_along(
    shrinkage: Shrinkage, width: float, coef: Vector, direction: Vector, step: float
) -> tuple[float, float]:
    """Two derivatives in `step` of λR(coef + step·direction), each norm rounded over `width`."""
    inner = squares = 0.0
    for j in range(coef.size if shrinkage.l2 > 0 else 0):
        inner += coef[j] * direction[j]
        squares += direction[j] * direction[j]
    slope, bend = shrinkage.l2 * (inner + step * squares), shrinkage.l2 * squares
    if shrinkage.l1 == 0:
        return slope, bend
    for first in range(0, coef.size, shrinkage.group_size):
        last = min(first + shrinkage.group_size, coef.size)
        radius, inner, squares = width * width + 1e-300, 0.0, 0.0
        for j in range(first, last):
            moved = coef[j] + step * direction[j]
            radius += moved * moved
            inner += moved * direction[j]
            squares += direction[j] * direction[j]
        root = math.sqrt(radius)
        weight = shrinkage.l1 * math.sqrt(last - first) / (root + width)
        slope += weight * inner
        bend += weight * max(squares - inner * inner / (root * (root + width)), 0.0)
    return slope, bend
