"""The weighted least-squares system (XᵀWX/n + D)d = Xᵀψ/n − h, solved on its smaller side."""

import math
from typing import NamedTuple

import numpy as np

from fastsim.designs.metric import squared_norm
from fastsim.jit.compiler import lean
from fastsim.jit.matrices import (
    Matrix,
    add_gram,
    cholesky,
    multiply,
    solve_factored,
    transposed,
    weighted_gram,
)
from fastsim.jit.system import view
from fastsim.jit.vectors import Table, Vector, add, assign, dot, fill
from fastsim.solvers.catalogue import LARGEST_FALLBACK, PANEL_ROWS
from fastsim.solvers.problem import Problem, Work

SINGULAR = 1e-13


class Stiffness(NamedTuple):
    """D: in each group, `along` in the direction `unit` and `across` at right angles to it."""

    along: Vector
    across: Vector
    unit: Vector
    group_size: int


class System(NamedTuple):
    """`roots` holds √(W/n), and is constant if `uniform`. The rest is memory to work in."""

    matrix: Matrix
    roots: Vector
    uniform: bool
    stiffness: Stiffness
    factor: Table
    panel: Vector
    indices: Vector
    long: Vector
    short: Vector


@lean
def new_system(problem: Problem, work: Work, side: int) -> System:
    """The system of n or p equations. It takes row vectors 0 and 4, and column vectors 0 to 3."""
    n, p, columns = problem.design.n, problem.design.p, work.columns
    factor = view(work.memory, (side, side), np.float64)
    stiffness = Stiffness(columns[0, :p], columns[1, :p], columns[2, :p], problem.shrinkage[2])
    return System(
        problem.design.matrix,
        work.rows[4, :n],
        problem.loss.quadratic,
        stiffness,
        factor,
        work.memory[factor.size :],
        work.indices,
        work.rows[0, :n],
        columns[3, :p],
    )


@lean
def _apply_inverse(stiffness: Stiffness, x: Vector) -> None:
    """x = D⁻¹x."""
    along, across, unit, size = stiffness
    for first in range(0, x.size, size):
        last = min(first + size, x.size)
        radial = 0.0
        for j in range(first, last if size > 1 else first):
            radial += unit[j] * x[j] * (1 / along[j] - 1 / across[j])
        for j in range(first, last):
            x[j] = x[j] / across[j] + (radial * unit[j] if size > 1 else 0.0)


@lean
def _form_tall(system: System) -> None:
    """XᵀWX/n + D."""
    out, (along, across, unit, size) = system.factor, system.stiffness
    p = out.shape[0]
    if system.uniform:
        add_gram(out, 0.0, system.roots[0] ** 2, system.matrix)
    else:
        weighted_gram(
            system.matrix, system.roots, system.indices[:p], system.panel, PANEL_ROWS, out
        )
    for j in range(p):
        out[j, j] += across[j]
        for k in range(j - j % size, j + 1 if size > 1 else 0):
            out[j, k] += (along[j] - across[j]) * unit[j] * unit[k]


@lean
def _form_wide(system: System) -> None:
    """I + S·XD⁻¹Xᵀ·S, with S = √(W/n)."""
    out, (_, across, _, size) = system.factor, system.stiffness
    n, flipped = out.shape[0], transposed(system.matrix)
    varied = False
    for j in range(across.size):
        system.short[j] = 1 / math.sqrt(across[j])
        varied |= across[j] != across[0]
    if varied:
        weighted_gram(flipped, system.short, system.indices[:n], system.panel, PANEL_ROWS, out)
    else:
        add_gram(out, 0.0, 1 / across[0], flipped)
    if size > 1:
        _add_radial_parts(system)
    for i in range(n):
        for k in range(i + 1):
            out[i, k] *= system.roots[i] * system.roots[k]
        out[i, i] += 1


