"""A concave penalty's fit: from the lasso, repeat a lasso weighted by the penalty's slopes.

This is the local linear approximation of Zou and Li (2008). It ends once a fit passes the check
under the weights that it gives itself, and so is stationary.
"""

import math

from fastsim.jit.compiler import helper
from fastsim.jit.vectors import Vector, assign, dot
from fastsim.penalties.compiled import penalty_value
from fastsim.penalties.slopes import CompiledSlopes, evaluate
from fastsim.solve.driver import call_driver
from fastsim.solve.problem import Problem, with_penalty
from fastsim.solve.workspace import Workspace
from fastsim.status import Status

ROUNDS = 20_000


@helper
def reweigh(
    driver: int,
    lasso: Problem,
    ladder: Vector,
    work: Workspace,
    penalty: CompiledSlopes,
    weights: Vector,
) -> int:
    """Go on from the lasso's fit in the workspace; return what the driver would."""
    lam, progress, before = lasso.penalty.l1, work.progress, math.inf
    problem = with_penalty(lasso, lam, 0.0, weights)
    assign(weights, 1.0, lasso.penalty.weights)
    for rounds_left in range(ROUNDS, -1, -1):
        evaluate(penalty, False, lam, work.coef, work.spare)
        change = 0.0
        for j in range(weights.size):
            latest = lasso.penalty.weights[j] * (work.spare[j] / lam)
            change, weights[j] = max(change, abs(latest - weights[j])), latest
        if rounds_left == 0:
            break
        # Weights that have stopped settling may be moving by rounding alone.
        settled, iterations = change < problem.goal.tol or change >= before, progress.iterations
        status = call_driver(driver, (problem, ladder, work, settled))
        if status != Status.CONVERGED.value or (settled and progress.iterations == iterations):
            return status
        before = change
    return Status.STEP_LIMIT.value


@helper
def concave_value(lasso: Problem, work: Workspace, penalty: CompiledSlopes, spare: Vector) -> float:
    """The concave penalty on the fit, less the lasso's."""
    evaluate(penalty, True, lasso.penalty.l1, work.coef, spare)
    return dot(spare, lasso.penalty.weights) - penalty_value(lasso.penalty, work.coef)
