"""The memory that a fit works in, laid out in the same way for `fit` and for the simulator."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload_attribute

from fastsim.jit.compiler import INLINED, MATRIX, VECTOR, helper, record_type
from fastsim.jit.system import row_namer, view
from fastsim.jit.vectors import LANES, Table, Vector, padded, record_dtype

PROGRESS = record_dtype(
    iterations=int,
    started=int,
    # eᵀΣe, its last change, the size of its recent changes, and the share of each that recurs.
    squared_error=float,
    change=float,
    drift=float,
    persistence=float,
    # The length to which distances from the minimiser are relative, and a typical response.
    scale=float,
    typical=float,
    # The relative distance that a solver believed to be left when it last stopped.
    claim=float,
    # Whether the solver has left its dual variables in `scores`, and the step they were taken with.
    has_scores=bool,
    prox_step=float,
    # What the driver found: the last rung of the ladder that ran, and the check's result.
    rung=int,
    backward_error=float,
)
SCRATCH_VECTORS = 14


class Workspace(NamedTuple):
    """A solver starts from `coef` and leaves its answer there, with `error` = coef − truth.

    Each of the two keeps digits that the other may lack. The check leaves the fit's `residual` and
    the `pull` of its scores on each column. `turned` is the response to a triangular design.
    The rows of `trace` get eᵀΣe and the clock's ticks, after each iteration. `rows`, `columns`,
    `spare`, `memory` and `indices` are scratch, while `spaces` lasts from one fit to the next.
    Another thread may set `cancelled[0]` to cut the fit short.
    """

    header: Vector
    coef: Vector
    error: Vector
    scores: Vector
    residual: Vector
    pull: Vector
    turned: Vector
    rows: Table
    columns: Table
    spare: Vector
    indices: Vector
    memory: Vector
    spaces: Vector
    trace: Table
    cancelled: Vector

    @property
    def progress(self) -> Any:
        """The `PROGRESS` record, which is kept in the header."""
        return view(self.header, 1, PROGRESS)[0]


# Numba knows no properties, and cannot return a tuple that holds a record.
@overload_attribute(types.NamedTuple, "progress", jit_options=INLINED, strict=False)
def _progress(work: Any) -> Any:
    return Workspace.progress.fget if work.instance_class is Workspace else None  # type: ignore[attr-defined]


WORKSPACE = record_type(
    Workspace,
    **dict.fromkeys(Workspace._fields, VECTOR)
    | {"rows": MATRIX, "columns": MATRIX, "trace": MATRIX, "indices": types.int64[::1]},
)


def scratch_names(names: Any) -> Any:
    """A function that gives the vectors of `rows` or `columns` the names of a NamedTuple class."""
    assert len(names._fields) <= SCRATCH_VECTORS
    return row_namer(names)


@helper
def workspace_size(n: int, p: int, memory: int) -> int:
    """The numbers that `lay_out` needs for an n × p problem, whose solvers need `memory` more."""
    return 3 * LANES + (SCRATCH_VECTORS + 6) * (padded(n) + padded(p)) + memory


@helper
def lay_out(
    numbers: Vector, n: int, p: int, spaces: Vector, trace: Table, cancelled: Vector
) -> Workspace:
    """A workspace in unset memory. Its vectors start on cache lines, at fixed distances."""
    start = -np.int64(numbers.ctypes.data) % 64 // 8
    header, start = numbers[start : start + 2 * LANES], start + 2 * LANES
    rows = view(numbers[start:], (3 + SCRATCH_VECTORS, padded(n)), np.float64)
    columns = view(numbers[start + rows.size :], (4 + SCRATCH_VECTORS, padded(p)), np.float64)
    start += rows.size + columns.size
    indices = view(numbers[start:], 2 * (padded(n) + padded(p)), np.int64)
    return Workspace(
        header=header,
        coef=columns[0, :p],
        error=columns[1, :p],
        scores=rows[0, :n],
        residual=rows[1, :n],
        pull=columns[3, :p],
        turned=rows[2, :n],
        rows=rows[3:],
        columns=columns[4:],
        spare=columns[2, :p],
        indices=indices,
        memory=numbers[start + indices.size :],
        spaces=spaces,
        trace=trace,
        cancelled=cancelled,
    )
