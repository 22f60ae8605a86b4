"""The weights that IRLS gives to the rounded corners of a loss or penalty."""

import math
from typing import NamedTuple

from fastsim.jit.compiler import helper, ordered
from fastsim.jit.vectors import Vector, add, assign, dot, fill
from fastsim.penalties.compiled import CompiledPenalty, group_at
from fastsim.solve.methods.system import SystemColumns


class Corners(NamedTuple):
    """Rounded norms of consecutive groups of `points`, with their duals and what sets the weights.

    `cosine` is point/radius, and `softness` is the share of 1/radius kept along the point. The
    groups cover the first `grouped` points.
    """

    points: Vector
    dual: Vector
    cosine: Vector
    inverse_radius: Vector
    softness: Vector
    group_size: int
    grouped: int


# The share of its distance from the bound that a dual may not give up in one step.
RESERVE = 0.05


@ordered
def _softness(dual_squared: float, alignment: float, width: float, inverse_radius: float) -> float:
    """The primal-dual weight. Its floor lets a dual near its bound come back."""
    return max((1 - dual_squared) / (1 + alignment + 1e-300), 0.3 * width * inverse_radius)


@helper
def round_corners(corners: Corners, width: float) -> None:
    """Bring the cosines, radii and softness up to date with the points."""
    points, dual, cosine, inverse_radius, softness, size, grouped = corners
    if size == 1:
        for i in range(points.size):
            point, estimate = points[i], dual[i]
            inverse_radius[i] = inverse = 1 / (width + math.sqrt(point * point + width * width))
            cosine[i] = point * inverse
            softness[i] = _softness(estimate * estimate, point * inverse * estimate, width, inverse)
        return
    for first in range(0, grouped, size):
        part = slice(first, min(first + size, grouped))
        inverse = 1 / (width + math.sqrt(dot(points[part], points[part]) + width * width))
        assign(cosine[part], inverse, points[part])
        fill(inverse_radius[part], inverse)
        alignment = dot(cosine[part], dual[part])
        # A dual that points elsewhere says as little about the corner as a short one.
        along = alignment * alignment / (dot(cosine[part], cosine[part]) + 1e-300)
        fill(softness[part], min(_softness(along, alignment, width, inverse), 1.0))


@helper
def advance_duals(corners: Corners, sign: float, change: Vector) -> None:
    """The Newton step for the duals as the points move by sign·change, kept inside the ball."""
    _, dual, cosine, inverse_radius, softness, size, grouped = corners
    if size == 1:
        for i in range(dual.size):
            newton = cosine[i] + sign * softness[i] * inverse_radius[i] * change[i]
            low, high = RESERVE * (1 + dual[i]) - 1, 1 - RESERVE * (1 - dual[i])
            dual[i] = min(max(newton, low), high)
        return
    for first in range(0, grouped, size):
        part = slice(first, min(first + size, grouped))
        reach, group = sign * inverse_radius[first], dual[part]
        bound = 1 - RESERVE * (1 - math.sqrt(dot(group, group)))
        radial = dot(cosine[part], change[part]) / (dot(cosine[part], cosine[part]) + 1e-300)
        assign(group, 1 - reach * (1 - softness[first]) * radial, cosine[part])
        add(group, reach, change[part])
        assign(group, bound / max(math.sqrt(dot(group, group)), bound), group)


@helper
def is_within_corners(corners: Corners, change: Vector) -> bool:
    """Whether a step is short beside every radius, so that the duals it predicts can be trusted."""
    for i in range(corners.grouped):  # noqa: SIM110 (Numba has no generators)
        if abs(change[i]) * corners.inverse_radius[i] > 0.1:
            return False
    return True


@helper
def weigh_penalty(penalty: CompiledPenalty, corners: Corners, out: SystemColumns) -> float:
    """Add the corners to D, take their gradient from the force, and sum their factors."""
    total = 0.0
    for first in range(0, penalty.slopes if penalty.l1 > 0 else 0, penalty.group_size):
        (last, level), squares = group_at(penalty, first), 1e-300
        for j in range(first, last):
            squares += corners.cosine[j] ** 2
        for j in range(first, last):
            stiffness = level * corners.inverse_radius[j]
            out.along[j] += stiffness * corners.softness[j]
            out.across[j] += stiffness * (1.0 if penalty.group_size > 1 else corners.softness[j])
            out.unit[j] = corners.cosine[j] / math.sqrt(squares)
            out.force[j] -= level * corners.cosine[j]
        total += level
    return total
