"""Setting a solver to work on a given matrix. All of it is compiled, so tiny fits stay quick."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from fastsim.designs.design import Design, Draw, explicit
from fastsim.designs.metric import Metric
from fastsim.jit.compiler import kernel, lean
from fastsim.jit.matrices import Matrix
from fastsim.jit.vectors import Table, Vector, count_above, dot, fill, padded
from fastsim.losses import Loss
from fastsim.losses.compiled import CompiledLoss, apply, compile_loss
from fastsim.losses.loops import Loop
from fastsim.penalties import Shrinkage
from fastsim.solvers import problem as problems
from fastsim.solvers.catalogue import SOLVERS, implementation
from fastsim.solvers.convergence import ITERATIONS, NON_FINITE, begin, status_of
from fastsim.solvers.problem import COLUMN_VECTORS, PROGRESS, ROW_VECTORS, Goal, Problem, Work
from fastsim.solvers.shrinkage import penalty_value


class Accuracy(NamedTuple):
    """The relative errors allowed in the coefficients and in the objective, and IRLS's steps."""

    coef: float
    objective: float
    steps: int


FULL = Accuracy(1e-7, 1e-10, SOLVERS["irls"].step_limit)


@dataclass
class Attempt:
    """A solver set up for one loss, penalty and shape of X."""

    solver: str
    step_limit: int
    accuracy: Accuracy
    loss: Loss
    shrinkage: Shrinkage
    shape: tuple[int, int]

    @cached_property
    def run(self) -> Callable[[Table, bool, Vector, Vector], tuple[int, int, float]]:
        """`_solve` with all but the arrays given. Nothing is compiled until this is asked for."""
        routine = implementation(self.solver, self.loss, self.shrinkage, *self.shape)
        set_up = (routine.address, explicit.address, routine.memory, self.step_limit)
        model: tuple[Any, ...] = (*compile_loss(self.loss), *self.shrinkage)
        return partial(_solve, *set_up, *self.accuracy[:2], *model)


@lean
def _column_variances(matrix: Matrix, out: Vector) -> float:
    """Each column's mean square, which stands in for Σ; returns their sum."""
    data = matrix.data
    fill(out, 0.0)
    for k in range(data.shape[0]):
        row = data[k]
        if matrix.flipped:
            out[k] = dot(row, row)
        else:
            for j in range(out.size):
                out[j] += row[j] * row[j]
    total = 0.0
    for j in range(out.size):
        out[j] = out[j] * out.size / data.size + 1e-300
        total += out[j]
    return total


@lean
def _run(solver: int, problem: Problem, work: Work) -> tuple[int, int, float]:
    metric, n = problem.design.metric, problem.design.n
    sizes = _column_variances(problem.design.matrix, metric.spectrum)
    if not (
        math.isfinite(sizes)
        and count_above(problem.noise, -1.0) - count_above(problem.noise, 1e308) == n
    ):
        return status_of(NON_FINITE), 0, math.nan
    fill(problem.truth, 0.0)
    begin(metric, problem.truth, work)
    status = problems.solve(solver, (problem, work))
    residual, values = work.rows[0, :n], work.rows[1, :n]
    problems.compute_residual(problem, work.coef, work.columns[0, : work.coef.size], residual)
    loss = apply(problem.loss, Loop.VALUE, residual, 0.0, values, values)[0] / n
    objective = loss + penalty_value(problem.shrinkage, work.coef)
    return status_of(status), int(work.progress[ITERATIONS]), objective


@kernel
def _solve(
    solver: int,
    products: int,
    memory: int,
    step_limit: int,
    distance: float,
    gap: float,
    loss_routine: int,
    parameters: Vector,
    kinked: bool,
    quadratic: bool,
    l1: float,
    l2: float,
    group_size: int,
    data: Table,
    flipped: bool,
    response: Vector,
    coef: Vector,
) -> tuple[int, int, float]:
    """Improve `coef` in place; return a `Status` value, the iterations and the objective.

    Numba reads plain arguments several times faster than it does NamedTuples.
    """
    n, p = response.size, coef.size
    columns = np.empty((COLUMN_VECTORS + 2, padded(p)))
    rows, numbers = np.empty((ROW_VECTORS, padded(n))), np.empty(memory)
    indices = np.empty(2 * max(n, p), np.int64)
    none, no_table = numbers[:0], rows[:0]
    metric = Metric(0, True, 0.0, 0, columns[0, :p], no_table, no_table)
    draw = Draw(0, 0.0, 0, n, 0.0, np.empty(0, np.uint64), indices, none, none, no_table)
    problem = Problem(
        Design(products, n, p, metric, Matrix(data, flipped), draw),
        CompiledLoss(loss_routine, parameters, kinked, quadratic),
        Shrinkage(l1, l2, min(group_size, p)),
        columns[1, :p],
        response,
        Goal(distance, gap, 0.0, step_limit, False, False),
    )
    progress, cancelled = np.zeros(PROGRESS), np.zeros(1)
    work = Work(coef, progress, none, rows, columns[2:], numbers, indices, cancelled)
    return _run(solver, problem, work)
