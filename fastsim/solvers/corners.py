"""The weights that IRLS gives to the rounded corners of a loss or penalty."""

import math
from typing import NamedTuple

from fastsim.jit.compiler import lean, ordered
from fastsim.jit.vectors import Vector, add, assign, dot, fill
from fastsim.penalties import Shrinkage
from fastsim.solvers.normal_equations import Stiffness


class Corners(NamedTuple):
    """Rounded norms of consecutive groups of `points`, with their duals and what sets the weights.

    `cosine` is point/radius, and `softness` is the share of 1/radius kept along the point.
    """

    points: Vector
    dual: Vector
    cosine: Vector
    inverse_radius: Vector
    softness: Vector
    group_size: int


# The share of its distance from the bound that a dual may not give up in one step.
RESERVE = 0.05


@ordered
def _softness(dual_squared: float, alignment: float, width: float, inverse_radius: float) -> float:
    """The primal-dual weight. Its floor lets a dual near its bound come back."""
    return max((1 - dual_squared) / (1 + alignment + 1e-300), 0.3 * width * inverse_radius)


@lean
def round_corners(corners: Corners, width: float) -> None:
    """Bring the cosines, radii and softness up to date with the points."""
    points, dual, cosine, inverse_radius, softness, size = corners
    if size == 1:
        for i in range(points.size):
            point, estimate = points[i], dual[i]
            inverse_radius[i] = inverse = 1 / (width + math.sqrt(point * point + width * width))
            cosine[i] = point * inverse
            softness[i] = _softness(estimate * estimate, point * inverse * estimate, width, inverse)
        return
    for first in range(0, points.size, size):
        part = slice(first, first + size)
        inverse = 1 / (width + math.sqrt(dot(points[part], points[part]) + width * width))
        assign(cosine[part], inverse, points[part])
        fill(inverse_radius[part], inverse)
        alignment = dot(cosine[part], dual[part])
        # A dual that points elsewhere says as little about the corner as a short one.
        along = alignment * alignment / (dot(cosine[part], cosine[part]) + 1e-300)
        fill(softness[part], min(_softness(along, alignment, width, inverse), 1.0))


@lean
def advance_duals(corners: Corners, sign: float, change: Vector) -> None:
    """The Newton step for the duals as the points move by sign·change, kept inside the ball."""
    _, dual, cosine, inverse_radius, softness, size = corners
    if size == 1:
        for i in range(dual.size):
            newton = cosine[i] + sign * softness[i] * inverse_radius[i] * change[i]
            low, high = RESERVE * (1 + dual[i]) - 1, 1 - RESERVE * (1 - dual[i])
            dual[i] = min(max(newton, low), high)
        return
    for first in range(0, dual.size, size):
        part = slice(first, first + size)
        reach, group = sign * inverse_radius[first], dual[part]
        bound = 1 - RESERVE * (1 - math.sqrt(dot(group, group)))
        radial = dot(cosine[part], change[part]) / (dot(cosine[part], cosine[part]) + 1e-300)
        assign(group, 1 - reach * (1 - softness[first]) * radial, cosine[part])
        add(group, reach, change[part])
        assign(group, bound / max(math.sqrt(dot(group, group)), bound), group)


@lean
def weigh_penalty(shrinkage: Shrinkage, corners: Corners, out: Stiffness, descent: Vector) -> float:
    """Fill D, subtract the penalty's gradient, and return Σ l1·√m over the groups."""
    l1, l2, size = shrinkage
    total = 0.0
    for first in range(0, descent.size, size):
        last = min(first + size, descent.size)
        weight, squares = l1 * math.sqrt(last - first), 1e-300
        for j in range(first, last):
            squares += corners.cosine[j] ** 2
        for j in range(first, last):
            stiffness = weight * corners.inverse_radius[j]
            out.along[j] = l2 + stiffness * corners.softness[j]
            out.across[j] = l2 + stiffness if size > 1 else out.along[j]
            out.unit[j] = corners.cosine[j] / math.sqrt(squares)
            descent[j] -= l2 * corners.points[j] + weight * corners.cosine[j]
        total += weight
    return total
