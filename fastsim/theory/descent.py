"""Compiled coordinate descent on the proxy problem, whose cost follows the number of non-zeros.

The order is shuffled for each sweep: a fixed order crawls under a dominant eigenvalue, and a random
one does not.
"""

import math
from typing import NamedTuple

import numpy as np

from fastsim.jit.compiler import helper, in_place_kernel
from fastsim.jit.system import view
from fastsim.theory.coordinates import Draw, Problem, measure, scan, set_error, span, update
from fastsim.theory.quadrature import Array, Indices

_TOLERANCE = 1e-6
_SWEEPS_BETWEEN_SCANS = 6
_FIRST_CHECKPOINT, _MOST_SWEEPS = 200, 50_000
# Seconds for adding or gathering one entry of a row, and for scanning or updating a coordinate.
_ENTRY_WORK, _GATHER_WORK, _SCAN_WORK, _UPDATE_WORK = 1e-10, 6e-10, 1.5e-9, 1.6e-8


class Scratch(NamedTuple):
    """Room to list the groups, and to copy the problem in up to len(columns) columns."""

    groups: Indices
    columns: Indices
    entries: Array


def scratch_for(rows: Array, group_size: int) -> Scratch:
    """A copy pays where its rows are several times shorter than the whole."""
    most = min(rows.shape[1] // 5, 400)
    groups, columns = (
        np.empty(size, np.intp) for size in (math.ceil(len(rows) / group_size), most)
    )
    return Scratch(groups, columns, np.empty((most + 5) * most))


@helper
def _sweep(problem: Problem, draw: Draw, groups: Indices, seed: int) -> tuple[float, int, float]:
    """Update the groups in a shuffled order, and move to the front those left off centre.

    It returns the squared move beyond rounding, the number of those groups, and the work.
    """
    moved, kept, rows, state = 0.0, 0, 0, seed * 2654435761 % 2**31
    for place in range(len(groups)):
        state = (1103515245 * state + 12345) % 2**31
        other = place + (state * (len(groups) - place) >> 31)
        group = groups[other]
        groups[other] = groups[place]
        move, added, away = update(problem, draw, group)
        groups[kept] = group
        moved, kept, rows = moved + move, kept + away, rows + added
    updates = len(groups) * problem.group_size
    return moved, kept, _UPDATE_WORK * updates + _ENTRY_WORK * rows * problem.rows.shape[1]


@helper
def _restricted(
    problem: Problem, draw: Draw, columns: Indices, scratch: Array
) -> tuple[Problem, Draw]:
    """The problem in these columns alone, copied to `scratch` so that its rows are short."""
    size = len(columns)
    copy = view(scratch, (size + 5, size), np.float64)
    part = Draw(copy[size], copy[size + 1], copy[size + 2])
    variances, delta = copy[size + 3], copy[size + 4]
    for i in range(size):
        j = columns[i]
        part.push[i], part.error[i], part.coupling[i] = (
            draw.push[j],
            draw.error[j],
            draw.coupling[j],
        )
        variances[i], delta[i] = problem.variances[j], problem.delta[j]
        for k in range(size):
            copy[i, k] = problem.rows[j, np.uint64(columns[k])]
    penalty = problem.group_size, problem.noise, problem.l1, problem.l2
    return Problem(copy[:size], variances, delta, *penalty), part


@helper
def _settle(
    problem: Problem, draw: Draw, groups: Indices, limit: float, sweeps: int, most: int
) -> tuple[int, float]:
    """Sweep until the moves are within `limit`, at `most` so often: the sweeps and the work."""
    work, count = 0.0, len(groups)
    for done in range(1, most + 1):
        moved, count, cost = _sweep(problem, draw, groups[:count], sweeps + done)
        work += cost
        # The more sweeps it has taken, the more of the way each small move leaves to go.
        if moved <= limit / (sweeps + done):
            break
    return done, work


@helper
def _minimise(problem: Problem, draw: Draw, space: Scratch, most_work: float) -> float:
    """Solve for one draw and return the work done, which is infinite if it did not converge."""
    work, sweeps, p = 0.0, 0, len(problem.delta)
    checkpoint, earlier_error = _FIRST_CHECKPOINT, math.inf
    while sweeps < _MOST_SWEEPS and work <= most_work:
        groups = space.groups[: scan(problem, draw, space.groups)]
        error = measure(problem, draw)[0]
        # Moves must be small beside the error, and beside the part of it that the noise causes.
        limit = _TOLERANCE * min(error, problem.noise**2 * (1 + len(groups)))
        if sweeps >= checkpoint:
            # A weak penalty drifts on and on along Σ's null space, which the error does not see.
            if abs(error - earlier_error) <= _FIRST_CHECKPOINT * limit:
                return work
            checkpoint, earlier_error = 2 * sweeps, error
        size = len(groups) * problem.group_size
        if 0 < size <= len(space.columns):
            size = _list_columns(problem, groups, space.columns)
            part, its_draw = _restricted(problem, draw, space.columns[:size], space.entries)
            done, cost = _settle(part, its_draw, groups, limit, sweeps, 4 * _SWEEPS_BETWEEN_SCANS)
            for i in range(size):
                set_error(problem, draw, space.columns[i], its_draw.error[i])
            cost += size * (_GATHER_WORK * size + _ENTRY_WORK * p)
        else:
            done, cost = _settle(problem, draw, groups, limit, sweeps, _SWEEPS_BETWEEN_SCANS)
        work, sweeps = work + cost + _SCAN_WORK * p, sweeps + done
        if done == 1:
            return work
    return work if work > most_work else math.inf


@helper
def _list_columns(problem: Problem, groups: Indices, columns: Indices) -> int:
    """List the groups' columns and return how many; the groups are renumbered to match."""
    size = 0
    for place in range(len(groups)):
        for j in range(*span(problem, groups[place])):
            columns[size] = j
            size += 1
        groups[place] = place
    return size


@in_place_kernel
def descend(
    problem: Problem, draws: Draw, chosen: Indices, space: Scratch, fields: Array, most_work: float
) -> float:
    """Solve the `chosen` rows of `draws` in place, and set `fields`, which is [field, chosen].

    It returns the work done, and stops past `most_work`.
    """
    work = 0.0
    for place in range(len(chosen)):
        row = chosen[place]
        draw = Draw(draws.push[row], draws.error[row], draws.coupling[row])
        work += _minimise(problem, draw, space, most_work - work)
        if work > most_work or work == math.inf:
            break
        fields[0, place], fields[1, place], fields[2, place] = measure(problem, draw)
    return work
