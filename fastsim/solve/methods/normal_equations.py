"""The weighted least-squares system (XᵀWX + D)d = XᵀWt + h, solved on its smaller side.

A wide system is solved for the rows' forces W(t − Xd), through W⁻¹ + XD⁻¹Xᵀ. That would lose every
digit beside a column that D barely holds, such as an intercept's. So such a *loose* column is split
in two: an ordinary copy, and one that is solved for in a small tall system of its own.
"""

import math
from typing import NamedTuple

import numpy as np

from fastsim.jit.compiler import helper
from fastsim.jit.factors import (
    PANEL_ROWS,
    add_gram,
    add_panel,
    add_weighted_gram,
    cholesky,
    conditioning,
    solve_factored,
    solve_lower,
    solve_lower_rows,
)
from fastsim.jit.matrices import MatrixView, entry, multiply, transposed
from fastsim.jit.system import view
from fastsim.jit.vectors import (
    Table,
    Vector,
    add,
    assign,
    combine,
    count_above,
    extremes,
    fill,
    level_exceeded_by,
)
from fastsim.penalties.compiled import CompiledPenalty, group_at, level_groups
from fastsim.solve.problem import Problem
from fastsim.solve.workspace import Workspace, scratch_names

# Below this conditioning, Cholesky's factor gives way to QR's.
STRAINED = 1e-9
# A column is loose if D holds it this many times more weakly than it does the nth loosest.
LOOSE = 1e4


class Stiffness(NamedTuple):
    """D: in each group, `along` in the direction `unit` and `across` at right angles to it."""

    along: Vector
    across: Vector
    unit: Vector


class Rows(NamedTuple):
    roots: Vector
    forces: Vector
    pending: Vector
    change: Vector


class Columns(NamedTuple):
    along: Vector
    across: Vector
    unit: Vector
    gives: Vector
    loose_force: Vector
    spare: Vector


_rows, _columns = scratch_names(Rows), scratch_names(Columns)
# The scratch vectors that a system takes from the start of each table.
SYSTEM_ROWS, SYSTEM_COLUMNS = len(Rows._fields), len(Columns._fields)


class System(NamedTuple):
    """The caller sets `roots`, which is √W, and the stiffness. A solve leaves the rows' `forces`.

    `loose` counts the loose columns and then lists them, and `memory` is for their system.
    """

    matrix: MatrixView
    penalty: CompiledPenalty
    roots: Vector
    stiffness: Stiffness
    forces: Vector
    factor: Table
    rows: Rows
    columns: Columns
    counting: Vector
    loose: Vector
    passes: Vector
    memory: Vector
    panel: Vector


@helper
def new_system(problem: Problem, work: Workspace) -> System:
    """The smaller system, unset."""
    n, p = problem.design.n, problem.design.p
    rows, columns, side = _rows(work.rows, n), _columns(work.columns, p), min(n, p)
    factor = view(work.memory, (side, side), np.float64)
    memory = work.memory[factor.size : factor.size * (3 if p > n else 1)]
    for j in range(side):
        work.indices[j] = j
    return System(
        problem.design.matrix,
        problem.penalty,
        rows.roots,
        Stiffness(columns.along, columns.across, columns.unit),
        rows.forces,
        factor,
        rows,
        columns,
        work.indices[:side],
        work.indices[side + 1 :],
        work.indices[side : side + 1],
        memory,
        work.memory[factor.size + memory.size :],
    )


@helper
def set_stiffness(problem: Problem, system: System, ridge: float, damping: float) -> None:
    """Make D the penalty's ridge, plus this one on the slopes, plus damping in each column's units."""
    (along, across, unit), penalty = system.stiffness, problem.penalty
    assign(across, damping, problem.design.variances)
    level_groups(penalty, across)
    for j in range(across.size):
        across[j] += (
            penalty.l2 * penalty.weights[j] + (ridge if j < penalty.slopes else 0.0) + 1e-250
        )
        along[j], unit[j] = across[j], 0.0


