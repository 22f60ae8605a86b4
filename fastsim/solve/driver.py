"""The one driver: it takes a problem up a ladder of solvers until a fit passes the check."""

import math
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numba
import numpy as np
from numba.core import types

from fastsim.designs.completion import written_out
from fastsim.jit.ahead import compiling_ahead
from fastsim.jit.compiler import Interface, helper
from fastsim.jit.system import clock, view
from fastsim.jit.vectors import Vector, dot, fill, record_dtype, typical_size
from fastsim.solve.check import check
from fastsim.solve.policy import Rung
from fastsim.solve.problem import PROBLEM, SOLVER, Goal, Problem
from fastsim.solve.progress import (
    ARRIVED,
    NON_FINITE,
    STALLED,
    STEP_LIMIT,
    measure,
    start_at_centre,
)
from fastsim.solve.workspace import WORKSPACE, Workspace

# A `Rung` for compiled code. A `solver` of zero is not compiled yet, and a step limit of zero ends
# the ladder.
RUNG = record_dtype(solver=int, step_limit=int, gives_way=bool, explicit=bool)
# What `drive` returns, in place of a `Status`, when it reaches a solver that is not compiled.
UNEQUIPPED = -1
# A solver's turns on one rung. From a fresh residual it gets past rounding, or a failed check.
TURNS = 4
# The directions that a lazy design keeps back for a solver's last products, and for the check's.
_RESERVE = 3
_EXACT = 1e-6

_DRIVER = Interface(types.int64, PROBLEM, numba.from_dtype(RUNG)[::1], WORKSPACE, types.boolean)
call_driver, _call_solver = _DRIVER.call, SOLVER.call


def compiling(rungs: Iterable[Rung]) -> AbstractContextManager[None]:
    """Have the driver and these solvers compiled, on every core, by the end of the block."""
    # The solvers that need the most memory also take the longest to compile.
    methods = sorted((rung.method for rung in rungs), key=lambda method: -method.memory)
    return compiling_ahead([*dict.fromkeys(each.routine for each in methods), f"{__name__}:drive"])


def rung_table(ladder: Sequence[Rung], equipped: int, length: int) -> Vector:
    """The ladder, padded to this length, with its first `equipped` solvers compiled."""
    table = np.zeros(length, RUNG)
    for level, rung in enumerate(ladder):
        address = rung.method.address if level < equipped else 0
        table[level] = (address, rung.step_limit, rung.gives_way, rung.explicit)
    return table


@helper
def begin(problem: Problem, work: Workspace) -> None:
    """Start counting for a new fit, from whatever the workspace holds."""
    progress = work.progress
    progress.iterations = progress.rung = 0
    progress.change = progress.drift = progress.persistence = progress.prox_step = 0.0
    progress.has_scores, progress.claim = False, problem.goal.distance
    progress.typical = 0.0 if problem.goal.of_risk else typical_size(problem.noise, 0.5)
    if work.trace.size:
        fill(view(work.trace, work.trace.size, np.float64), math.nan)
        progress.started = clock()


@_DRIVER.long_routine
def drive(problem: Problem, ladder: Vector, work: Workspace, claimed: bool) -> int:
    """Finish the fit in the workspace, always on the same draw; return its `Status` value.

    A fit that is `claimed` to be finished already is checked before any solver runs.
    """
    progress, outcome = work.progress, STEP_LIMIT
    posed = _pose(problem, False, work)
    if claimed and check(posed, work) <= 1:
        return ARRIVED - 1
    for level in range(ladder.size):
        rung, distance = ladder[level], problem.goal.distance
        if rung.step_limit == 0 or work.cancelled[0]:
            break
        if rung.solver == 0:
            return UNEQUIPPED
        posed, progress.rung, progress.prox_step = _pose(problem, rung.explicit, work), level, 0.0
        for _ in range(TURNS):
            measure(posed, work)
            if outcome == NON_FINITE or not progress.squared_error < 1e100:
                start_at_centre(posed, work)
            aimed, outcome = _aimed(posed, rung, distance), STEP_LIMIT
            if aimed.goal.step_limit > 0:
                progress.has_scores = False
                outcome = _call_solver(rung.solver, (aimed, work)) or NON_FINITE
            if outcome == ARRIVED:
                miss = check(posed, work)
                if miss <= 1:
                    return ARRIVED - 1
                distance = max(min(distance, progress.claim) / (2 * miss), 1e-15)
                outcome = STALLED if miss < math.inf else NON_FINITE
            if outcome != STALLED:
                break
    # A solver may fail to see that a fit to given arrays is exact but for rounding.
    exact = check(posed, work) < _EXACT and not (problem.goal.of_risk or ladder[-1].gives_way)
    return (ARRIVED if exact and outcome != NON_FINITE else outcome) - 1


@helper
def run_unchecked(problem: Problem, ladder: Vector, work: Workspace) -> bool:
    """One turn of the first solver, on a fit to be checked later; whether it claims to arrive."""
    aimed = _aimed(problem, ladder[0], problem.goal.distance)
    return _call_solver(ladder[0].solver, (aimed, work)) == ARRIVED


@helper
def _pose(problem: Problem, explicit: bool, work: Workspace) -> Problem:
    """The problem on X as it now stands, written out if that is asked for."""
    design, loss, penalty, truth, noise, kept, count, goal = problem
    draw = design.draw
    # Once a lazy design is filled in, it has nothing more to reveal.
    if not design.explicit and (explicit or (draw.capacity > 0 and draw.state[0].written)):
        design = written_out(design)
    elif draw.triangular:
        count, turned = design.panel, work.turned[: design.panel]
        fill(turned, 0.0)
        turned[0] = math.sqrt(dot(noise, noise) * count / noise.size)
        noise, kept = turned, kept[:count]
    return Problem(design, loss, penalty, truth, noise, kept, count, goal)


@helper
def _aimed(problem: Problem, rung: Any, distance: float) -> Problem:
    """The problem with the goal of one turn, which a lazy design must have room for."""
    design, loss, penalty, truth, noise, kept, count, goal = problem
    limit, draw = rung.step_limit, design.draw
    if draw.capacity > 0 and not design.explicit:
        limit = min(limit, draw.capacity - max(draw.state[0].right, draw.state[0].left) - _RESERVE)
    goal = Goal(goal.tol, goal.of_risk, distance, goal.gap, limit, rung.gives_way)
    return Problem(design, loss, penalty, truth, noise, kept, count, goal)
