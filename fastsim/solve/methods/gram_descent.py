"""Coordinate descent on a penalised quadratic given by its Gram matrix."""

import math
from typing import NamedTuple

import numpy as np

from fastsim.jit.compiler import helper
from fastsim.jit.factors import PANEL_ROWS, finish_factor, solve_factored
from fastsim.jit.system import view
from fastsim.jit.vectors import (
    Table,
    Vector,
    add,
    assign,
    blend,
    count_above,
    dot,
    fill,
    weighted_squares,
)
from fastsim.penalties.compiled import (
    CompiledPenalty,
    group_at,
    group_step,
    penalty_along,
    soft_step,
)
from fastsim.solve.methods.normal_equations import STRAINED

# Nearly collinear columns can leave the minimiser this many sweeps' steps away.
CAUTION = 1000.0
DAMPING = 1e-8


class Vectors(NamedTuple):
    """Descent moves `coef`, adds its steps up in `moved`, and keeps `descent` current."""

    coef: Vector
    moved: Vector
    descent: Vector
    weights: Vector
    point: Vector
    step: Vector
    total: Vector
    image: Vector


class Quadratic(NamedTuple):
    """The objective is dᵀ·gram·d/2 − descentᵀd, plus the penalty's corners at coef + d."""

    gram: Table
    penalty: CompiledPenalty
    vectors: Vectors
    memory: Vector
    indices: Vector


@helper
def _move(model: Quadratic, j: int, change: float) -> float:
    """Move one coefficient; return the step's square, in its column's units."""
    model.vectors.coef[j] += change
    model.vectors.moved[j] += change
    add(model.vectors.descent, -change, model.gram[j])
    return model.gram[j, j] * change * change


@helper
def _sweep(model: Quadratic) -> float:
    """One pass; returns the sum of its squared steps.

    A group takes one prox-gradient step, sized by Gershgorin's bound on its block.
    """
    gram, penalty, (coef, _, descent, weights, _, step, _, _) = model[:3]
    grouped, squares = penalty.slopes if penalty.group_size > 1 else 0, 0.0
    for first in range(0, grouped, penalty.group_size):
        (last, level), bound = group_at(penalty, first), 1e-100
        for j in range(first, last):
            total = 0.0
            for k in range(first, last):
                total += abs(gram[j, k])
            bound = max(bound, total)
        group_step(coef[first:], descent[first:], bound, level, step[first:last])
        for j in range(first, last):
            squares += _move(model, j, step[j]) if step[j] != 0 else 0.0
    for j in range(grouped, coef.size):
        curvature = gram[j, j]
        change = soft_step(coef[j], descent[j], curvature, 1 / curvature, penalty.l1 * weights[j])
        squares += _move(model, j, change) if change != 0 and curvature > 0 else 0.0
    return squares


@helper
def _copy_block(model: Quadratic, listed: Vector, damping: float, block: Table) -> None:
    """Fill the lower triangle of the listed columns' block."""
    for a in range(listed.size):
        for b in range(a + 1):
            block[a, b] = model.gram[listed[a], listed[b]]
        block[a, a] *= 1 + damping


@helper
def factorise_block(model: Quadratic, listed: Vector, damping: float) -> float:
    """Factorise the listed columns' block at the start of the memory; return its conditioning."""
    factor = view(model.memory, (listed.size, listed.size), np.float64)
    _copy_block(model, listed, damping, factor)
    return finish_factor(factor, False, model.vectors.image)


@helper
def _walk(
    factor: Table, held: Table, corners: Vector, point: Vector, step: Vector, total: Vector
) -> None:
    """Follow a Newton step, and turn to the new minimiser whenever an entry stops at its corner.

    The inverse on the entries still free is the whole inverse less heldᵀ·held, so a turn costs one
    solve and no factorisation. The walk ends early if `held` is full; `total` is its whole step.
    """
    fill(total, 0.0)
    for turn in range(len(held)):
        stopped, share = -1, 1.0
        for a in range(point.size):
            if corners[a] and (point[a] + share * step[a]) * point[a] < 0:
                stopped, share = a, -point[a] / step[a]
        for a in range(point.size):
            change = -point[a] if a == stopped else 0.0 if point[a] == 0 else share * step[a]
            point[a], total[a] = point[a] + change, total[a] + change
        if stopped < 0:
            return
        column = held[turn]
        fill(column, 0.0)
        column[stopped] = 1.0
        solve_factored(factor, column)
        for earlier in range(turn):
            add(column, -held[earlier, stopped], held[earlier])
        if not column[stopped] > 0:
            return
        blend(step, 1 - share, (share - 1) * step[stopped] / column[stopped], column)
        assign(column, 1 / math.sqrt(column[stopped]), column)


