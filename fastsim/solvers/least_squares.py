"""Squared loss with ridge or no penalty, where IRLS has nothing to reweight."""

import math

from fastsim.jit.matrices import multiply, transposed
from fastsim.jit.vectors import add, assign, fill
from fastsim.solvers.convergence import ITERATIONS, RUNNING, Estimate, count_iteration, judge
from fastsim.solvers.normal_equations import (
    factorise,
    new_system,
    solve_system,
    solve_wide,
    step_length,
)
from fastsim.solvers.problem import SOLVER, Problem, Work, compute_residual


@SOLVER.routine
def least_squares(problem: Problem, work: Work) -> int:
    """One solve, refined while its rounding error might matter.

    Without a penalty a wide X gets the fit nearest the centre, as the limit of ridge.
    """
    design, coef, ridge = problem.design, work.coef, problem.shrinkage.l2
    n, p = design.n, design.p
    system = new_system(problem, work)
    residual, direction, scratch = work.rows[5, :n], work.columns[4, :p], work.columns[5, :p]
    fill(system.roots, 1 / math.sqrt(n))
    for stiffness in (system.stiffness.along, system.stiffness.across):
        fill(stiffness, ridge if ridge > 0 or p <= n else 1e-100)
    share = factorise(system, 1e-9)
    fill(coef, 0.0)
    step, earlier = 0, work.progress[ITERATIONS]
    while True:
        step += 1
        compute_residual(problem, coef, scratch, residual)
        if p <= n:
            multiply(transposed(design.matrix), 1 / n, residual, scratch)
            add(scratch, -ridge, coef)
            solve_system(system, scratch, direction, 0)
        else:
            assign(direction, -ridge, coef)
            solve_wide(system, residual, direction, 0)
        add(coef, 1.0, direction)
        work.progress[ITERATIONS] = earlier  # refinements belong to the one solve
        count_iteration(design.metric, problem.truth, work)
        stride = step_length(problem, share, direction, residual, scratch)
        distance = stride * min(1e-13 / (share * share), 1.0)
        status = judge(problem.goal, work, step, Estimate(distance, 0.0, 0.0))
        if status != RUNNING:
            return status
