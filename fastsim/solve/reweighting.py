"""A concave penalty's fit: from the lasso, repeat a lasso weighted by the penalty's slopes.

This is the local linear approximation of Zou and Li (2008). It ends once a fit passes the check
under the weights that it gives itself, and so is stationary.
"""

import math

from fastsim.jit.compiler import helper
from fastsim.jit.vectors import Vector, assign, dot, fill
from fastsim.penalties.compiled import penalty_value
from fastsim.penalties.slopes import CompiledSlopes, evaluate
from fastsim.solve.driver import UNEQUIPPED, call_driver, run_unchecked
from fastsim.solve.problem import Problem, with_penalty
from fastsim.solve.sequence import Fits, keep, resume
from fastsim.solve.workspace import Workspace
from fastsim.status import Status

ROUNDS = 20_000
# The rounds end in a geometric series. It is summed at once only if that moves the weights by less
# than this, as a longer jump might land beside another local minimum.
LONGEST_JUMP = 0.02


@helper
def reweigh_all(
    driver: int,
    unit: Problem,
    ladder: Vector,
    work: Workspace,
    fits: Fits,
    first: int,
    penalty: CompiledSlopes,
    memory: Vector,
) -> bool:
    """Replace the lasso's fits from `first` on; False if a solver is not compiled."""
    p = work.coef.size
    weights, moves = memory[:p], memory[p : 2 * p]
    for index in range(first, fits.lams.size):
        if fits.outcomes[index].status != Status.CONVERGED.value:
            continue
        lasso = resume(unit, work, fits, index)
        status = _reweigh(driver, lasso, ladder, work, penalty, weights, moves)
        if status == UNEQUIPPED:
            return False
        keep(lasso, work, status, fits, index)
        evaluate(penalty, True, lasso.penalty.l1, work.coef, weights)
        excess = dot(weights, lasso.penalty.weights) - penalty_value(lasso.penalty, work.coef)
        fits.outcomes[index].objective += excess
    return True


@helper
def _reweigh(
    driver: int,
    lasso: Problem,
    ladder: Vector,
    work: Workspace,
    penalty: CompiledSlopes,
    weights: Vector,
    moves: Vector,
) -> int:
    lam, progress, before = lasso.penalty.l1, work.progress, math.inf
    problem = with_penalty(lasso, lam, 0.0, weights)
    assign(weights, 1.0, lasso.penalty.weights)
    fill(moves, 0.0)
    for number in range(1, ROUNDS):
        evaluate(penalty, False, lam, work.coef, work.spare)
        change = inner = 0.0
        for j in range(weights.size):
            latest = lasso.penalty.weights[j] * work.spare[j] * (1 / lam)
            move = latest - weights[j]
            change, inner = change + move * move, inner + move * moves[j]
            weights[j], moves[j] = latest, move
        # Small changes that no longer shrink may be rounding.
        settled = change < problem.goal.tol**2 or before <= change < (100 * problem.goal.tol) ** 2
        rest = inner / (before - inner) if inner * inner > 0.998 * change * before else 0.0
        iterations, before = progress.iterations, change
        if not settled and 0 < rest * math.sqrt(change) < LONGEST_JUMP:
            for j in range(weights.size):
                weights[j] = max(weights[j] + rest * moves[j], 0.0)
            before = math.inf
        # The early rounds move most, so checks may grow rarer until the last.
        due = settled or number & (number - 1) == 0 or work.spaces.size == 0
        if due or not run_unchecked(problem, ladder, work):
            status = call_driver(driver, (problem, ladder, work, settled))
            if status != Status.CONVERGED.value or (settled and progress.iterations == iterations):
                return status
    return Status.STEP_LIMIT.value
