"""Fits at falling values of λ, each started from the last.

Reading X is most of a check, so a solver that keeps up with the path runs ahead, and one product
then checks several fits. The first that fails goes to the driver, and those after it are redone.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastsim.jit.compiler import helper
from fastsim.jit.rows import cross_dots
from fastsim.jit.system import view
from fastsim.jit.vectors import Table, Vector, add, assign, dot, fill, padded, record_dtype
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.penalties.compiled import penalty_value
from fastsim.solve.check import judge
from fastsim.solve.driver import UNEQUIPPED, call_driver, run_unchecked
from fastsim.solve.problem import Problem, compute_residual, with_penalty
from fastsim.solve.progress import measure
from fastsim.solve.workspace import Workspace
from fastsim.status import Status

OUTCOME = record_dtype(
    status=int, rung=int, iterations=int, objective=float, backward_error=float, has_scores=bool
)
MOST_AHEAD = 36
# Scores count as a mix of earlier ones if that leaves this share of `tol`, beside their length. The
# backward error is then off by no more than that, which is a twentieth of its limit.
_LEFT_OVER = 0.5


class Fits(NamedTuple):
    """A row for each λ: any start, the fit, its residuals in every row of X, and its `OUTCOME`."""

    lams: Vector
    starts: Table
    coefs: Table
    residuals: Table
    outcomes: Vector


@helper
def outcome_of(problem: Problem, work: Workspace, status: int, out: Any) -> None:
    """Fill an `OUTCOME` for the fit that has just been checked."""
    progress, spare = work.progress, work.turned
    total = apply(problem.loss, Loop.VALUE, problem.kept, work.residual, 0.0, spare, spare)[0]
    out.objective = total / problem.n_kept + penalty_value(problem.penalty, work.coef)
    out.status, out.rung, out.iterations = status, progress.rung, progress.iterations
    out.backward_error, out.has_scores = progress.backward_error, progress.has_scores


@helper
def keep(problem: Problem, work: Workspace, status: int, fits: Fits, index: int) -> None:
    """Copy out the fit that has just been checked."""
    outcome_of(problem, work, status, fits.outcomes[index])
    assign(fits.coefs[index], 1.0, work.coef)
    assign(fits.residuals[index], 1.0, work.residual)


@helper
def resume(unit: Problem, work: Workspace, fits: Fits, index: int) -> Problem:
    """Put one of the fits back in the workspace; return its problem."""
    assign(work.coef, 1.0, fits.coefs[index])
    assign(work.error, 1.0, fits.coefs[index])
    work.progress.iterations = fits.outcomes[index].iterations
    work.progress.rung, work.progress.has_scores = fits.outcomes[index].rung, False
    problem = _at(unit, fits.lams[index])
    measure(problem, work)
    return problem


@helper
def _at(unit: Problem, lam: float) -> Problem:
    return with_penalty(unit, lam * unit.penalty.l1, lam * unit.penalty.l2, unit.penalty.weights)


@helper
def ahead_size(n: int, p: int) -> int:
    """The numbers of memory that `follow` needs."""
    return 8 + MOST_AHEAD * (2 * n + padded(p) + MOST_AHEAD + 1)


@helper
def follow(
    driver: int, unit: Problem, ladder: Vector, work: Workspace, fits: Fits, memory: Vector
) -> bool:
    """Fill in the fits, from a start that is checked first; False if a solver is not compiled.

    The `unit` problem has λ = 1 and a truth of zero.
    """
    # Among many more columns than rows, one that is not watched soon enters.
    index, claimed = 0, True
    ahead = MOST_AHEAD // 2 if unit.design.n > unit.design.p else 3
    while True:
        problem = _at(unit, fits.lams[index])
        if len(fits.starts):
            for vector in (work.coef, work.error):
                assign(vector, 1.0, fits.starts[index])
            claimed = False
        status = call_driver(driver, (problem, ladder, work, claimed))
        if status == UNEQUIPPED:
            return False
        keep(problem, work, status, fits, index)
        index, claimed, passing = index + 1, False, work.spaces.size > 0
        work.progress.iterations = work.progress.rung = 0
        while passing and index < fits.lams.size:
            stop = min(index + ahead, fits.lams.size)
            reached = _run_ahead(unit, ladder, work, fits, index, stop)
            index = _check_together(unit, work, fits, index, reached, memory)
            passing = index == stop
            ahead = min(ahead + ahead // 2 + 1, MOST_AHEAD) if passing else max(ahead // 2, 1)
        if index == fits.lams.size:
            return True


@helper
def _run_ahead(
    unit: Problem, ladder: Vector, work: Workspace, fits: Fits, first: int, stop: int
) -> int:
    """Leave the first solver's claims in the fits; return where they end."""
    for index in range(first, stop):
        work.progress.iterations = work.progress.rung = 0
        if not run_unchecked(_at(unit, fits.lams[index]), ladder, work):
            return index
        assign(fits.coefs[index], 1.0, work.coef)
        fits.outcomes[index].iterations, fits.outcomes[index].rung = work.progress.iterations, 0
    return stop


@helper
def _span(vectors: Table, basis: Table, mixes: Table, slack: float) -> int:
    """Find how few orthogonal rows of the `basis` the vectors are `mixes` of, to within `slack`.

    Between the points at which the active set changes, a path's scores lie on one line.
    """
    rank = 0
    for k in range(len(vectors)):
        left = basis[rank]
        assign(left, 1.0, vectors[k])
        fill(mixes[k], 0.0)
        for _ in range(2):
            for a in range(rank):
                share = dot(basis[a], left)
                mixes[k, a] += share
                add(left, -share, basis[a])
        length = math.sqrt(dot(left, left))
        if not length <= slack * math.sqrt(dot(vectors[k], vectors[k])):
            assign(left, 1 / length, left)
            mixes[k, rank], rank = length, rank + 1
    return rank


@helper
def _check_together(
    unit: Problem, work: Workspace, fits: Fits, first: int, stop: int, memory: Vector
) -> int:
    """Keep the claims before the first that fails; leave that in the workspace, and say which."""
    (p, n), count = unit.design.matrix.data.shape, stop - first
    start = -np.int64(memory.ctypes.data) % 64 // 8
    scores = view(memory[start:], (count, n), np.float64)
    basis = view(memory[start + scores.size :], (count, n), np.float64)
    pulls = view(memory[start + 2 * count * n :], (count, padded(p)), np.float64)
    rest = memory[start + 2 * count * n + pulls.size :]
    mixes, curvatures = view(rest, (count, count), np.float64), rest[count * count :]
    for k in range(count):
        residual = fits.residuals[first + k]
        compute_residual(unit, fits.coefs[first + k], residual)
        sums = apply(unit.loss, Loop.DERIVATIVES, unit.kept, residual, 0.0, scores[k], work.turned)
        curvatures[k] = sums[0] / unit.n_kept
    rank = _span(scores, basis, mixes, _LEFT_OVER * unit.goal.tol)
    cross_dots(basis[:rank], unit.design.matrix.data, pulls)
    for k in range(count):
        problem = resume(unit, work, fits, first + k)
        assign(work.residual, 1.0, fits.residuals[first + k])
        fill(work.pull, 0.0)
        for a in range(min(k + 1, rank)):
            if mixes[k, a] != 0:
                add(work.pull, mixes[k, a], pulls[a])
        if not judge(problem, work, scores[k], curvatures[k], 0.0) <= 1:
            return first + k
        outcome_of(problem, work, Status.CONVERGED.value, fits.outcomes[first + k])
    return stop
