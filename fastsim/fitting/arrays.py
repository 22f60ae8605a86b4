"""Handing given arrays to the driver. Nearly all of it is compiled, so tiny fits stay quick."""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from fastsim.designs.given import explicit, given_design
from fastsim.jit.compiler import helper, inlined, kernel
from fastsim.jit.matrices import MatrixView, as_matrix, column_squares
from fastsim.jit.system import view
from fastsim.jit.vectors import (
    LANES,
    Table,
    Vector,
    assign,
    count_above,
    fill,
    record_dtype,
    sum_of,
)
from fastsim.losses import Loss
from fastsim.losses.compiled import CompiledLoss, compile_loss
from fastsim.penalties import Shrinkage
from fastsim.penalties.compiled import CompiledPenalty
from fastsim.solve.driver import RUNG, UNEQUIPPED, begin, call_driver, compiling, drive, rung_table
from fastsim.solve.policy import Rung, given_ladder
from fastsim.solve.problem import Goal, Problem
from fastsim.solve.profile import given_profile
from fastsim.solve.sequence import OUTCOME, outcome_of
from fastsim.solve.workspace import lay_out, workspace_size
from fastsim.status import Status

_NONE = np.empty(0)
_NO_MASK = np.empty(0, bool)
_RUNG_BYTES = RUNG.itemsize


class Accuracy(NamedTuple):
    """The relative errors allowed in the fitted values and in the objective, and IRLS's steps."""

    tol: float
    gap: float
    steps: int


FULL = Accuracy(tol=1e-7, gap=1e-10, steps=300)
# A least-squares solve is refined until it is about as good as a QR factorisation's.
_LINEAR_DISTANCE = 1e-13


@dataclass(frozen=True, eq=False)
class Objective:
    """What to minimise. With an `intercept`, the last column of X is free of the penalty."""

    loss: Loss
    shrinkage: Shrinkage
    intercept: bool
    weights: Vector | None = None
    set_ups: dict[Any, _SetUp] = field(default_factory=dict, init=False)


class Solution(NamedTuple):
    """A fit, with its `Status` value. `scores` are the solver's dual variables, if it has any.

    A reduction that has found the sums of `squares` of X's columns passes them on.
    """

    coef: Vector
    status: int
    iterations: int
    objective: float
    backward_error: float
    solver: str
    scores: Vector
    squares: Vector = _NONE


NO_START = Solution(_NONE, Status.STEP_LIMIT.value, 0, math.nan, math.nan, "none", _NONE)

# Numba reads one plain array many times faster than it does a tuple or an array of records.
SETTINGS = record_dtype(
    driver=int,
    products=int,
    memory=int,
    lasting=int,
    zeros=int,
    loss=int,
    kinked=bool,
    quadratic=bool,
    l1=float,
    l2=float,
    group_size=int,
    slopes=int,
    tol=float,
    distance=float,
    gap=float,
)


class Request(NamedTuple):
    """How an X of this shape is to be fitted: once, or `along_path` at many values of λ."""

    shape: tuple[int, ...]
    solver: str
    accuracy: Accuracy
    gives_way: bool = False
    along_path: bool = False


class _SetUp(NamedTuple):
    """The solvers for one objective and shape of X, of which so many are `equipped`."""

    rungs: list[Rung]
    equipped: int
    arguments: tuple[Vector, Vector, Vector]


def solve_arrays(
    X: Table,
    y: Vector,
    objective: Objective,
    solver: str,
    accuracy: Accuracy,
    start: Solution = NO_START,
    gives_way: bool = False,
    kept: Vector = _NO_MASK,
) -> Solution:
    """Fit the rows `kept`, or all, from a start that is checked first if it claims convergence.

    A fit that `gives_way` ends unconverged as soon as X proves ill-conditioned. `y` must be
    contiguous and writable, or a second kernel is compiled.
    """
    key, (data, flipped) = (X.shape, solver, accuracy, gives_way, False), as_matrix(X)
    weights = _NONE if objective.weights is None else objective.weights
    claimed = start.status == Status.CONVERGED.value
    set_up = set_up_for(objective, key, int(not claimed))
    coef, scores = np.empty(X.shape[1]), np.empty(len(y))
    given = weights, kept, start.coef, start.scores, start.squares
    while True:
        found = _solve(*set_up.arguments, data, flipped, y, given, claimed, (coef, scores))
        status, level, steps, value, error, has_scores = found
        if status != UNEQUIPPED:
            break
        set_up = set_up_for(objective, key, set_up.equipped + 1)
    solver = set_up.rungs[level].solver if steps else start.solver
    steps += start.iterations
    return Solution(coef, status, steps, value, error, solver, scores if has_scores else _NONE)