@helper
def factorise(problem: Problem, system: System) -> float:
    """Form and factorise the system; return its conditioning."""
    n, p = problem.design.n, problem.design.p
    system.loose[0] = _split_loose(problem, system) if p > n else 0
    for by_qr in (False, True):
        least = _factorise_wide(system, by_qr) if p > n else _factorise_tall(system, by_qr)
        if least > STRAINED:
            break
    system.passes[0] = 1 if least > 1e-3 else 2 if least > STRAINED else 6
    return least


@helper
def _finish(factor: Table, by_qr: bool, scratch: Vector) -> float:
    return conditioning(factor, scratch) if by_qr or cholesky(factor) else 0.0


@helper
def _begin(factor: Table, diagonal: Vector, by_qr: bool) -> None:
    for j in range(len(factor)):
        fill(factor[j, :j], 0.0)
        factor[j, j] = math.sqrt(diagonal[j]) if by_qr else diagonal[j]


@helper
def _add_rows(system: System, matrix: MatrixView, roots: Vector, by_qr: bool) -> None:
    least, most = extremes(roots)
    if least == most and not by_qr:
        add_gram(system.factor, most * most, matrix)
    else:
        add_weighted_gram(system.factor, matrix, roots, system.counting, system.panel, by_qr)


@helper
def _factorise_tall(system: System, by_qr: bool) -> float:
    """XᵀWX + D."""
    out, (along, across, unit), penalty = system.factor, system.stiffness, system.penalty
    grouped = penalty.group_size > 1
    _begin(out, across, by_qr and not grouped)
    for j in range(penalty.slopes if grouped else 0):
        for k in range(j - j % penalty.group_size, j + 1):
            out[j, k] += (max(along[j], 1e-14 * across[j]) - across[j]) * unit[j] * unit[k]
    if by_qr and grouped:
        cholesky(out)
    _add_rows(system, system.matrix, system.roots, by_qr)
    return _finish(out, by_qr, system.columns.spare)


@helper
def _split_loose(problem: Problem, system: System) -> int:
    """List the loose columns and stiffen their ordinary copies; return how many there are.

    Those in a group with a corner stay as they are. `gives` is left with the loose copies' D⁻¹.
    """
    (along, across, _), gives, variances = (
        system.stiffness,
        system.columns.gives,
        problem.design.variances,
    )
    for j in range(gives.size):
        gives[j] = variances[j] / across[j]
    level, count = level_exceeded_by(gives, problem.design.n), 0
    for j in range(gives.size):
        if gives[j] > LOOSE * level and along[j] == across[j] and count < problem.design.n:
            system.loose[1 + count], gives[count] = j, 1 / across[j] - level / variances[j]
            along[j] = across[j] = variances[j] / level
            count += 1
    return count


@helper
def _loose_system(system: System) -> tuple[Vector, Table, Table]:
    """The loose columns' numbers, their entries after the wide factor's inverse, and their factor."""
    count = system.loose[0]
    whitened = view(system.memory, (count, len(system.factor)), np.float64)
    factor = view(system.memory[whitened.size :], (count, count), np.float64)
    return system.loose[1 : 1 + count], whitened, factor


@helper
def _factorise_wide(system: System, by_qr: bool) -> float:
    """W⁻¹ + XD⁻¹Xᵀ, and then the loose columns' system."""
    diagonal, spare, n = system.rows.change, system.columns.spare, len(system.factor)
    for i in range(n):
        diagonal[i] = _give(system.roots[i])
    _begin(system.factor, diagonal, by_qr)
    for j in range(spare.size):
        spare[j] = 1 / math.sqrt(system.stiffness.across[j])
    _add_rows(system, transposed(system.matrix), spare, by_qr)
    if system.penalty.group_size > 1:
        _add_group_directions(system, by_qr)
    least = _finish(system.factor, by_qr, spare)
    loose, whitened, factor = _loose_system(system)
    if loose.size == 0 or least == 0:
        return least
    for a in range(loose.size):
        spare[a] = 1 / system.columns.gives[a]
        for i in range(n):
            whitened[a, i] = entry(system.matrix, i, loose[a])
    solve_lower_rows(system.factor, whitened)
    _begin(factor, spare, by_qr)
    fill(diagonal, 1.0)
    listed = system.counting[: loose.size]
    add_weighted_gram(factor, MatrixView(whitened, True), diagonal, listed, system.panel, by_qr)
    return min(least, _finish(factor, by_qr, spare))


