"""The half of a message-passing iteration that moves the coefficients: a prox in Σ's metric."""

import math

from fastsim.designs.metric import Metric, apply_covariance, precondition
from fastsim.jit.compiler import lean
from fastsim.jit.vectors import (
    Table,
    Vector,
    assign,
    combine,
    count_above,
    dot,
    fill,
)
from fastsim.penalties import Shrinkage
from fastsim.solvers.shrinkage import shrink_group, soft_threshold


@lean
def _prox_gradient(
    shrinkage: Shrinkage, curvature: float, bounds: Vector, push: Vector, start: Vector, out: Vector
) -> None:
    """out = the penalty's prox at start + push/(curvature·bounds); one bound may serve for all."""
    l1, l2, group_size = shrinkage
    if group_size == 1 and bounds.size == 1:
        weight = curvature * bounds[0]
        inverse = 1 / (weight + l2)
        for j in range(out.size):
            out[j] = soft_threshold(weight * start[j] + push[j], l1) * inverse
        return
    if group_size == 1:
        for j in range(out.size):
            weight = curvature * bounds[j]
            out[j] = soft_threshold(weight * start[j] + push[j], l1) / (weight + l2)
        return
    for first in range(0, out.size, group_size):
        group, weight = (
            out[first : first + group_size],
            curvature * bounds[min(first, bounds.size - 1)],
        )
        combine(group, weight, start[first:], 1.0, push[first:])
        shrink_group(group, l1)
        assign(group, 1 / (weight + l2), group)


@lean
def set_bounds(metric: Metric, group_size: int, bounds: Vector) -> float:
    """Fill a diagonal bound on Σ, constant in each group; return Σ's condition under it."""
    span = group_size if metric.diagonal else bounds.size
    condition = 1.0
    for first in range(0, bounds.size, span):
        least = most = metric.spectrum[first]
        for j in range(first, min(first + span, bounds.size)):
            least, most = min(least, metric.spectrum[j]), max(most, metric.spectrum[j])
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
    pull, bounds, change = vectors[0, :p], vectors[1, : p if metric.diagonal else 1], vectors[2, :p]
    push, ahead, point = vectors[3, :p], vectors[4, :p], vectors[5, :p]
    if shrinkage.l1 == 0:
        combine(push, 1.0, pull, -shrinkage.l2, coef)
        precondition(metric, curvature, shrinkage.l2, push, change, point)
        return
    _prox_gradient(shrinkage, curvature, bounds, pull, coef, point)
    combine(change, 1.0, point, -1.0, coef)
    if count_above(change, 0.0) == 0:
        return
    root = math.sqrt(condition)
    momentum = (root - 1) / (root + 1)
    assign(ahead, 1 + momentum, change)
    for _ in range(round(min(2.7 * (root - 1), 200))):
        apply_covariance(metric, ahead, push)
        for j in range(p):
            push[j] = pull[j] - curvature * push[j]
            ahead[j] += coef[j]
        _prox_gradient(shrinkage, curvature, bounds, push, ahead, point)
        for j in range(p):
            latest = point[j] - coef[j]
            ahead[j] = latest + momentum * (latest - change[j])
            change[j] = latest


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
