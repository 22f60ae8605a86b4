"""The proxy problem under equicorrelation, compiled, in O(p) a draw.

With Σ = (1 − ρ)I + ρ11ᵀ the groups meet only through one number, the coupling ρ·Σⱼeⱼ. Given it,
each is soft-thresholded alone, so the problem is one rising equation in one unknown.
"""

import math
from typing import NamedTuple

from fastsim.jit.compiler import helper, in_place_kernel, inlined
from fastsim.theory.quadrature import Array, Indices

_MOST_PASSES = 200


class Problem(NamedTuple):
    """The part of a proxy problem that every draw shares."""

    rho: float
    delta: Array
    group_size: int
    noise: float
    l1: float
    l2: float


@inlined
def _pull(problem: Problem, push: Array, coupling: float, j: int) -> float:
    """The downhill slope in coefficient j, were its group at the centre."""
    return problem.noise * push[j] - coupling + (1 - problem.rho) * problem.delta[j]


@helper
def _threshold(problem: Problem, push: Array, coupling: float, error: Array) -> float:
    """Set `error` for this coupling; returns how fast its sum falls as the coupling rises."""
    p, delta, rate, slope = len(error), problem.delta, 1 / (1 - problem.rho + problem.l2), 0.0
    if problem.group_size == 1:
        for j in range(p):
            pull = _pull(problem, push, coupling, j)
            error[j] = rate * (pull - min(max(pull, -problem.l1), problem.l1)) - delta[j]
            slope += abs(pull) > problem.l1
        return rate * slope
    for first in range(0, p, problem.group_size):
        last, total, squares = min(first + problem.group_size, p), 0.0, 1e-300
        for j in range(first, last):
            total += _pull(problem, push, coupling, j)
            squares += _pull(problem, push, coupling, j) ** 2
        kept = max(1 - problem.l1 * math.sqrt((last - first) / squares), 0.0)
        for j in range(first, last):
            error[j] = rate * kept * _pull(problem, push, coupling, j) - delta[j]
        if kept > 0:
            slope += kept * (last - first) + (1 - kept) * total * total / squares
    return rate * slope


@helper
def _sums(push: Array, error: Array) -> tuple[float, float, float]:
    total, squares, alignment = 0.0, 0.0, 0.0
    for j in range(len(error)):
        total += error[j]
        squares += error[j] * error[j]
        alignment += error[j] * push[j]
    return total, squares, alignment


@in_place_kernel
def solve(
    problem: Problem, pushes: Array, errors: Array, couplings: Array, chosen: Indices, fields: Array
) -> int:
    """Solve the `chosen` draws from their last `couplings`, and set `fields`, as [field, chosen].

    It returns the number of passes over the coefficients.
    """
    rho, passes = problem.rho, 0
    for place in range(len(chosen)):
        row, low, high = chosen[place], -math.inf, math.inf
        for _ in range(_MOST_PASSES):
            coupling, passes = couplings[row], passes + 1
            slope = _threshold(problem, pushes[row], coupling, errors[row])
            total, squares, alignment = _sums(pushes[row], errors[row])
            quadratic = max((1 - rho) * squares + rho * total * total, 0.0)
            gap = rho * total - coupling
            low, high = (coupling, high) if gap > 0 else (low, coupling)
            # Newton's steps can cycle between the corners, which the bracket prevents.
            following = coupling + gap / (1 + rho * slope)
            if not low < following < high:
                following = (low + high) / 2
            if gap * gap <= 1e-14 * rho * rho * quadratic or not low < following < high:
                break
            couplings[row] = following
        fields[0, place], fields[1, place] = quadratic, squares
        fields[2, place] = alignment / problem.noise
    return passes