@helper
def _give(root: float) -> float:
    """An entry of W⁻¹, kept finite for a row that is left out."""
    return 1 / (root * root + 1e-150)


@helper
def _add_group_directions(system: System, by_qr: bool) -> None:
    """Each group is softer along its own direction, which adds one more column to XD^−½."""
    (along, across, unit), penalty, n = system.stiffness, system.penalty, len(system.factor)
    size, weights = penalty.group_size, system.columns.spare
    for j in range(penalty.slopes):
        weights[j] = unit[j] * math.sqrt(max(1 / along[j] - 1 / across[j], 0.0))
    for start in range(0, penalty.slopes, size * PANEL_ROWS):
        width = min((penalty.slopes - start + size - 1) // size, PANEL_ROWS)
        part = view(system.panel, (n, width), np.float64)
        for i in range(n):
            for k in range(width):
                total = 0.0
                for j in range(start + k * size, min(start + (k + 1) * size, penalty.slopes)):
                    total += weights[j] * entry(system.matrix, i, j)
                part[i, k] = total
        add_panel(system.factor, width, system.panel, by_qr)


@helper
def _add_inverse(system: System, x: Vector, out: Vector) -> None:
    """out += D⁻¹x."""
    (along, across, unit), penalty = system.stiffness, system.penalty
    for j in range(x.size):
        out[j] += x[j] / across[j]
    for first in range(0, penalty.slopes if penalty.group_size > 1 else 0, penalty.group_size):
        last, radial = group_at(penalty, first)[0], 0.0
        for j in range(first, last):
            radial += unit[j] * x[j] * (1 / along[j] - 1 / across[j])
        add(out[first:last], radial, unit[first:])


@helper
def solve_system(
    system: System, targets: Vector, force: Vector, out: Vector, fitted: Vector
) -> None:
    """Fill out = d and fitted = Xd, for the `force` h and the `targets` t, which are zero if empty."""
    roots, pending = system.roots, system.rows.pending
    fill(pending, 0.0)
    assign(pending[: targets.size], 1.0, targets)
    if out.size > roots.size:
        _solve_wide(system, force, out, fitted)
        return
    assign(out, 1.0, force)
    if targets.size:
        for i in range(roots.size):
            system.forces[i] = roots[i] * roots[i] * targets[i]
        multiply(transposed(system.matrix), 1.0, system.forces, out)
        add(out, 1.0, force)
    solve_factored(system.factor, out)
    multiply(system.matrix, 1.0, out, fitted)
    for i in range(roots.size):
        system.forces[i] = roots[i] * roots[i] * (pending[i] - fitted[i])


@helper
def _solve_wide(system: System, force: Vector, out: Vector, fitted: Vector) -> None:
    """By Woodbury's identity. Each further pass solves for what rounding has left undone."""
    pending, change, spare = system.rows.pending, system.rows.change, system.columns.spare
    loose, whitened, factor = _loose_system(system)
    loose_force = system.columns.loose_force[: loose.size]
    for a in range(loose.size):
        loose_force[a] = force[loose[a]]
    for vector in (out, fitted, system.forces):
        fill(vector, 0.0)
    if count_above(force, 0.0):
        _add_inverse(system, force, out)
        multiply(system.matrix, 1.0, out, fitted)
    for _ in range(system.passes[0]):
        combine(change, 1.0, pending, -1.0, fitted)
        solve_lower(system.factor, change, False)
        if loose.size:
            step = spare[: loose.size]
            multiply(MatrixView(whitened, False), 1.0, change, step)
            add(step, 1.0, loose_force)
            solve_factored(factor, step)
            for a in range(loose.size):
                out[loose[a]] += step[a]
                add(change, -step[a], whitened[a])
            fill(loose_force, 0.0)
        solve_lower(system.factor, change, True)
        for i in range(change.size):
            pending[i] -= _give(system.roots[i]) * change[i]
        add(system.forces, 1.0, change)
        multiply(transposed(system.matrix), 1.0, change, spare)
        _add_inverse(system, spare, out)
        multiply(system.matrix, 1.0, out, fitted)
