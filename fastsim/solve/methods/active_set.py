"""Newton's method on the active set, for a lasso under a loss that is piecewise quadratic.

A step is exact unless a row crosses a corner of the loss. The inverse Hessian lasts from one fit to
the next, so along a path each costs a few updates of rank one. Only the columns that the last check
found near their limits are watched; the next check speaks for the rest.
"""

import math
from typing import NamedTuple

import numpy as np

from fastsim.jit.compiler import helper
from fastsim.jit.rows import add_listed, listed_dots
from fastsim.jit.system import view
from fastsim.jit.vectors import Vector, add, assign, blend, dot, fill, level_exceeded_by
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.solve.catalogue import active_room
from fastsim.solve.methods.inverse import (
    Inverse,
    clear,
    enter,
    inverse_in,
    leave,
    multiply_inverse,
    set_weights,
)
from fastsim.solve.problem import SOLVER, Problem
from fastsim.solve.progress import ARRIVED, STEP_LIMIT, advance, allowance, strictness
from fastsim.solve.workspace import Workspace, scratch_names

# A column is watched if the last check found it pulled by this share of what its penalty holds.
WATCHED = 0.75
# A fit that takes more steps has gone too far for that, and one that takes many has met rounding.
NEARBY_STEPS, STEPS_TO_REBUILD = 8, 25


class Rows(NamedTuple):
    residual: Vector
    scores: Vector
    curvatures: Vector
    fitted: Vector


class Columns(NamedTuple):
    """`direction` is over all columns, and `pulls` and `claims` over the `watched` ones.

    `moves` is over those that are `moved`, and the rest over the members of the active set.
    """

    direction: Vector
    watched: Vector
    pulls: Vector
    claims: Vector
    moved: Vector
    moves: Vector
    corners: Vector
    descent: Vector
    step: Vector
    point: Vector


_rows, _columns = scratch_names(Rows), scratch_names(Columns)
_active_room = helper(active_room)


@helper
def _watch(problem: Problem, work: Workspace, watched: Vector, share: float) -> int:
    """List the columns in use, and those pulled by this share of their limits; return how many."""
    count, limit = 0, share * problem.penalty.l1 * problem.n_kept
    for j in range(work.coef.size):
        watched[count] = j
        count += (work.coef[j] != 0) | (abs(work.pull[j]) >= limit * problem.penalty.weights[j])
    return count


@helper
def _admit(
    problem: Problem, coef: Vector, inverse: Inverse, columns: Columns, listed: Vector
) -> int:
    """Make members of the listed columns that are in use, and of the most pressed of the others.

    Fills their descent, and their `corners`: the penalty's slopes. Returns how many others
    pressed, or −1 if there is no room.
    """
    (l1, _, _, _, weights), pulls, claims = problem.penalty, columns.pulls, columns.claims
    pressing = 0
    for k in range(listed.size):
        j, pulls[k] = listed[k], pulls[k] * (1 / problem.n_kept)
        excess = abs(pulls[k]) - (1 + 1e-11) * l1 * weights[j]
        claims[k] = excess if coef[j] == 0 and excess > 0 else 0.0
        pressing += claims[k] > 0
    # Most of those that press would stop once the strongest were in.
    most = 4 + inverse.size[0] // 8
    least = level_exceeded_by(claims[: listed.size], most) / 1.1 if pressing > most else 0.0
    for place in range(inverse.size[0] - 1, -1, -1):
        if coef[inverse.members[place]] == 0:
            leave(inverse, place)
    for k in range(listed.size):
        j = listed[k]
        if inverse.places[j] == 0 and (coef[j] != 0 or claims[k] > least):
            if inverse.size[0] == len(inverse.table):
                return -1
            enter(inverse, j)
        if inverse.places[j]:
            corner, place = (
                math.copysign(l1 * weights[j], coef[j] or pulls[k]),
                inverse.places[j] - 1,
            )
            columns.corners[place], columns.descent[place] = corner, pulls[k] - corner
    return pressing


@helper
def _least_fall(inverse: Inverse, descent: Vector) -> float:
    """A floor under descentᵀ·inverse·descent, from the Hessian's trace."""
    total = 0.0
    for a in range(inverse.size[0]):
        total += descent[a] ** 2 / inverse.variances[inverse.members[a]]
    return total / (4 * inverse.size[0] + 1)


