"""Compiled steps on one draw's proxy problem: find the groups that can move, and move one.

Σ comes as its diagonal, `variances`, and the rest, `rows`, which is zero within each group and has
no columns for a diagonal Σ.
"""

import math
from typing import NamedTuple

from fastsim.jit.compiler import helper, inlined
from fastsim.jit.vectors import add
from fastsim.theory.quadrature import Array, Indices


class Problem(NamedTuple):
    """The part of a proxy problem that every draw shares."""

    rows: Array
    variances: Array
    delta: Array
    group_size: int
    noise: float
    l1: float
    l2: float


class Draw(NamedTuple):
    """One draw of Σ^½ζ, its current error e, and the product of `rows` with e."""

    push: Array
    error: Array
    coupling: Array


@inlined
def _pull(problem: Problem, draw: Draw, j: int) -> float:
    """The downhill slope in coefficient j, were its group at the centre."""
    own = problem.variances[j] * problem.delta[j]
    return problem.noise * draw.push[j] - draw.coupling[j] + own


@inlined
def span(problem: Problem, group: int) -> tuple[int, int]:
    """The group's first coordinate, and the one after its last."""
    first = group * problem.group_size
    return first, min(first + problem.group_size, len(problem.delta))


@helper
def scan(problem: Problem, draw: Draw, groups: Indices) -> int:
    """List in `groups` those that have left the centre or are pulled from it; returns how many."""
    count = 0
    if problem.group_size == 1:
        for j in range(len(groups)):
            groups[count] = j
            away = draw.error[j] != -problem.delta[j]
            count += away | (abs(_pull(problem, draw, j)) > problem.l1)
        return count
    for group in range(len(groups)):
        first, last = span(problem, group)
        away, excess = False, 0.0
        for j in range(first, last):
            away |= draw.error[j] != -problem.delta[j]
            excess += _pull(problem, draw, j) ** 2 - problem.l1**2
        groups[count] = group
        count += away | (excess > 0)
    return count


@helper
def _group_ridge(problem: Problem, draw: Draw, first: int, last: int) -> float:
    """The ridge l2 + l1·√m/‖b‖ that acts on the group at its minimiser b; infinite if b = 0.

    The equation for ‖b‖ is concave in this form, so Newton's steps rise to it from zero.
    """
    threshold, norm = problem.l1 * math.sqrt(last - first), 0.0
    for _ in range(50):
        total, slope = 0.0, 0.0
        for j in range(first, last):
            curvature = problem.variances[j] + problem.l2
            factor = 1 / (curvature * norm + threshold)
            square = (_pull(problem, draw, j) * factor) ** 2
            total += square
            slope += square * curvature * factor
        if total <= 1 + 1e-12 or slope == 0:
            break
        norm += total * (math.sqrt(total) - 1) / slope
    return problem.l2 + threshold / norm


@inlined
def set_error(problem: Problem, draw: Draw, j: int, error: float) -> float:
    """Set one coordinate of the error, and return its change."""
    move = error - draw.error[j]
    if move != 0:
        draw.error[j] = error
        add(draw.coupling[: problem.rows.shape[1]], move, problem.rows[j])
    return move


@inlined
def update(problem: Problem, draw: Draw, group: int) -> tuple[float, int, bool]:
    """Minimise over one group: its squared move, the rows added, and whether it is off centre."""
    first, last = span(problem, group)
    ridge = _group_ridge(problem, draw, first, last) if last - first > 1 else 0.0
    moved, rows, away = 0.0, 0, False
    for j in range(first, last):
        pull, variance = _pull(problem, draw, j), problem.variances[j]
        if last - first > 1:
            coefficient = pull / (variance + ridge)
        elif abs(pull) > problem.l1:
            coefficient = (pull - math.copysign(problem.l1, pull)) / (variance + problem.l2)
        else:
            coefficient = 0.0
        away |= coefficient != 0
        move = set_error(problem, draw, j, coefficient - problem.delta[j])
        # A move within the rounding of Δ would never settle.
        moved += variance * move * move * (abs(move) > 1e-13 * abs(problem.delta[j]))
        rows += move != 0
    return moved, rows, away


@helper
def measure(problem: Problem, draw: Draw) -> tuple[float, float, float]:
    """The fields of `Outcome`."""
    quadratic, squares, alignment = 0.0, 0.0, 0.0
    for j in range(len(problem.delta)):
        error = draw.error[j]
        quadratic += error * (problem.variances[j] * error + draw.coupling[j])
        squares += error * error
        alignment += error * draw.push[j]
    return max(quadratic, 0.0), squares, alignment / problem.noise
