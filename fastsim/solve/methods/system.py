"""The memory of a weighted least-squares system, with rows' weights W and a stiffness D."""

from typing import NamedTuple

import numpy as np

from fastsim.jit.compiler import helper
from fastsim.jit.factors import add_gram, add_weighted_gram
from fastsim.jit.matrices import MatrixView
from fastsim.jit.system import view
from fastsim.jit.vectors import Table, Vector, extremes
from fastsim.penalties.compiled import CompiledPenalty
from fastsim.solve.catalogue import PANEL_VECTORS
from fastsim.solve.problem import Problem
from fastsim.solve.workspace import Workspace, scratch_names


class SystemRows(NamedTuple):
    """`roots` is √W."""

    roots: Vector
    forces: Vector
    pending: Vector
    change: Vector


class SystemColumns(NamedTuple):
    """In each group, D is `along` in the direction `unit` and `across` at right angles to it.

    A wide system holds D⁻¹ as `give` on the diagonal plus, in each group, the square of `radial`.
    `slack` is the root of what a loose column gives beyond that.
    """

    along: Vector
    across: Vector
    unit: Vector
    force: Vector
    give: Vector
    radial: Vector
    slack: Vector
    spare: Vector


_rows, _columns = scratch_names(SystemRows), scratch_names(SystemColumns)
# The scratch vectors that a system takes from the start of each table.
SYSTEM_ROWS, SYSTEM_COLUMNS = len(SystemRows._fields), len(SystemColumns._fields)


class System(NamedTuple):
    """`loose` lists `n_loose[0]` directions of a wide system, and `memory` is for theirs."""

    matrix: MatrixView
    penalty: CompiledPenalty
    rows: SystemRows
    columns: SystemColumns
    factor: Table
    counting: Vector
    loose: Vector
    n_loose: Vector
    panel: Vector
    memory: Vector


@helper
def new_system(problem: Problem, work: Workspace) -> System:
    """The smaller system, unset."""
    n, p, indices = problem.design.n, problem.design.p, work.indices
    side = min(n, p)
    factor = view(work.memory, (side, side), np.float64)
    for j in range(2 * side):
        indices[j] = j
    return System(
        matrix=problem.design.matrix,
        penalty=problem.penalty,
        rows=_rows(work.rows, n),
        columns=_columns(work.columns, p),
        factor=factor,
        counting=indices[: 2 * side],
        loose=indices[2 * side : 4 * side],
        n_loose=indices[4 * side :],
        panel=work.memory[factor.size :],
        memory=work.memory[factor.size + 2 * side * PANEL_VECTORS :],
    )


@helper
def add_rows(system: System, matrix: MatrixView, roots: Vector, by_qr: bool) -> None:
    """Take the rows of a matrix, scaled by these roots, into the system's factor."""
    (least, most), every = extremes(roots), system.counting[: len(system.factor)]
    if least == most and not by_qr:
        add_gram(system.factor, most * most, matrix)
    else:
        add_weighted_gram(system.factor, matrix, roots, every, system.panel, by_qr)
