"""What a solver is given, and the memory that it works in."""

from typing import NamedTuple

import numpy as np
from numba.core import types

from fastsim.designs.design import DESIGN, Design, multiply
from fastsim.jit.compiler import MATRIX, VECTOR, Interface, lean, record_type
from fastsim.jit.vectors import Table, Vector, aligned, assign, combine, dot, padded
from fastsim.losses.compiled import COMPILED_LOSS, CompiledLoss
from fastsim.penalties import Shrinkage


class Goal(NamedTuple):
    """When to stop.

    `distance` bounds ‖b − b̂‖/‖b − truth‖ in Σ's norm, and `gap` the objective's relative excess.
    `rounding` is the relative error of a product with X. A `hasty` solver quits as soon as it
    foresees passing the step limit. Random-matrix laws may be used only if X is `random`.
    """

    distance: float
    gap: float
    rounding: float
    step_limit: int
    hasty: bool
    random: bool


class Problem(NamedTuple):
    """The response is X·truth + noise, and b is measured from the penalty's centre.

    Keeping the two parts apart lets residuals be formed without cancellation. Solvers use the
    truth for nothing else but judging accuracy; for a user's own data it is zero. The noise has
    one entry for each row that the design shows, which for a triangular one may be fewer than n.
    """

    design: Design
    loss: CompiledLoss
    shrinkage: Shrinkage
    truth: Vector
    noise: Vector
    goal: Goal


class Work(NamedTuple):
    """A solver starts from `coef` and leaves its answer there.

    `rows` and `columns` are scratch vectors of length n and p. `progress` is kept by
    `convergence`, `trace` gets ‖b − truth‖² after each iteration, and `memory` and `indices` are
    for solvers that factorise. Another thread may set `cancelled[0]` to cut the fit short.
    """

    coef: Vector
    progress: Vector
    trace: Vector
    rows: Table
    columns: Table
    memory: Vector
    indices: Vector
    cancelled: Vector


PROBLEM = record_type(
    Problem,
    design=DESIGN,
    loss=COMPILED_LOSS,
    shrinkage=record_type(Shrinkage),
    truth=VECTOR,
    noise=VECTOR,
    goal=record_type(Goal),
)
WORK = record_type(
    Work,
    coef=VECTOR,
    progress=VECTOR,
    trace=VECTOR,
    rows=MATRIX,
    columns=MATRIX,
    memory=VECTOR,
    indices=types.int64[::1],
    cancelled=VECTOR,
)

# A solver returns one of the outcomes in `convergence`.
SOLVER = Interface(types.int64, PROBLEM, WORK)
solve = SOLVER.call

PROGRESS = 7
ROW_VECTORS = 12
COLUMN_VECTORS = 14


def new_work(n: int, p: int, memory: int, trace_length: int, cancelled: Vector) -> Work:
    """Room for a solver of an n × p problem that needs `memory` more numbers."""
    columns = aligned((COLUMN_VECTORS + 1, padded(max(p, 4))))
    return Work(
        coef=columns[0, :p],
        progress=np.zeros(PROGRESS),
        trace=np.empty(trace_length),
        rows=aligned((ROW_VECTORS, padded(n))),
        columns=columns[1:],
        memory=aligned(memory),
        indices=np.empty(2 * max(n, p) if memory else 0, np.int64),
        cancelled=cancelled,
    )


@lean
def compute_residual(problem: Problem, coef: Vector, scratch: Vector, out: Vector) -> None:
    """out = response − X·coef."""
    combine(scratch, 1.0, problem.truth, -1.0, coef)
    if dot(scratch, scratch) == 0:
        assign(out, 1.0, problem.noise)
        return
    multiply(problem.design, scratch, out)
    for i in range(out.size):
        out[i] += problem.noise[i]