@lean
def _add_radial_parts(system: System) -> None:
    """Each group's direction is softer than the rest of it, which adds one column to X."""
    along, across, unit, size = system.stiffness
    n, (data, flipped) = system.roots.size, system.matrix
    for start in range(0, along.size, size * PANEL_ROWS):
        stop = min(start + size * PANEL_ROWS, along.size)
        part = view(system.panel, ((stop - start + size - 1) // size, n), np.float64)
        fill(system.panel[: part.size], 0.0)
        for j in range(start, stop):
            row = part[(j - start) // size]
            weight = unit[j] * math.sqrt(max(1 / along[j] - 1 / across[j], 0.0))
            for i in range(n):
                row[i] += weight * (data[j, i] if flipped else data[i, j])
        add_gram(system.factor, 1.0, 1.0, Matrix(part, False))


@lean
def _stiffen_softest(stiffness: Stiffness) -> bool:
    """Narrow the range of D, which the wide form cannot hold; return whether there was much."""
    along, across = stiffness.along, stiffness.across
    least, most = math.inf, 0.0
    for j in range(along.size):
        least, most = min(least, along[j]), max(most, across[j])
    if not 0 < 1e6 * least < most:
        return False
    for j in range(along.size):
        along[j], across[j] = max(along[j], 1000 * least), max(across[j], 1000 * least)
    return True


@lean
def factorise(system: System, least_jitter: float) -> float:
    """Form and factorise the system; return its least pivot share, as `cholesky` does.

    A singular system gets a slightly larger diagonal or D. That only damps the step, and the
    iteration around it still converges to a minimiser.
    """
    out, p = system.factor, system.stiffness.along.size
    for j in range(out.shape[0]):
        system.indices[j] = j
    jitter = 0.0
    while jitter < 1:
        if out.shape[0] == p:
            _form_tall(system)
        else:
            _form_wide(system)
        for j in range(out.shape[0]):
            out[j, j] = out[j, j] * (1 + jitter) if out[j, j] > 0 else 1.0
        share = cholesky(out, system.short)
        if (
            out.shape[0] < p
            and share < 100 * SINGULAR
            and p > LARGEST_FALLBACK
            and _stiffen_softest(system.stiffness)
        ):
            continue
        if share > SINGULAR or (share > 0 and jitter > 0):
            return share if jitter == 0 else 0.0
        jitter = max(1000 * jitter, least_jitter)
    return math.nan


@lean
def solve_system(system: System, descent: Vector, out: Vector) -> None:
    """out = (XᵀWX/n + D)⁻¹·descent."""
    assign(out, 1.0, descent)
    if system.factor.shape[0] == out.size:
        solve_factored(system.factor, out)
    else:
        fill(system.long, 0.0)
        solve_wide(system, system.long, out, True)


@lean
def _pull_towards(system: System, pending: Vector, x: Vector) -> None:
    """Leave in `short` the force that takes the scaled fit of x to `pending`, which it reduces."""
    roots, change = system.roots, system.panel[: pending.size]
    multiply(system.matrix, 1.0, x, change)
    for i in range(pending.size):
        change[i] = pending[i] - roots[i] * change[i]
    solve_factored(system.factor, change)
    for i in range(pending.size):
        pending[i] -= change[i]
        change[i] *= roots[i]
    multiply(transposed(system.matrix), 1.0, change, system.short)


@lean
def solve_wide(system: System, targets: Vector, x: Vector, refine: bool) -> None:
    """x = (XᵀWX/n + D)⁻¹(XᵀW·targets/n + x), by Woodbury's identity; `targets` is overwritten.

    Where D is tiny, x cancels almost to nothing before it is divided by D. `refine` solves again
    for what that rounding left undone.
    """
    for i in range(targets.size):
        targets[i] *= system.roots[i]
    assign(system.short, 1.0, x)
    _apply_inverse(system.stiffness, system.short)
    _pull_towards(system, targets, system.short)
    add(x, 1.0, system.short)
    _apply_inverse(system.stiffness, x)
    if refine:
        _pull_towards(system, targets, x)
        _apply_inverse(system.stiffness, system.short)
        add(x, 1.0, system.short)


@lean
def step_length(
    problem: Problem, share: float, direction: Vector, long: Vector, short: Vector
) -> float:
    """A step's length. Where the minimiser is not unique, only the fitted values can settle."""
    if share > 0 or problem.shrinkage.l2 > 0:
        return math.sqrt(squared_norm(problem.design.metric, direction, short))
    multiply(problem.design.matrix, 1.0, direction, long)
    return math.sqrt(dot(long, long) / long.size)