@helper
def _walk(coef: Vector, inverse: Inverse, columns: Columns) -> float:
    """Follow the Newton step, and turn whenever a coefficient stops at zero and leaves the set.

    Fills the whole way into `direction`, and returns the penalty's slope along it.
    """
    corners, step, point, members = columns.corners, columns.step, columns.point, inverse.members
    slope = 0.0
    for a in range(inverse.size[0]):
        point[a] = coef[members[a]]
    while True:
        size, stopped, share = inverse.size[0], -1, 1.0
        for a in range(size):
            if (point[a] + share * step[a]) * corners[a] < 0:
                stopped, share = a, max(-point[a] / step[a], 0.0)
        slope += share * dot(step[:size], corners)
        add(point[:size], share, step)
        for a in range(size):
            columns.direction[members[a]] += share * step[a]
        if stopped < 0:
            return slope
        columns.direction[members[stopped]] = -coef[members[stopped]]
        row = inverse.table[stopped]
        blend(step[:size], 1 - share, (share - 1) * step[stopped] / row[stopped], row)
        leave(inverse, stopped)
        for vector in (corners, step, point):
            vector[stopped] = vector[size - 1]


@helper
def _length(problem: Problem, rows: Rows, penalty_slope: float) -> float:
    """The share of the way at which the objective is least. Its slope is piecewise linear."""
    low, high, share, fall = 0.0, 1.0, 1.0, dot(rows.scores, rows.fitted) - penalty_slope
    for _ in range(0 if problem.loss.quadratic else 60):
        sums = apply(
            problem.loss, Loop.ALONG, problem.kept, rows.residual, share, rows.fitted, rows.fitted
        )
        slope = sums[0] + penalty_slope
        if abs(slope) <= 1e-3 * fall or (share == 1 and (slope < 0.1 * fall or fall <= 0)):
            break
        low, high = (share, high) if slope < 0 else (low, share)
        newton = share - slope / sums[1]
        share = newton if low < newton < high else math.sqrt(max(low, high / 100) * high)
    return share


@SOLVER.long_routine
def active_set(problem: Problem, work: Workspace) -> int:
    """Needs a given X, stored by columns of whole registers, and the last check's `pull`."""
    design, coef, n = problem.design, work.coef, problem.n_kept
    X = view(design.matrix.data, (design.p, design.n), np.float64)
    inverse = inverse_in(work.spaces, X, design.variances, _active_room(design.n, design.p))
    rows, columns = _rows(work.rows, design.n), _columns(work.columns, work.columns.shape[1])
    watched, moved = (
        view(columns.watched, design.p, np.int64),
        view(columns.moved, design.p, np.int64),
    )
    fill(columns.direction, 0.0)

    listed = watched[: _watch(problem, work, watched, math.inf)]
    for k in range(listed.size):
        columns.moves[k] = -coef[listed[k]]
    assign(rows.residual, 1.0, problem.noise)
    add_listed(X, listed, columns.moves, rows.residual)
    before = math.inf
    for step in range(problem.goal.step_limit):
        # The first step follows the change of penalty, after which far fewer columns press.
        if step in (1, NEARBY_STEPS):
            listed = watched[: _watch(problem, work, watched, WATCHED if step == 1 else 0.0)]
        apply(
            problem.loss,
            Loop.DERIVATIVES,
            problem.kept,
            rows.residual,
            0.0,
            rows.scores,
            rows.curvatures,
        )
        assign(rows.curvatures, 1 / n, rows.curvatures)
        if step % STEPS_TO_REBUILD == STEPS_TO_REBUILD - 1:
            clear(inverse)
        set_weights(inverse, rows.curvatures)
        listed_dots(X, listed, rows.scores, columns.pulls)
        pressing, size = _admit(problem, coef, inverse, columns, listed), inverse.size[0]
        if pressing < 0:
            break
        multiply_inverse(inverse, columns.descent, columns.step)
        fall, allowed = dot(columns.descent[:size], columns.step), allowance(problem, work)
        if not _least_fall(inverse, columns.descent) <= fall < math.inf:
            clear(inverse)  # Rounding has spoilt it.
            continue
        distance = math.sqrt(fall)
        if distance <= allowed:
            allowed /= strictness(problem, work, rows.residual, rows.scores)
        # Steps that are tiny and no longer shrink are rounding.
        near = distance <= allowed or before / 2 < distance < 1e-10 * work.progress.typical
        if step and near and (pressing == 0 or before <= max(allowed, 2 * distance)):
            work.progress.claim = problem.goal.distance
            return ARRIVED
        before = distance if step else math.inf

        for a in range(size):
            moved[a] = inverse.members[a]
        penalty_slope = _walk(coef, inverse, columns)
        for a in range(size):
            columns.moves[a] = columns.direction[moved[a]]
        fill(rows.fitted, 0.0)
        add_listed(X, moved[:size], columns.moves, rows.fitted)
        length = _length(problem, rows, n * penalty_slope)
        add(rows.residual, -length, rows.fitted)
        advance(problem, work, length, columns.direction)
        for j in moved[:size]:
            columns.direction[j] = 0.0
    return STEP_LIMIT
