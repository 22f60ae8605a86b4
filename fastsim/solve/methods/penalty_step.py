"""The half of a message-passing iteration that moves the coefficients: a prox in Σ's norm."""

import math
from typing import NamedTuple

from fastsim.designs.covariance import apply_covariance, precondition
from fastsim.jit.compiler import helper
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.vectors import Vector, assign, count_above, dot, extremes, fill
from fastsim.penalties.compiled import (
    CompiledPenalty,
    group_at,
    less_ridge,
    level_groups,
    prox_step,
)
from fastsim.solve.problem import Problem


class Columns(NamedTuple):
    """`bounds` is a diagonal bound on Σ, and `change` the step that answers the `pull`."""

    pull: Vector
    bounds: Vector
    change: Vector
    descent: Vector
    stiffness: Vector
    gains: Vector
    ahead: Vector
    image: Vector
    latest: Vector


@helper
def set_bounds(problem: Problem, bounds: Vector) -> float:
    """Fill a diagonal bound on Σ, level in each group; return Σ's condition under it."""
    design = problem.design
    spectrum, condition = design.covariance.spectrum, 1.0
    assign(bounds, 1.0, design.variances)
    if not design.covariance.diagonal:
        fill(bounds[: spectrum.size], extremes(spectrum)[1])
    level_groups(problem.penalty, bounds)
    for j in range(spectrum.size):
        condition = max(condition, bounds[j] / spectrum[j] if spectrum[j] > 0 else 1.0)
    return condition


@helper
def penalty_step(
    problem: Problem, curvature: float, condition: float, coef: Vector, columns: Columns
) -> None:
    """Approach the d that minimises curvature·dᵀΣd/2 − pullᵀd + λR(coef + d), by momentum steps."""
    prefer_whole_registers()
    pull, bounds, change, descent, stiffness, gains, ahead, image, latest = columns
    penalty, covariance = problem.penalty, problem.design.covariance
    less_ridge(descent, 1.0, pull, penalty, coef)
    if penalty.l1 == 0:
        precondition(covariance, curvature, penalty.l2, penalty.weights, descent, change, latest)
        return
    for j in range(coef.size):
        stiffness[j] = curvature * bounds[j] + penalty.l2 * penalty.weights[j]
        gains[j] = 1 / stiffness[j]
    prox_step(penalty, coef, descent, stiffness, gains, change)
    root = math.sqrt(condition)
    momentum = (root - 1) / (root + 1)
    assign(ahead, 1 + momentum, change)
    for _ in range(round(min(2.7 * (root - 1), 200)) if count_above(change, 0.0) else 0):
        apply_covariance(covariance, ahead, image)
        for j in range(coef.size):
            image[j] = descent[j] + curvature * (bounds[j] * ahead[j] - image[j])
        prox_step(penalty, coef, image, stiffness, gains, latest)
        for j in range(coef.size):
            ahead[j], change[j] = latest[j] + momentum * (latest[j] - change[j]), latest[j]


@helper
def free_share(penalty: CompiledPenalty, weight: float, coef: Vector) -> float:
    """The share of directions in which the slopes respond to the gradient."""
    if penalty.l1 == 0:
        return 1.0
    if penalty.group_size == 1:
        return count_above(coef[: penalty.slopes], 0.0) / penalty.slopes
    free = 0.0
    for first in range(0, penalty.slopes, penalty.group_size):
        last, level = group_at(penalty, first)
        stiffness = weight * math.sqrt(dot(coef[first:last], coef[first:last]))
        if stiffness > 0:
            free += 1 + (last - first - 1) * stiffness / (stiffness + level)
    return free / penalty.slopes
