"""A wide least-squares system, solved for the rows' forces through W⁻¹ + XD⁻¹Xᵀ.

That would lose every digit beside a direction that D barely holds, such as an intercept's. So the
give of such *loose* directions is taken out of D⁻¹, and they get a small tall system of their own.
"""

import math

import numpy as np

from fastsim.jit.compiler import helper
from fastsim.jit.factors import (
    PANEL_ROWS,
    add_panel,
    add_weighted_gram,
    finish_factor,
    solve_factored,
    solve_lower,
    solve_lower_rows,
    start_factor,
)
from fastsim.jit.matrices import MatrixView, entry, multiply, transposed
from fastsim.jit.system import view
from fastsim.jit.vectors import (
    Table,
    Vector,
    add,
    combine,
    count_above,
    dot,
    fill,
    level_exceeded_by,
    weighted_squares,
)
from fastsim.penalties.compiled import group_at
from fastsim.solve.methods.system import System, add_rows
from fastsim.solve.problem import Problem

# A direction is loose if it gives this many times more than the nth loosest column.
LOOSE = 1e4


@helper
def split_loose(problem: Problem, system: System) -> None:
    """Invert D, and list the loose directions: column j as j, and the group from j as p + j."""
    along, across, unit, _, give, radial, slack, ratios = system.columns
    penalty, variances, p, count = system.penalty, problem.design.variances, give.size, 0
    for j in range(p):
        give[j], ratios[j], radial[j] = 1 / across[j], variances[j] / across[j], 0.0
    level = level_exceeded_by(ratios, problem.design.n)
    for j in range(p):
        if ratios[j] > LOOSE * level and count < problem.design.n:
            give[j], slack[j] = level / variances[j], math.sqrt(give[j] - level / variances[j])
            system.loose[count], count = j, count + 1
    for first in range(0, penalty.slopes if penalty.group_size > 1 else 0, penalty.group_size):
        last, left = group_at(penalty, first)[0], 1e-300
        for j in range(first, last):
            left += unit[j] * unit[j] * along[j] / across[j]
        for j in range(first, last):  # By Sherman and Morrison's formula.
            radial[j] = unit[j] / across[j] * math.sqrt(max(across[j] - along[j], 0.0) / left)
        ratio = weighted_squares(radial[first:], variances[first:last])
        if ratio > LOOSE * level and count < system.loose.size:
            system.loose[count], count = p + first, count + 1
            for j in range(first, last):
                unit[j], radial[j] = radial[j], 0.0
    system.n_loose[0] = count


@helper
def _loose_direction(system: System, place: int) -> tuple[int, Vector]:
    """Where a loose direction starts, and its entries. Its length makes its stiffness one."""
    columns, listed = system.columns, system.loose[place]
    if listed < columns.give.size:
        return listed, columns.slack[listed : listed + 1]
    first = listed - columns.give.size
    return first, columns.unit[first : group_at(system.penalty, first)[0]]


@helper
def _loose_system(system: System) -> tuple[Table, Table]:
    """The loose directions' fitted values after the wide factor's inverse, and their factor."""
    count = system.n_loose[0]
    whitened = view(system.memory, (count, len(system.factor)), np.float64)
    return whitened, view(system.memory[whitened.size :], (count, count), np.float64)


@helper
def _fitted(matrix: MatrixView, row: int, first: int, direction: Vector) -> float:
    total = 0.0
    for j in range(direction.size):
        total += direction[j] * entry(matrix, row, first + j)
    return total


@helper
def _row_give(root: float) -> float:
    """An entry of W⁻¹, kept finite for a row that is left out."""
    return 1 / (root * root + 1e-150)


