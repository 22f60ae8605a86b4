"""Coordinate descent on a penalised quadratic given by its Gram matrix."""

import math
from typing import NamedTuple

import numpy as np

from fastsim.jit.compiler import lean
from fastsim.jit.matrices import cholesky, solve_factored
from fastsim.jit.system import view
from fastsim.jit.vectors import Table, Vector, add, assign, combine, count_above, fill
from fastsim.solvers.catalogue import PANEL_ROWS
from fastsim.solvers.shrinkage import shrink_groups, soft_threshold

# Nearly collinear columns can leave the minimiser this many sweeps' steps away.
CAUTION = 1000.0
DAMPING = 1e-8


class Quadratic(NamedTuple):
    """Near `coef`, the objective is dᵀ·gram·d/2 − descentᵀd plus the l1 term at coef + d.

    Descent moves `coef` and keeps `descent` current. The rest is scratch.
    """

    gram: Table
    descent: Vector
    coef: Vector
    l1: float
    group_size: int
    vectors: Table
    memory: Vector
    indices: Vector


@lean
def _sweep_coordinates(model: Quadratic) -> float:
    """One pass; returns the sum of squared steps, each in its column's units."""
    gram, descent, coef = model.gram, model.descent, model.coef
    squares = 0.0
    for j in range(coef.size):
        curvature = gram[j, j]
        change = soft_threshold(curvature * coef[j] + descent[j], model.l1) / curvature - coef[j]
        if change != 0 and curvature > 0:
            coef[j] += change
            add(descent, -change, gram[j])
            squares += curvature * change * change
    return squares


@lean
def _sweep_groups(model: Quadratic) -> float:
    """One prox-gradient step for each group, sized by Gershgorin's bound on its block."""
    gram, descent, coef = model.gram, model.descent, model.coef
    squares = 0.0
    for first in range(0, coef.size, model.group_size):
        last = min(first + model.group_size, coef.size)
        bound = 1e-300
        for j in range(first, last):
            total = 0.0
            for k in range(first, last):
                total += abs(gram[j, k])
            bound = max(bound, total)
        proposal = model.vectors[0, first:last]
        combine(proposal, bound, coef[first:], 1.0, descent[first:])
        shrink_groups(proposal, model.group_size, model.l1)
        for j in range(first, last):
            change = proposal[j - first] / bound - coef[j]
            if change != 0:
                coef[j] += change
                add(descent, -change, gram[j])
                squares += gram[j, j] * change * change
    return squares


@lean
def _factorise_support(model: Quadratic, support: Vector, factor: Table) -> bool:
    """Whether the support's block could be factorised.

    A lasso's support may be larger than its rank. A little damping then gives long steps that
    change no fitted value, and so clear out the surplus.
    """
    for attempt in range(2 if model.l1 > 0 else 1):
        for a in range(support.size):
            for b in range(a + 1):
                factor[a, b] = model.gram[support[a], support[b]]
            factor[a, a] *= 1 + attempt * DAMPING
        if cholesky(factor, model.vectors[0]) > 1e-13:
            return True
    return False


@lean
def _first_zero(point: Vector, step: Vector) -> tuple[int, float]:
    """The first entry that the step takes through zero, or −1, and the share of it taken."""
    first, share = -1, 1.0
    for a in range(point.size):
        if (point[a] + share * step[a]) * point[a] < 0:
            first, share = a, -point[a] / step[a]
    return first, share


@lean
def _walk(factor: Table, step: Vector, held: Table, point: Vector) -> None:
    """Follow a Newton step, and turn to the new minimiser whenever an entry stops at zero.

    The inverse on the entries still free is the whole inverse less heldᵀ·held, so a turn costs one
    solve and no factorisation. The walk ends early if `held` is full.
    """
    for turn in range(len(held)):
        stopped, share = _first_zero(point, step)
        for a in range(point.size):
            point[a] += share * step[a] if point[a] != 0 else 0.0
        if stopped < 0:
            return
        point[stopped], column = 0.0, held[turn]
        fill(column, 0.0)
        column[stopped] = 1.0
        solve_factored(factor, column)
        for earlier in range(turn):
            add(column, -held[earlier, stopped], held[earlier])
        if not column[stopped] > 0:
            return
        combine(step, 1 - share, step, (share - 1) * step[stopped] / column[stopped], column)
        assign(column, 1 / math.sqrt(column[stopped]), column)


@lean
def _move_if_lower(model: Quadratic, support: Vector, point: Vector) -> None:
    """Move the support to a point with no change of sign, unless rounding has spoilt it."""
    coef, image = model.coef, model.vectors[2, : model.coef.size]
    fill(image, 0.0)
    for a in range(support.size):
        add(image, point[a] - coef[support[a]], model.gram[support[a]])
    rise = 0.0
    for a in range(support.size):
        j = support[a]
        slope = math.copysign(model.l1, coef[j]) - model.descent[j] + image[j] / 2
        rise += slope * (point[a] - coef[j])
    if rise <= 0:
        add(model.descent, -1.0, image)
        for a in range(support.size):
            coef[support[a]] = point[a]


@lean
def _jump_to_support_minimum(model: Quadratic) -> None:
    """Minimise with today's zeros kept, and no other coefficient allowed to pass zero."""
    count = 0
    for j in range(model.coef.size):
        model.indices[count] = j
        count += model.coef[j] != 0
    support, factor = model.indices[:count], view(model.memory, (count, count), np.float64)
    if count == 0 or not _factorise_support(model, support, factor):
        return
    point, step = model.vectors[0, :count], model.vectors[1, :count]
    for a in range(count):
        point[a] = model.coef[support[a]]
        step[a] = model.descent[support[a]] - math.copysign(model.l1, point[a])
    solve_factored(factor, step)
    if model.l1 > 0:
        held = view(model.memory[factor.size :], (PANEL_ROWS, count), np.float64)
        _walk(factor, step, held, point)
    else:
        add(point, 1.0, step)
    _move_if_lower(model, support, point)


@lean
def descend(model: Quadratic, accuracy: float, sweep_limit: int) -> float:
    """Sweep until the distance left is `accuracy` times the first sweep's; return their ratio.

    Once the sweeps have cost as much as a factorisation of the support would, it is tried.
    """
    first = latest = 0.0
    owed = 0.0
    for sweep in range(sweep_limit):
        latest = _sweep_coordinates(model) if model.group_size == 1 else _sweep_groups(model)
        first = latest if sweep == 0 else first
        if not CAUTION * math.sqrt(latest) > accuracy * math.sqrt(first):
            break
        owed += 1
        support = count_above(model.coef, 0.0)
        if model.group_size == 1 and owed > 8 + support * support / (50 * model.coef.size):
            _jump_to_support_minimum(model)
            owed = 0.0
    return CAUTION * math.sqrt(latest / first) if first > 0 else 0.0
