"""The one place that counts iterations and decides whether a fit is finished.

Each solver estimates its distance from the minimiser, in Σ's norm. By Cauchy–Schwarz a distance of
tol/2 times the error's size puts the risk within tol.
"""

import math
from typing import NamedTuple

from fastsim.designs.metric import Metric, squared_distance, squared_norm
from fastsim.jit.compiler import lean
from fastsim.jit.vectors import Vector, fill
from fastsim.solvers.problem import PROGRESS, Goal, Work
from fastsim.status import Status

RUNNING = -1
# A compiled routine that raises returns 0, so a solver's outcomes are one above `Status`.
CONVERGED, STEP_LIMIT, STALLED, NON_FINITE = (status.value + 1 for status in Status)

# The entries of `Work.progress`. `CHANGE` is the squared error's last move, `DRIFT` the size of its
# recent ones, and `PERSISTENCE` the share of each that the next has repeated. `PROX_STEP` lets
# message passing resume where it stopped.
ITERATIONS, SQUARED_ERROR, RESOLUTION, CHANGE, DRIFT, PERSISTENCE, PROX_STEP = range(PROGRESS)


class Estimate(NamedTuple):
    """A solver's view of where it stands.

    `distance` is what more iterations would remove and `rounding` what they would not. `rate` is
    the factor by which the distance should fall at each, or 0 if unknown.
    """

    distance: float
    rounding: float
    rate: float


@lean
def status_of(outcome: int) -> int:
    """The `Status` value for what a solver returned."""
    return (outcome if outcome else NON_FINITE) - 1


@lean
def begin(metric: Metric, truth: Vector, work: Work) -> None:
    """Start counting for a new fit, from whatever `work.coef` holds."""
    fill(work.progress, 0.0)
    fill(work.trace, math.nan)
    # b − truth cannot be resolved below the rounding of b.
    scratch = work.columns[-1, : truth.size]
    work.progress[RESOLUTION] = 1e-14 * math.sqrt(squared_norm(metric, truth, scratch))
    measure(metric, truth, work)


@lean
def measure(metric: Metric, truth: Vector, work: Work) -> None:
    """Leave b − truth in the second last column vector, and note its squared norm."""
    error, scratch = work.columns[-2, : truth.size], work.columns[-1, : truth.size]
    work.progress[SQUARED_ERROR] = squared_distance(metric, work.coef, truth, error, scratch)


@lean
def count_iteration(metric: Metric, truth: Vector, work: Work) -> None:
    """Record that `work.coef` has been updated."""
    progress, before = work.progress, work.progress[SQUARED_ERROR]
    measure(metric, truth, work)
    change = progress[SQUARED_ERROR] - before
    repeated = min(change / progress[CHANGE], 1.0) if change * progress[CHANGE] > 0 else 0.0
    progress[PERSISTENCE] += (repeated - progress[PERSISTENCE]) / 3
    progress[CHANGE], progress[DRIFT] = change, max(abs(change), 0.3 * progress[DRIFT])
    done = int(progress[ITERATIONS])
    if done < work.trace.size:
        work.trace[done] = progress[SQUARED_ERROR]
    progress[ITERATIONS] += 1


@lean
def allowance(goal: Goal, progress: Vector) -> float:
    """The distance from the minimiser that counts as having arrived."""
    return goal.distance * math.sqrt(progress[SQUARED_ERROR]) + progress[RESOLUTION]


@lean
def judge(goal: Goal, work: Work, step: int, estimate: Estimate) -> int:
    """An outcome, or `RUNNING`, after a solver's `step`th iteration."""
    (distance, rounding, rate), progress = estimate, work.progress
    if math.isnan(distance) or not math.isfinite(progress[SQUARED_ERROR]):
        return NON_FINITE
    allowed = allowance(goal, progress)
    spoilt = 2 * rounding > max(allowed, goal.gap / 20 * math.sqrt(progress[SQUARED_ERROR]))
    # A risk that creeps one way has all its later changes still to add up.
    slowest = max(rate, progress[PERSISTENCE]) if rate > 0 else 0.0
    creep = progress[DRIFT] * slowest * slowest / max(1 - slowest, 0.01)
    settled = creep <= 0.3 * goal.gap * progress[SQUARED_ERROR] or distance <= 0.03 * allowed
    if distance <= allowed and settled and not spoilt:
        return CONVERGED
    if spoilt and distance <= rounding:
        return STALLED
    steps_left = goal.step_limit - step
    hopeless = (
        goal.hasty
        and step >= max(8, goal.step_limit // 16)
        and distance * rate ** (1.5 * steps_left) > allowed
    )
    return STEP_LIMIT if steps_left <= 0 or hopeless or work.cancelled[0] else RUNNING