def set_up_for(objective: Objective, key: Any, equipped: int) -> _SetUp:
    """Compiles the solvers of at least the first so many rungs."""
    if (known := objective.set_ups.get(key)) and known.equipped >= equipped:
        return known
    (_, p), _, accuracy, _, _ = key
    loss, (l1, l2, group_size) = compile_loss(objective.loss), objective.shrinkage
    slopes = p - objective.intercept
    kind = Shrinkage(float(l1 > 0), float(l2 > 0), min(group_size, slopes or 1))
    rungs = _ladder(objective.loss, kind, objective.intercept, Request(*key))
    distance = accuracy.tol
    if loss.quadratic and not kind.selects and rungs[0].solver == "irls":
        distance = _LINEAR_DISTANCE
    with compiling(rungs[:equipped]):
        products = explicit.address
    routines = (
        drive.address,
        products,
        max(rung.method.memory for rung in rungs[: equipped or 1]),
        *rungs[0].method[2:],
    )
    model = loss.routine, loss.kinked, loss.quadratic, l1, l2, kind.group_size, slopes
    settings = np.array([(*routines, *model, accuracy.tol, distance, accuracy.gap)], SETTINGS)
    table = rung_table(rungs, equipped, len(rungs))
    if len(objective.set_ups) > 256:
        objective.set_ups.clear()
    arguments = settings.view(np.int64), table.view(np.int64), loss.parameters
    objective.set_ups[key] = set_up = _SetUp(rungs, equipped, arguments)
    return set_up


@lru_cache(maxsize=256)
def _ladder(loss: Loss, kind: Shrinkage, intercept: bool, request: Request) -> list[Rung]:
    (n, p), solver, accuracy, gives_way, along_path = request
    fit = given_profile(n, p - intercept, loss, kind, intercept, accuracy.tol)
    *rungs, last = given_ladder(fit, solver, along_path)
    return [*rungs, last._replace(step_limit=accuracy.steps, gives_way=gives_way)]


@kernel
def _solve(
    settings: Vector,
    rungs: Vector,
    parameters: Vector,
    data: Table,
    flipped: bool,
    y: Vector,
    given: tuple[Vector, ...],
    claimed: bool,
    out: tuple[Vector, Vector],
) -> tuple[Any, ...]:
    """Fill in the fit and its scores, and return its `OUTCOME`."""
    set_up = view(settings, 1, SETTINGS)[0]
    numbers = np.empty(LANES + memory_size(set_up, y.size, out[0].size))
    plan, matrix = (set_up, rungs, parameters), MatrixView(data, flipped)
    return _solve_in(numbers, plan, matrix, y, given, claimed, out)


@helper
def _solve_in(
    numbers: Vector, plan: Any, matrix: MatrixView, y: Vector, given: Any, claimed: bool, out: Any
) -> tuple[Any, ...]:
    (coef, scores), found = out, view(numbers, 1, OUTCOME)[0]
    problem, ladder, work, finite = posed(numbers[LANES:], plan, matrix, y, given)
    if not finite:
        fill(coef, math.nan)
        return Status.NON_FINITE.value, 0, 0, math.nan, math.nan, False
    status = call_driver(plan[0].driver, (problem, ladder, work, claimed))
    assign(coef, 1.0, work.coef)
    assign(scores[: y.size * work.progress.has_scores], 1.0, work.scores)
    outcome_of(problem, work, status, found)
    measured = found.objective, found.backward_error, found.has_scores
    return (found.status, found.rung, found.iterations) + measured  # noqa: RUF005


@helper
def memory_size(set_up: Any, n: int, p: int) -> int:
    """The numbers that `posed` needs."""
    return set_up.lasting + 3 * p + n // 8 + 2 + workspace_size(n, p, set_up.memory)


@inlined
def posed(numbers: Vector, plan: Any, matrix: MatrixView, y: Vector, given: Any) -> Any:
    """The problem, its ladder, a workspace that holds the start, and whether the data are finite.

    Each of the arrays `given` may be empty, for none.
    """
    (set_up, rungs, parameters), (weights, kept, coef, scores, squares) = plan, given
    n, p = y.size, matrix.data.size // y.size
    lasting, numbers = numbers[: set_up.lasting], numbers[set_up.lasting :]
    fill(lasting[: set_up.zeros], 0.0)
    truth, variances, usual = numbers[:p], numbers[p : 2 * p], numbers[2 * p : 3 * p]
    cancelled, every_row = numbers[3 * p : 3 * p + 1], view(numbers[3 * p + 1 :], n, np.bool_)
    no_trace = view(truth, (2, 0), np.float64)
    work = lay_out(numbers[3 * p + n // 8 + 2 :], n, p, lasting, no_trace, cancelled)
    fill(numbers[: 3 * p + 1], 0.0)
    fill(usual[: set_up.slopes if set_up.l1 + set_up.l2 > 0 else p], 1.0)
    fill(every_row, True)
    if squares.size:
        assign(variances, 1.0, squares)
    else:
        column_squares(matrix, variances)
    finite = math.isfinite(sum_of(variances)) and count_above(y, -1.0) - count_above(y, 1e308) == n
    for j in range(p):
        variances[j] = variances[j] / n or 1.0
    for vector in (work.coef, work.error):
        assign(vector, 1.0, coef if coef.size else truth)
    assign(work.scores[: scores.size], 1.0, scores)

    kept, weights = kept if kept.size else every_row, weights if weights.size else usual
    problem = Problem(
        given_design(set_up.products, matrix, variances),
        CompiledLoss(set_up.loss, parameters, set_up.kinked, set_up.quadratic),
        CompiledPenalty(set_up.l1, set_up.l2, set_up.group_size, set_up.slopes, weights),
        truth,
        y,
        kept,
        count_above(view(kept, n, np.uint8), 0.0),
        Goal(set_up.tol, False, set_up.distance, set_up.gap, 0, False),
    )
    begin(problem, work)
    work.progress.has_scores = scores.size > 0
    return problem, view(rungs, 8 * rungs.size // _RUNG_BYTES, RUNG), work, finite
