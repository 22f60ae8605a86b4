"""The compiled halves of a Peaceman–Rachford step, on arrays [coordinate, sample]."""

import math

import numpy as np

from fastsim.jit.compiler import kernel
from fastsim.theory.quadrature import Array


@kernel
def shrink(
    points: Array,
    delta: Array,
    thresholds: Array,
    ridge: float,
    group_size: int,
    errors: Array,
) -> None:
    """Set `errors` to the prox at `points` of Σ_g threshold·‖(e + Δ)_g‖ + ridge·‖(e + Δ)_g‖²/2."""
    p, count = points.shape
    factors, damping = np.empty(count), 1 / (1 + ridge)
    for group in range(len(thresholds)):
        first, last = group * group_size, min((group + 1) * group_size, p)
        threshold = thresholds[group]
        if group_size == 1:
            for i in range(count):
                pull = min(max(points[first, i] + delta[first], -threshold), threshold)
                errors[first, i] = (points[first, i] + delta[first] - pull) * damping - delta[first]
            continue
        factors[:] = 1e-300
        for j in range(first, last):
            for i in range(count):
                factors[i] += (points[j, i] + delta[j]) ** 2
        for i in range(count):
            factors[i] = max(1 - threshold / math.sqrt(factors[i]), 0.0) * damping
        for j in range(first, last):
            for i in range(count):
                errors[j, i] = (points[j, i] + delta[j]) * factors[i] - delta[j]


@kernel
def reflect(points: Array, errors: Array, pushes: Array, push: float, out: Array) -> None:
    """Set `out` to 2·errors − points + push·pushes."""
    for j in range(points.shape[0]):
        for i in range(points.shape[1]):
            out[j, i] = 2 * errors[j, i] - points[j, i] + push * pushes[j, i]


@kernel
def advance(points: Array, errors: Array, targets: Array, tolerance: float) -> bool:
    """Move `points` by 2·(targets − errors), and say whether that gap is within `tolerance`."""
    count = points.shape[1]
    slack = np.zeros(count)
    for j in range(points.shape[0]):
        for i in range(count):
            gap = targets[j, i] - errors[j, i]
            points[j, i] += 2 * gap
            slack[i] += (tolerance * errors[j, i]) ** 2 + (1e-13 * points[j, i]) ** 2 - gap * gap
    return bool(slack.sum() >= 0)
