"""The half of a message-passing iteration that moves the coefficients: a prox in Σ's metric."""

import math

from fastsim.designs.metric import Metric, apply_covariance, precondition
from fastsim.jit.compiler import lean
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.vectors import (
    Table,
    Vector,
    combine,
    count_above,
    dot,
    extremes,
    fill,
)
from fastsim.penalties import Shrinkage
from fastsim.solvers.shrinkage import shrink_groups, soft_threshold


@lean
def _prox_gradient(
    shrinkage: Shrinkage, curvature: float, momentum: float, coef: Vector, vectors: Table
) -> None:
    """Step from the point `ahead`, whose product with Σ is `image`; then look ahead again."""
    prefer_whole_registers()
    (l1, _, size), pull, bounds, change = shrinkage, vectors[0], vectors[1], vectors[2]
    image, ahead, gains = vectors[3], vectors[4], vectors[5]
    if size == 1:
        for j in range(coef.size):
            target = pull[j] + curvature * (bounds[j] * (coef[j] + ahead[j]) - image[j])
            latest = soft_threshold(target, l1) * gains[j] - coef[j]
            ahead[j], change[j] = latest + momentum * (latest - change[j]), latest
        return
    for j in range(coef.size):
        image[j] = pull[j] + curvature * (bounds[j] * (coef[j] + ahead[j]) - image[j])
    shrink_groups(image[: coef.size], size, l1)
    for j in range(coef.size):
        latest = image[j] * gains[j] - coef[j]
        ahead[j], change[j] = latest + momentum * (latest - change[j]), latest


@lean
def set_bounds(metric: Metric, group_size: int, bounds: Vector) -> float:
    """Fill a diagonal bound on Σ, constant in each group; return Σ's condition under it."""
    span = group_size if metric.diagonal else bounds.size
    condition = 1.0
    for first in range(0, bounds.size, span):
        least, most = extremes(metric.spectrum[first : first + span])
        fill(bounds[first : first + span], most)
        condition = max(condition, most / least)
    return condition


@lean
def penalty_step(
    metric: Metric,
    shrinkage: Shrinkage,
    curvature: float,
    condition: float,
    coef: Vector,
    vectors: Table,
) -> None:
    """Approach the d that minimises curvature·dᵀΣd/2 − pullᵀd + λR(coef + d), by momentum steps.

    `vectors` holds the pull, the bounds on Σ and the answer d, then scratch.
    """
    p = coef.size
    pull, bounds, change = vectors[0, :p], vectors[1, :p], vectors[2, :p]
    image, ahead, gains = vectors[3, :p], vectors[4, :p], vectors[5, :p]
    if shrinkage.l1 == 0:
        combine(image, 1.0, pull, -shrinkage.l2, coef)
        precondition(metric, curvature, shrinkage.l2, image, change, gains)
        return
    for j in range(p):
        gains[j] = 1 / (curvature * bounds[j] + shrinkage.l2)
        change[j] = image[j] = ahead[j] = 0.0
    root = math.sqrt(condition)
    momentum = (root - 1) / (root + 1)
    _prox_gradient(shrinkage, curvature, momentum, coef, vectors)
    for _ in range(round(min(2.7 * (root - 1), 200)) if count_above(change, 0.0) else 0):
        apply_covariance(metric, ahead, image)
        _prox_gradient(shrinkage, curvature, momentum, coef, vectors)


@lean
def free_share(shrinkage: Shrinkage, weight: float, coef: Vector) -> float:
    """The share of directions in which the coefficients respond to the gradient."""
    if shrinkage.l1 == 0:
        return 1.0
    if shrinkage.group_size == 1:
        return count_above(coef, 0.0) / coef.size
    free = 0.0
    for first in range(0, coef.size, shrinkage.group_size):
        group = coef[first : first + shrinkage.group_size]
        stiffness = weight * math.sqrt(dot(group, group) / group.size)
        if stiffness > 0:
            free += 1 + (group.size - 1) * stiffness / (stiffness + shrinkage.l1)
    return free / coef.size
