"""Compiled coordinate descent on the proxy problem, whose cost follows the number of non-zeros.

Σ comes as its diagonal, `variances`, and the rest, `rows`, which is zero within each group and has
no columns for a diagonal Σ. The order is shuffled for each sweep: a fixed order crawls under a
dominant eigenvalue, and a random one does not (Lee and Wright 2019).
"""

import math
from typing import Any, NamedTuple

from numpy.typing import NDArray

from fastsim.jit.compiler import inlined, kernel, lean
from fastsim.jit.vectors import add
from fastsim.theory.quadrature import Array

_TOLERANCE = 3e-7
_SWEEPS_BETWEEN_SCANS = 6
_MOST_SWEEPS = 50_000
# Seconds for one entry of a row, for looking at a coordinate, and for updating one.
_ENTRY_WORK, _SCAN_WORK, _UPDATE_WORK = 1.1e-10, 2.5e-9, 2e-8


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
def _span(problem: Problem, group: int) -> tuple[int, int]:
    first = group * problem.group_size
    return first, min(first + problem.group_size, len(problem.delta))


@lean
def _scan(problem: Problem, draw: Draw, groups: NDArray[Any]) -> int:
    """List in `groups` those that have left the centre or are pulled from it; returns how many."""
    count = 0
    if problem.group_size == 1:
        for j in range(len(groups)):
            groups[count] = j
            away = draw.error[j] != -problem.delta[j]
            count += away | (abs(_pull(problem, draw, j)) > problem.l1)
        return count
    for group in range(len(groups)):
        first, last = _span(problem, group)
        away, excess = False, 0.0
        for j in range(first, last):
            away |= draw.error[j] != -problem.delta[j]
            excess += _pull(problem, draw, j) ** 2 - problem.l1**2
        groups[count] = group
        count += away | (excess > 0)
    return count


@lean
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


@lean
def _update(problem: Problem, draw: Draw, group: int) -> tuple[float, int, bool]:
    """Minimise over one group: its squared move, the rows added, and whether it is off centre."""
    first, last = _span(problem, group)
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
        error = coefficient - problem.delta[j]
        move = error - draw.error[j]
        if move != 0:
            draw.error[j] = error
            add(draw.coupling[: problem.rows.shape[1]], move, problem.rows[j])
            moved += variance * move * move
            rows += 1
    return moved, rows, away


@lean
def _measure(problem: Problem, draw: Draw) -> tuple[float, float, float]:
    """The fields of `Outcome`."""
    quadratic, squares, alignment = 0.0, 0.0, 0.0
    for j in range(len(problem.delta)):
        error = draw.error[j]
        quadratic += error * (problem.variances[j] * error + draw.coupling[j])
        squares += error * error
        alignment += error * draw.push[j]
    return max(quadratic, 0.0), squares, alignment / problem.noise


@lean
def _minimise(problem: Problem, draw: Draw, groups: NDArray[Any], most_work: float) -> float:
    """Solve for one draw and return the work done, which is infinite if it did not converge."""
    work, sweeps, state = 0.0, 0, 1
    while sweeps < _MOST_SWEEPS:
        count = _scan(problem, draw, groups)
        work += _SCAN_WORK * len(problem.delta)
        # Moves must be small beside the error, and beside the part of it that the noise causes.
        size = min(_measure(problem, draw)[0], problem.noise**2 * (1 + count))
        for since_scan in range(_SWEEPS_BETWEEN_SCANS):
            moved, kept, rounding = 0.0, 0, 0.0
            for place in range(count):
                state = (1103515245 * state + 12345) % 2**31
                other = place + (state * (count - place) >> 31)
                group = groups[other]
                groups[other] = groups[place]
                move, rows, away = _update(problem, draw, group)
                groups[kept] = group
                kept += away
                moved += move
                work += (
                    _UPDATE_WORK * problem.group_size + _ENTRY_WORK * rows * problem.rows.shape[1]
                )
                for j in range(*_span(problem, group)):
                    rounding += 1e-26 * problem.variances[j] * problem.delta[j] ** 2
            count, sweeps = kept, sweeps + 1
            # The more sweeps it has taken, the more of the way each small move leaves to go.
            settled = moved <= _TOLERANCE * size / sweeps + rounding
            if work > most_work or (settled and since_scan == 0):
                return work
            if settled:
                break
    return math.inf


@kernel
def descend(
    problem: Problem,
    draws: Draw,
    chosen: NDArray[Any],
    groups: NDArray[Any],
    fields: Array,
    most_work: float,
) -> float:
    """Solve the `chosen` rows of `draws` in place, and set `fields`, which is [field, chosen].

    `groups` is scratch, one entry a group. It returns the work done, and stops past `most_work`.
    """
    work = 0.0
    for place in range(len(chosen)):
        row = chosen[place]
        draw = Draw(draws.push[row], draws.error[row], draws.coupling[row])
        work += _minimise(problem, draw, groups, most_work - work)
        if work > most_work or work == math.inf:
            break
        fields[0, place], fields[1, place], fields[2, place] = _measure(problem, draw)
    return work
