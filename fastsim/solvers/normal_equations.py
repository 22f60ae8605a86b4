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
from fastsim.jit.system import fortran, view
from fastsim.jit.vectors import Table, Vector, add, assign, dot, fill
from fastsim.solvers.catalogue import PANEL_ROWS, REFLECTORS
from fastsim.solvers.problem import Problem, Work

_tpqrt = fortran("lapack", "dtpqrt")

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
def new_system(problem: Problem, work: Work) -> System:
    """The smaller system. It takes row vectors 0 and 4, and column vectors 0 to 3."""
    n, p, columns = problem.design.n, problem.design.p, work.columns
    factor = view(work.memory, (min(n, p), min(n, p)), np.float64)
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
    for i in range(n):
        for k in range(i + 1):
            out[i, k] *= system.roots[i] * system.roots[k]
        out[i, i] += 1
    if size > 1:
        _add_columns(system, size, False)


@lean
def _add_columns(system: System, span: int, by_qr: bool) -> None:
    """Add columns of S·XD^−½ to the wide form, or to its factor `by_qr`.

    A `span` of one gives X's own. Each group's direction is softer than the rest of it, which adds
    one more column, given by a span of the group's size.
    """
    along, across, unit, _ = system.stiffness
    n, p, weights, (data, flipped) = system.roots.size, along.size, system.short, system.matrix
    for j in range(p):
        radial = unit[j] * math.sqrt(max(1 / along[j] - 1 / across[j], 0.0))
        weights[j] = radial if span > 1 else 1 / math.sqrt(across[j])
    for start in range(0, p, span * PANEL_ROWS):
        width = min((p - start + span - 1) // span, PANEL_ROWS)
        part = view(system.panel, (n, width), np.float64)
        for i in range(n):
            for k in range(width):
                total = 0.0
                for j in range(start + k * span, min(start + (k + 1) * span, p)):
                    total += weights[j] * (data[j, i] if flipped else data[i, j])
                part[i, k] = system.roots[i] * total
        if by_qr:
            block, spare = min(n, REFLECTORS), system.panel[part.size :]
            factors = (system.factor, n, part, width, spare, block, spare[block * n :], 0)
            _tpqrt((width, n, 0, block) + factors)  # noqa: RUF005
        else:
            add_gram(system.factor, 1.0, 1.0, Matrix(part, True))


@lean
def orthogonalise(system: System) -> None:
    """Factorise the wide form by QR, which never squares it and so loses half as many digits."""
    for i in range(system.roots.size):
        fill(system.factor[i], 0.0)
        system.factor[i, i] = 1.0
    _add_columns(system, 1, True)
    if system.stiffness.group_size > 1:
        _add_columns(system, system.stiffness.group_size, True)


@lean
def factorise(system: System, least_jitter: float) -> float:
    """Form and factorise the system; return its least pivot share, as `cholesky` does.

    A singular system gets a slightly larger diagonal. That only damps the step, and the iteration
    around it still converges to a minimiser.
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
        if share > SINGULAR or (share > 0 and jitter > 0):
            return share if jitter == 0 else 0.0
        jitter = max(1000 * jitter, least_jitter)
    return math.nan


@lean
def solve_system(system: System, descent: Vector, out: Vector, refinements: int) -> None:
    """out = (XᵀWX/n + D)⁻¹·descent. Only the wide form takes the `refinements`."""
    assign(out, 1.0, descent)
    if system.factor.shape[0] == out.size:
        solve_factored(system.factor, out)
    else:
        fill(system.long, 0.0)
        solve_wide(system, system.long, out, refinements)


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
def solve_wide(system: System, targets: Vector, x: Vector, refinements: int) -> None:
    """x = (XᵀWX/n + D)⁻¹(XᵀW·targets/n + x), by Woodbury's identity; `targets` is overwritten.

    Where D is tiny, x cancels almost to nothing before it is divided by D. Each refinement solves
    again for what that rounding left undone.
    """
    for i in range(targets.size):
        targets[i] *= system.roots[i]
    assign(system.short, 1.0, x)
    _apply_inverse(system.stiffness, system.short)
    _pull_towards(system, targets, system.short)
    add(x, 1.0, system.short)
    _apply_inverse(system.stiffness, x)
    for _ in range(refinements):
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
