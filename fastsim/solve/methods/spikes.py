"""A message-passing step along Σ's few dominant eigenvectors, taken on the loss itself.

A move along a spike shifts every residual at once, and far, so no mean curvature describes it. But
X times the spike is one vector, which makes the loss along it cheap to follow. The penalty's step
treats the rest of Σ as usual, and feels each spike through one scalar push.
"""

import math

from fastsim.designs.design import multiply
from fastsim.jit.compiler import helper
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.vectors import Vector, add, combine
from fastsim.model.covariance import MOST_SPIKES
from fastsim.penalties.compiled import CompiledPenalty, prox_step
from fastsim.solve.methods.penalty_step import Columns, spike_count
from fastsim.solve.methods.score_step import Rows, named_rows, score_points
from fastsim.solve.problem import Problem
from fastsim.solve.workspace import SCRATCH_VECTORS, Workspace

_FIRST_IMAGE = len(Rows._fields)
assert _FIRST_IMAGE + MOST_SPIKES <= SCRATCH_VECTORS
# Each scalar equation is solved to this relative accuracy, in at most so many trials.
_SLACK, _TRIALS = 0.02, 40


@helper
def find_images(problem: Problem, work: Workspace) -> None:
    """Multiply X by each spike."""
    design, spikes = problem.design, problem.design.covariance.spikes
    for k in range(spike_count(problem)):
        multiply(design, spikes[k, : design.p], work.rows[_FIRST_IMAGE + k, : problem.noise.size])


@helper
def settle_spikes(problem: Problem, work: Workspace, columns: Columns) -> None:
    """Revise the penalty's step, one spike at a time, until the loss balances it along each."""
    spikes, n = problem.design.covariance.spikes, problem.noise.size
    points = named_rows(work.rows, n).points
    for k in range(spike_count(problem)):
        spike, image = spikes[k, : work.coef.size], work.rows[_FIRST_IMAGE + k, :n]
        low, high, move, push = -math.inf, math.inf, 0.0, 0.0
        for _ in range(_TRIALS):
            force, bend = _loss_along(problem, work, image)
            model = force + bend * move, bend
            push, wanted = _balance(problem.penalty, work.coef, columns, spike, model, push)
            settled = problem.loss.quadratic or not abs(wanted - move) > _SLACK * abs(wanted)
            low, high = (move, high) if wanted > move else (low, move)
            before, move = move, wanted if settled or low < wanted < high else (low + high) / 2
            add(points, before - move, image)
            if settled:
                break
        add(columns.descent, push, spike)


@helper
def _loss_along(problem: Problem, work: Workspace, image: Vector) -> tuple[float, float]:
    """What the scores at `points` would add to the pull along a spike, and the curvature there."""
    prefer_whole_registers()
    _, _, _, slopes, latest = named_rows(work.rows, image.size)
    score_points(problem, work, slice(0, image.size), latest, slopes)
    force = bend = 0.0
    for i in range(image.size):
        force += image[i] * (latest[i] - work.scores[i])
        bend += image[i] * image[i] * slopes[i]
    return force / problem.n_kept, bend / problem.n_kept


@helper
def _balance(
    penalty: CompiledPenalty,
    coef: Vector,
    columns: Columns,
    spike: Vector,
    model: tuple[float, float],
    push: float,
) -> tuple[float, float]:
    """Find the push = force − bend·move, where `move` is the step's length along the spike under
    that push. `change` holds the step under the given push, and is kept so. Returns both.
    """
    prefer_whole_registers()
    (force, bend), change, gains = model, columns.change, columns.gains
    low, high, move = -math.inf, math.inf, 0.0
    for trials_left in range(_TRIALS, -1, -1):
        move = give = 0.0
        for j in range(coef.size):
            move += spike[j] * change[j]
            give += spike[j] * spike[j] * gains[j] * (change[j] != -coef[j] or penalty.l1 == 0)
        excess = push + bend * move - force
        if not (trials_left and abs(excess) > _SLACK / 2 * (abs(push) + bend * abs(move))):
            break
        low, high = (push, high) if excess < 0 else (low, push)
        newton = push - excess / (1 + bend * give)
        if newton == push:
            break
        push = newton if low < newton < high else (low + high) / 2
        combine(columns.image, 1.0, columns.descent, push, spike)
        prox_step(penalty, coef, columns.image, columns.stiffness, gains, change)
    return push, move
