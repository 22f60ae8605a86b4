"""Moving the fit, counting iterations, and deciding when it is worth checking.

Each solver estimates its distance from the minimiser, in Σ's norm. By Cauchy–Schwarz a distance of
tol/2 times the error's size puts the risk within tol.
"""

import math

from fastsim.designs.covariance import squared_norm
from fastsim.jit.compiler import helper
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.system import clock
from fastsim.jit.vectors import Vector, assign, dot, fill, weighted_squares
from fastsim.penalties.compiled import penalty_value
from fastsim.solve.problem import Problem
from fastsim.solve.workspace import Workspace
from fastsim.status import Status

RUNNING = -1
# A compiled routine that raises returns 0, so outcomes are one above `Status`. A solver can only
# claim to have `ARRIVED`; the driver turns that into `Status.CONVERGED` if the check agrees.
ARRIVED, STEP_LIMIT, STALLED, NON_FINITE = (status.value + 1 for status in list(Status)[:4])


@helper
def shift(coef: Vector, error: Vector, truth: Vector, length: float, direction: Vector) -> None:
    """Add length·direction to both. The one nearer zero has more digits, so it sets the other."""
    prefer_whole_registers()
    for j in range(coef.size):
        step = length * direction[j]
        moved, off = coef[j] + step, error[j] + step
        near_centre = abs(moved) <= abs(off)
        coef[j] = moved if near_centre else truth[j] + off
        error[j] = moved - truth[j] if near_centre else off


@helper
def size_of(problem: Problem, x: Vector) -> float:
    """The norm of some slopes, each in its column's units. Xx is rounded in proportion to it."""
    design = problem.design
    return math.sqrt(weighted_squares(x, design.variances[: design.covariance.spectrum.size]))


@helper
def intercept_error(problem: Problem, work: Workspace) -> float:
    """The size of the error in an intercept that Σ leaves out."""
    return abs(work.error[-1]) if work.error.size > problem.design.covariance.spectrum.size else 0.0


@helper
def measure(problem: Problem, work: Workspace) -> None:
    """Bring the error's size up to date, and with it the scale of distances."""
    progress, (l1, l2, _, _, _) = work.progress, problem.penalty
    progress.squared_error = squared_norm(problem.design.covariance, work.error, work.spare)
    progress.scale = math.sqrt(progress.squared_error)
    if not problem.goal.of_risk:  # Collinear columns can make a fit huge beside its fitted values.
        progress.scale = min(progress.scale, progress.typical)
    elif l2 > 0:  # A strong ridge hides a fit from the risk, but not from the check.
        progress.scale = min(progress.scale, 3 * (size_of(problem, work.coef) + l1 / l2))


@helper
def start_at_centre(problem: Problem, work: Workspace) -> None:
    """Put the fit at the penalty's centre."""
    fill(work.coef, 0.0)
    assign(work.error, -1.0, problem.truth)
    work.progress.has_scores, work.progress.prox_step = False, 0.0
    measure(problem, work)


@helper
def start_at_truth(problem: Problem, work: Workspace) -> None:
    """Put the fit where a known error can be added to it."""
    fill(work.error, 0.0)
    assign(work.coef, 1.0, problem.truth)


@helper
def advance(problem: Problem, work: Workspace, length: float, direction: Vector) -> None:
    """Move the fit by length·direction, and count that as an iteration."""
    progress, before = work.progress, work.progress.squared_error
    shift(work.coef, work.error, problem.truth, length, direction)
    measure(problem, work)
    change = progress.squared_error - before
    repeated = min(change / progress.change, 1.0) if change * progress.change > 0 else 0.0
    progress.persistence += (repeated - progress.persistence) / 3
    progress.change, progress.drift = change, max(abs(change), 0.3 * progress.drift)
    if progress.iterations < work.trace.shape[1]:
        work.trace[0, progress.iterations] = progress.squared_error
        work.trace[1, progress.iterations] = clock() - progress.started
    progress.iterations += 1


@helper
def intercept_length(problem: Problem, work: Workspace, step: Vector) -> float:
    """What the intercept adds to a step's length. A large one needs only its leading digits."""
    size = intercept_error(problem, work)
    return abs(step[-1]) * min(1.0, work.progress.scale / size) if size > 0 else 0.0


@helper
def step_length(problem: Problem, work: Workspace, step: Vector, fitted: Vector) -> float:
    """A step's length in Σ's norm or, where Σ is unknown, in the `fitted` values that it moves."""
    if not problem.goal.of_risk:
        return math.sqrt(dot(fitted, fitted) / fitted.size)
    slopes = math.sqrt(squared_norm(problem.design.covariance, step, work.spare))
    return slopes + intercept_length(problem, work, step)


@helper
def allowance(problem: Problem, work: Workspace) -> float:
    """The distance from the minimiser that counts as having arrived."""
    progress, goal = work.progress, problem.goal
    unseen = 0.0 if goal.of_risk else 4e-15 * (math.sqrt(progress.squared_error) + progress.typical)
    return goal.distance * progress.scale + unseen


@helper
def strictness(problem: Problem, work: Workspace, residual: Vector, scores: Vector) -> float:
    """The factor on a distance where the objective is so small beside y that its `gap` binds."""
    if problem.goal.of_risk:
        return 1.0
    objective = dot(residual, scores) / problem.n_kept + penalty_value(problem.penalty, work.coef)
    reach = math.sqrt(problem.goal.gap * objective) / 10
    return min(max(allowance(problem, work) / (reach + 1e-300), 1.0), 1e5)


@helper
def assess(
    problem: Problem, work: Workspace, step: int, distance: float, rounding: float, rate: float
) -> int:
    """An outcome, or `RUNNING`, after a solver's `step`th iteration.

    `distance` is what more iterations would remove and `rounding` what they would not. `rate` is
    the factor by which the distance should fall at each, or 0 if unknown.
    """
    goal, progress, allowed = problem.goal, work.progress, allowance(problem, work)
    if math.isnan(distance) or not math.isfinite(progress.squared_error):
        return NON_FINITE
    spoilt = 2 * rounding > max(goal.distance, goal.tol / 20) * math.sqrt(progress.squared_error)
    # A risk that creeps one way has all its later changes still to add up.
    slowest = max(rate, progress.persistence) if rate > 0 else 0.0
    creep = progress.drift * slowest * slowest / max(1 - slowest, 1 / (100 + step))
    settled = creep <= 0.3 * goal.tol * progress.squared_error or distance <= 0.03 * allowed
    if distance <= allowed and settled and not spoilt:
        progress.claim = max(distance, 0.0) / (progress.scale + 1e-300)
        return ARRIVED
    if spoilt and distance <= rounding:
        return STALLED
    steps_left = goal.step_limit - step
    hopeless = (
        goal.gives_way
        and step >= max(8, goal.step_limit // 16)
        and distance * rate ** (1.5 * steps_left) > allowed
    )
    return STEP_LIMIT if steps_left <= 0 or hopeless or work.cancelled[0] else RUNNING
