"""Squared loss with ridge or no penalty, where IRLS has nothing to reweight."""

import math
from typing import NamedTuple

from fastsim.jit.matrices import multiply, transposed
from fastsim.jit.vectors import Vector, add, assign, extremes, fill
from fastsim.penalties.compiled import less_ridge
from fastsim.solve.methods.normal_equations import STRAINED, factorise, set_stiffness, solve_system
from fastsim.solve.methods.system import SYSTEM_COLUMNS, SYSTEM_ROWS, new_system
from fastsim.solve.problem import SOLVER, Problem, compute_residual
from fastsim.solve.progress import (
    RUNNING,
    STEP_LIMIT,
    advance,
    assess,
    start_at_centre,
    step_length,
)
from fastsim.solve.workspace import Workspace, scratch_names

# Below this conditioning even QR cannot tell a system from a singular one.
SINGULAR = 1e-26


class Rows(NamedTuple):
    residual: Vector
    fitted: Vector


class Columns(NamedTuple):
    descent: Vector
    direction: Vector


_rows, _columns = scratch_names(Rows), scratch_names(Columns)


@SOLVER.long_routine
def least_squares(problem: Problem, work: Workspace) -> int:
    """One solve, refined while its rounding error might matter.

    Without a penalty a wide or singular X gets the fit nearest the centre, as the limit of ridge.
    """
    design, penalty, progress = problem.design, problem.penalty, work.progress
    residual, fitted = _rows(work.rows[SYSTEM_ROWS:], design.n)
    descent, direction = _columns(work.columns[SYSTEM_COLUMNS:], design.p)
    system, (weakest, _) = new_system(problem, work), extremes(design.variances)
    for i in range(design.n):
        system.rows.roots[i] = problem.kept[i] / math.sqrt(problem.n_kept)
    least_norm = penalty.l2 == 0 and design.p > design.n
    set_stiffness(problem, system, 1e-60 * weakest if least_norm else 0.0, 0.0)
    least = factorise(problem, system)
    if least < STRAINED and problem.goal.gives_way:
        return STEP_LIMIT  # Which columns are dependent is for a pivoted factorisation to say.
    if least < SINGULAR:  # Repeated steps under a small ridge still lead to the least-norm fit.
        set_stiffness(problem, system, 1e-9 * weakest, 0.0)
        least = min(factorise(problem, system), STRAINED)

    if least_norm or least <= STRAINED:  # Nothing would undo a start's part that X cannot see.
        start_at_centre(problem, work)
    forces, force = system.rows.forces, system.columns.force
    step, earlier, stride = 0, progress.iterations, math.inf
    while True:
        step += 1
        compute_residual(problem, work.error, residual)
        for i in range(design.n):
            forces[i] = residual[i] / problem.n_kept if problem.kept[i] else 0.0
        fill(descent, 0.0)
        less_ridge(force, 0.0, descent, penalty, work.coef)
        if design.p <= design.n:
            multiply(transposed(design.matrix), 1.0, forces, descent)
            add(descent, 1.0, force)
        solve_system(system, descent, 1 if least > 1e-3 else 4, direction, fitted)
        assign(work.scores, problem.n_kept, forces)
        progress.iterations, progress.has_scores = earlier, True  # Refinements are not counted.
        advance(problem, work, 1.0, direction)
        before, stride = stride, step_length(problem, work, direction, fitted)
        distance = stride * min(4e-15 / least, 1.0)
        if not problem.goal.of_risk and stride > before / 2:
            distance = 0.0  # No more digits are to be had, and the check says if these will do.
        outcome = assess(problem, work, step, distance, 0.0, 0.0)
        if outcome != RUNNING:
            return outcome