@helper
def factorise_wide(system: System, by_qr: bool) -> float:
    """Factorise W⁻¹ + XD⁻¹Xᵀ and then the loose system; return the worse conditioning."""
    diagonal, spare, n = system.rows.change, system.columns.spare, len(system.factor)
    for i in range(n):
        diagonal[i] = _row_give(system.rows.roots[i])
    start_factor(system.factor, diagonal, by_qr)
    for j in range(spare.size):
        spare[j] = math.sqrt(system.columns.give[j])
    add_rows(system, transposed(system.matrix), spare, by_qr)
    _add_radial_columns(system, by_qr)
    least, (whitened, factor) = finish_factor(system.factor, by_qr, spare), _loose_system(system)
    if len(factor) == 0 or least == 0:
        return least
    for a in range(len(factor)):
        first, direction = _loose_direction(system, a)
        for i in range(n):
            whitened[a, i] = _fitted(system.matrix, i, first, direction)
    solve_lower_rows(system.factor, whitened)
    ones = system.memory[whitened.size + factor.size :][: 2 * n]
    fill(ones, 1.0)
    start_factor(factor, ones, by_qr)
    every = system.counting[: len(factor)]
    add_weighted_gram(factor, MatrixView(whitened, True), ones[:n], every, system.panel, by_qr)
    return min(least, finish_factor(factor, by_qr, ones))


@helper
def _add_radial_columns(system: System, by_qr: bool) -> None:
    """Each group is softer along its own direction, which adds one more column to XD^−½."""
    size, slopes, n = system.penalty.group_size, system.penalty.slopes, len(system.factor)
    for start in range(0, slopes if size > 1 else 0, size * PANEL_ROWS):
        width = min((slopes - start + size - 1) // size, PANEL_ROWS)
        part = view(system.panel, (n, width), np.float64)
        for i in range(n):
            for k in range(width):
                first = start + k * size
                radial = system.columns.radial[first : min(first + size, slopes)]
                part[i, k] = _fitted(system.matrix, i, first, radial)
        add_panel(system.factor, width, system.panel, by_qr)


@helper
def _add_give(system: System, force: Vector, out: Vector) -> None:
    """out += D⁻¹·force, without the loose directions' share."""
    give, radial, penalty = system.columns.give, system.columns.radial, system.penalty
    for j in range(force.size):
        out[j] += give[j] * force[j]
    for first in range(0, penalty.slopes if penalty.group_size > 1 else 0, penalty.group_size):
        part = slice(first, group_at(penalty, first)[0])
        add(out[part], dot(radial[part], force[part]), radial[part])


@helper
def solve_wide(system: System, passes: int, out: Vector, fitted: Vector) -> None:
    """Each further pass solves for what rounding has left undone."""
    (roots, forces, pending, change), (whitened, factor) = system.rows, _loose_system(system)
    force, spare = system.columns.force, system.columns.spare
    steps = system.memory[whitened.size + factor.size :][: len(factor)]
    for i in range(roots.size):
        pending[i], forces[i], fitted[i] = forces[i] * _row_give(roots[i]), 0.0, 0.0
    fill(out, 0.0)
    if count_above(force, 0.0):
        _add_give(system, force, out)
        multiply(system.matrix, 1.0, out, fitted)
    for done in range(passes):
        combine(change, 1.0, pending, -1.0, fitted)
        solve_lower(system.factor, change, False)
        for a in range(steps.size):
            first, direction = _loose_direction(system, a)
            steps[a] = dot(change, whitened[a]) + (0.0 if done else dot(direction, force[first:]))
        solve_factored(factor, steps)
        for a in range(steps.size):
            first, direction = _loose_direction(system, a)
            add(out[first : first + direction.size], steps[a], direction)
            add(change, -steps[a], whitened[a])
        solve_lower(system.factor, change, True)
        for i in range(change.size):
            pending[i] -= _row_give(roots[i]) * change[i]
        add(forces, 1.0, change)
        multiply(transposed(system.matrix), 1.0, change, spare)
        _add_give(system, spare, out)
        multiply(system.matrix, 1.0, out, fitted)
