"""The half of a message-passing iteration that moves the coefficients: a prox in Σ's norm."""

import math
from typing import NamedTuple

from fastsim.designs.covariance import apply_covariance, precondition
from fastsim.jit.compiler import helper
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.vectors import Vector, assign, count_above, dot
from fastsim.penalties.compiled import (
    CompiledPenalty,
    group_at,
    less_ridge,
    level_groups,
    prox_step,
    soft_step,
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
def spike_count(problem: Problem) -> int:
    """The spikes that are followed one by one. A group's norm may tie several together."""
    count = len(problem.design.covariance.spikes)
    return count if count == 1 or problem.penalty.group_size == 1 else 0


@helper
def bulk_level(problem: Problem) -> float:
    """The largest of Σ's eigenvalues that is not followed as a spike, or a bound on it."""
    covariance = problem.design.covariance
    return covariance.bulk if spike_count(problem) == len(covariance.spikes) else math.inf


@helper
def set_bounds(problem: Problem, bounds: Vector) -> float:
    """Fill a diagonal bound on Σ less its spikes, level in each group.

    Returns Σ's condition under it. Beside spikes the bound stands in for the rest, so that is 1.
    """
    covariance, bulk = problem.design.covariance, bulk_level(problem)
    spectrum, spiked, condition = covariance.spectrum, spike_count(problem) > 0, 1.0
    assign(bounds, 1.0, problem.design.variances)
    for j in range(spectrum.size):
        bounds[j] = min(bounds[j], bulk) if covariance.diagonal else bulk
    level_groups(problem.penalty, bounds)
    for j in range(0 if spiked else spectrum.size):
        condition = max(condition, bounds[j] / spectrum[j] if spectrum[j] > 0 else 1.0)
    return condition


@helper
def penalty_step(
    problem: Problem, curvature: float, condition: float, coef: Vector, columns: Columns
) -> None:
    """Approach the d that minimises curvature·dᵀΣd/2 − pullᵀd + λR(coef + d), with momentum."""
    prefer_whole_registers()
    pull, bounds, change, descent, stiffness, gains, ahead, image, latest = columns
    penalty, covariance = problem.penalty, problem.design.covariance
    less_ridge(descent, 1.0, pull, penalty, coef)
    if penalty.l1 == 0 and spike_count(problem) == 0:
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
        if penalty.group_size == 1:  # Single coefficients need only one pass.
            for j in range(coef.size):
                slope = descent[j] + curvature * (bounds[j] * ahead[j] - image[j])
                level = penalty.l1 * penalty.weights[j]
                step = soft_step(coef[j], slope, stiffness[j], gains[j], level)
                ahead[j], change[j] = step + momentum * (step - change[j]), step
            continue
        for j in range(coef.size):
            image[j] = descent[j] + curvature * (bounds[j] * ahead[j] - image[j])
        prox_step(penalty, coef, image, stiffness, gains, latest)
        for j in range(coef.size):
            ahead[j], change[j] = latest[j] + momentum * (latest[j] - change[j]), latest[j]


@helper
def is_support_in_doubt(
    problem: Problem, curvature: float, error: float, coef: Vector, descent: Vector
) -> bool:
    """Whether a group would enter or leave the fit if its fitted values were off by `error`."""
    penalty, variances, doubtful = problem.penalty, problem.design.variances, 0
    grouped = penalty.slopes if penalty.group_size > 1 else 0
    for j in range(penalty.slopes - grouped):
        stiffness = curvature * variances[j]
        gap = abs(stiffness * coef[j] + descent[j]) - penalty.l1 * penalty.weights[j]
        doubtful += gap * gap < stiffness * curvature * error * error
    for first in range(0, grouped, penalty.group_size):
        (last, level), squares = group_at(penalty, first), 0.0
        stiffness = curvature * variances[first]
        for j in range(first, last):
            squares += (stiffness * coef[j] + descent[j]) ** 2
        doubtful += (math.sqrt(squares) - level) ** 2 < stiffness * curvature * error * error
    return doubtful > 0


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
