"""Coordinate descent on a penalised quadratic given by its Gram matrix."""

import math
from typing import NamedTuple

import numpy as np

from fastsim.jit.compiler import lean
from fastsim.jit.matrices import Matrix, cholesky, multiply, solve_factored
from fastsim.jit.system import view
from fastsim.jit.vectors import Table, Vector, add, assign, combine, count_above, dot, fill
from fastsim.solvers.shrinkage import shrink_group, soft_threshold

# Nearly collinear columns can leave the minimiser this many sweeps' steps away.
CAUTION = 1000.0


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
        shrink_group(proposal, model.l1)
        for j in range(first, last):
            change = proposal[j - first] / bound - coef[j]
            if change != 0:
                coef[j] += change
                add(descent, -change, gram[j])
                squares += gram[j, j] * change * change
    return squares


@lean
def _solve_support(model: Quadratic, newton: Vector) -> bool:
    """The step to the minimiser with today's zeros and signs, if that is unique."""
    count = 0
    for j in range(newton.size):
        model.indices[count] = j
        count += model.coef[j] != 0
    block, step = view(model.memory, (count, count), np.float64), model.vectors[1, :count]
    for a in range(count):
        for b in range(a + 1):
            block[a, b] = model.gram[model.indices[a], model.indices[b]]
    if count == 0 or not cholesky(block, step) > 1e-13:
        return False
    for a in range(count):
        j = model.indices[a]
        step[a] = model.descent[j] - math.copysign(model.l1, model.coef[j])
    solve_factored(block, step)
    fill(newton, 0.0)
    for a in range(count):
        newton[model.indices[a]] = step[a]
    return True


@lean
def _jump_to_support_minimum(model: Quadratic) -> None:
    """Take that step, stopping coefficients at zero, and halving it until the objective falls."""
    coef, size = model.coef, model.coef.size
    newton, trial, image = model.vectors[0, :size], model.vectors[1, :size], model.vectors[2, :size]
    for _ in range(12 if _solve_support(model, newton) else 0):
        rise = 0.0
        for j in range(size):
            crosses = model.l1 > 0 and (coef[j] + newton[j]) * coef[j] < 0
            trial[j] = -coef[j] if crosses else newton[j]
            rise += (math.copysign(model.l1, coef[j]) - model.descent[j]) * trial[j]
        multiply(Matrix(model.gram, False), 1.0, trial, image)
        if rise + dot(trial, image) / 2 <= 0:
            add(coef, 1.0, trial)
            add(model.descent, -1.0, image)
            return
        assign(newton, 0.5, newton)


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