@helper
def _jump_to_support_minimum(model: Quadratic) -> None:
    """Minimise with today's zeros kept, and no other coefficient allowed past its corner.

    A lasso's support may be larger than its rank. A little damping then gives long steps that
    change no fitted value, and so clear out the surplus.
    """
    (coef, moved, descent, weights, point, step, total, image), l1 = model.vectors, model.penalty.l1
    count = 0
    for j in range(coef.size):
        model.indices[count] = j
        count += coef[j] != 0
    support, factor = model.indices[:count], view(model.memory, (count, count), np.float64)
    sound = factorise_block(model, support, 0.0) > 1e-13
    if not (sound or (l1 > 0 and factorise_block(model, support, DAMPING) > 1e-13)):
        return
    for a in range(count):
        j = support[a]
        point[a], image[a] = coef[j], l1 * weights[j]
        step[a] = descent[j] - math.copysign(image[a], coef[j])
    solve_factored(factor, step[:count])
    held = view(model.memory[factor.size :], (PANEL_ROWS, count), np.float64)
    _walk(factor, held, image, point[:count], step[:count], total[:count])

    fill(image, 0.0)
    for a in range(count):
        total[a] = -coef[support[a]] if point[a] == 0 else total[a]
        add(image, total[a], model.gram[support[a]])
    rise = 0.0
    for a in range(count):
        j = support[a]
        rise += total[a] * (math.copysign(l1 * weights[j], coef[j]) - descent[j] + image[j] / 2)
    if rise <= 0:  # Otherwise rounding has spoilt the step.
        add(descent, -1.0, image)
        for a in range(count):
            coef[support[a]] += total[a]
            moved[support[a]] += total[a]


@helper
def _list_groups_in_use(model: Quadratic) -> int:
    """Put their columns in `indices`, with any that is in no group; return how many."""
    coef, penalty, count = model.vectors.coef, model.penalty, 0
    for j in range(coef.size):
        first, model.indices[count] = j - j % penalty.group_size, j
        group = coef[first : group_at(penalty, first)[0]]
        count += j >= penalty.slopes or count_above(group, 0.0) > 0
    return count


@helper
def _step_on_groups(model: Quadratic) -> float:
    """A Newton step on the groups in use, whose norms are smooth, halved until it descends.

    Returns the whole step's length over that of all the moves so far, or NaN if there is none.
    """
    (coef, moved, descent, _, _, step, total, image), penalty = model.vectors, model.penalty
    support = model.indices[: _list_groups_in_use(model)]
    hessian = view(model.memory, (support.size, support.size), np.float64)
    _copy_block(model, support, 0.0, hessian)
    for a in range(support.size):
        j = support[a]
        step[a], first = descent[j], j - j % penalty.group_size
        if j < penalty.slopes:
            last, level = group_at(penalty, first)
            squares = dot(coef[first:last], coef[first:last])
            bend = level / math.sqrt(squares)
            step[a] -= bend * coef[j]
            for k in range(first, j + 1):
                hessian[a, a + k - j] += bend * ((k == j) - coef[j] * coef[k] / squares)
    if not finish_factor(hessian, False, image) > STRAINED:
        return math.nan
    solve_factored(hessian, step[: support.size])
    fill(total, 0.0)
    fill(image, 0.0)
    for a in range(support.size):
        total[support[a]] = step[a]
        add(image, step[a], model.gram[support[a]])
    fall, bend, share = dot(descent, total), dot(image, total), 1.0
    norms = CompiledPenalty(penalty.l1, 0.0, penalty.group_size, penalty.slopes, penalty.weights)
    for _ in range(8):
        # The objective is convex, so its slopes halfway and at the end bound its change.
        slopes = penalty_along(norms, 0.0, coef, total, share / 2)[0] + 1.5 * share * bend
        if slopes + penalty_along(norms, 0.0, coef, total, share)[0] <= 2 * fall:
            add(descent, -share, image)
            add(coef, share, total)
            add(moved, share, total)
            break
        share /= 2
    for j in range(coef.size):
        image[j] = model.gram[j, j]
    return math.sqrt(weighted_squares(total, image) / (weighted_squares(moved, image) + 1e-300))


@helper
def descend(model: Quadratic, accuracy: float, sweep_limit: int) -> float:
    """Sweep until the distance left is `accuracy` times the first sweep's; return their ratio.

    Once the sweeps have cost as much as a factorisation of the support would, it is tried. What a
    step on groups leaves may hide from sweeps, so the next such step must measure it.
    """
    first = latest = owed = leap = 0.0
    for sweep in range(sweep_limit):
        latest = _sweep(model)
        first = latest if sweep == 0 else first
        settled = not CAUTION * math.sqrt(latest) > accuracy * math.sqrt(first)
        if settled and leap <= accuracy:
            break
        owed, support = owed + 1, count_above(model.vectors.coef, 0.0)
        if not settled and owed <= 8 + support**2 / (50 * len(model.gram)):
            continue
        owed = 0.0
        if model.penalty.group_size == 1:
            _jump_to_support_minimum(model)
            continue
        before, found = leap, _step_on_groups(model)
        leap = before if math.isnan(found) else found
        if settled and leap > before / 2:
            break
    return max(CAUTION * math.sqrt(latest / first), leap) if first > 0 else 0.0
