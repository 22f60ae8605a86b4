"""Ridge at many λ from one Krylov space, which G = XᵀX/n shares with every G + λ.

Lanczos's recurrence makes G tridiagonal on the space. Each λ is then a tridiagonal solve, which
gives the iterate of plain conjugate gradients, and the space grows only when a fit needs it to.

The fit is (G + λ)⁻¹Xᵀy/n, so one space serves while y stays the same. With two, the noise may be
rescaled between fits as well, for the error is (G + λ)⁻¹(Xᵀ·noise/n − λ·truth).
"""

import math
from typing import NamedTuple

import numpy as np

from fastsim.designs.design import multiply, multiply_transposed
from fastsim.designs.rounding import is_nearly_square, krylov_gain
from fastsim.jit.compiler import helper
from fastsim.jit.rows import add_rows
from fastsim.jit.system import view
from fastsim.jit.vectors import (
    LANES,
    Table,
    Vector,
    add,
    assign,
    blend,
    dot,
    extremes,
    fill,
    padded,
    record_dtype,
)
from fastsim.solve.problem import SOLVER, Problem, compute_residual
from fastsim.solve.progress import (
    ARRIVED,
    RUNNING,
    STEP_LIMIT,
    advance,
    allowance,
    assess,
    start_at_centre,
    start_at_truth,
)
from fastsim.solve.workspace import Workspace

# How many spaces there are, of how many steps at most, and whether they have been begun.
_PLAN = record_dtype(number=int, depth=int, begun=bool)
# Of one space: the steps taken, a level below G's eigenvalues, Σ's largest eigenvalue, what the
# first vector must be divided by to suit a unit of the response, and its products' rounding.
_STATE = record_dtype(steps=int, floor=float, widest=float, divisor=float, rounding=float)
_gain, _is_nearly_square = helper(krylov_gain), helper(is_nearly_square)


class Space(NamedTuple):
    """Lanczos vectors, with G's `diagonal` on them. `couplings[k]` joins vector k to the one
    before, and `couplings[0]` is the length of the vector that began the space.
    """

    state: Vector
    diagonal: Vector
    couplings: Vector
    ratios: Vector
    coordinates: Vector
    vectors: Table


@helper
def spaces_size(number: int, depth: int, p: int) -> int:
    """The numbers that `work.spaces` needs."""
    return LANES + number * (LANES + padded(depth + 1) * (4 + padded(p)))


@helper
def plan_spaces(work: Workspace, number: int, depth: int) -> None:
    """Have the next fit begin new spaces."""
    plan = view(work.spaces, 1, _PLAN)[0]
    plan.number, plan.depth, plan.begun = number, depth, False


@helper
def _open(work: Workspace, place: int) -> Space:
    depth, p = view(work.spaces, 1, _PLAN)[0].depth, work.coef.size
    memory = work.spaces[spaces_size(place, depth, p) :]
    numbers = view(memory[LANES:], (4, padded(depth + 1)), np.float64)
    vectors = view(memory[LANES + numbers.size :], (padded(depth + 1), padded(p)), np.float64)
    return Space(view(memory, 1, _STATE), numbers[0], numbers[1], numbers[2], numbers[3], vectors)


@helper
def _normalise(space: Space, k: int, p: int) -> None:
    vector = space.vectors[k, :p]
    space.couplings[k] = length = math.sqrt(dot(vector, vector))
    assign(vector, 1 / length if length > 0 else 0.0, vector)
    fill(space.vectors[k, p:], 0.0)


@helper
def _begin(problem: Problem, space: Space, divisor: float) -> None:
    """Begin from the first vector. The floor starts below any direction that might hide from it."""
    design, state = problem.design, space.state[0]
    least, most = extremes(design.covariance.spectrum)
    state.floor = 0.0 if _is_nearly_square(design.n, design.p) else least
    state.steps, state.widest, state.divisor = 0, most, divisor
    state.rounding = design.rounding
    _normalise(space, 0, design.p)


@helper
def _lies_below(space: Space, level: float) -> bool:
    """Whether the level is below every eigenvalue of the tridiagonal matrix."""
    pivot = math.inf
    for k in range(space.state[0].steps):
        pivot = space.diagonal[k] - level - space.couplings[k] ** 2 / pivot
        if pivot <= 0:
            return False
    return True


@helper
def _extend(problem: Problem, space: Space, fitted: Vector) -> None:
    k, p, state = space.state[0].steps, problem.design.p, space.state[0]
    latest, following = space.vectors[k, :p], space.vectors[k + 1, :p]
    multiply(problem.design, latest, fitted)
    multiply_transposed(problem.design, fitted, following)
    earlier, coupling = space.vectors[max(k - 1, 0)], space.couplings[k] if k else 0.0
    blend(following, 1 / fitted.size, -coupling, earlier)
    space.diagonal[k] = dot(following, latest)
    add(following, -space.diagonal[k], latest)
    _normalise(space, k + 1, p)
    state.steps += 1
    while state.floor > 0 and not _lies_below(space, state.floor):
        state.floor = 0.9 * state.floor if state.floor > 1e-12 * state.widest else 0.0


@helper
def _descend(
    problem: Problem, work: Workspace, space: Space, weight: float, target: float, spare: int
) -> tuple[int, float]:
    """Eliminate down the tridiagonal matrix until the distance left, in Σ's norm, is `target`.

    Takes at most `spare` new steps. Returns the vectors used, and a bound on the distance (Meurant
    and Tichý, 2019, with the floor for the least eigenvalue).
    """
    ridge, state = problem.penalty.l2, space.state[0]
    last = min(state.steps + spare, len(space.vectors) - 1)
    k, force, share, ratio = 0, weight * space.couplings[0], 1.0, 0.0
    while True:
        distance = abs(force) * math.sqrt(share * state.widest) / (state.floor + ridge)
        if not distance > (target if k else 0.0) or k >= last or work.cancelled[0]:
            return k, distance
        if k == state.steps:
            _extend(problem, space, work.residual[: problem.noise.size])
        pivot = space.diagonal[k] + ridge - ratio * space.couplings[k]
        space.ratios[k] = ratio = space.couplings[k + 1] / pivot
        space.coordinates[k] = force / pivot
        k, force, share = k + 1, -force * ratio, share / (share + ratio * ratio)


@helper
def _add_solution(problem: Problem, space: Space, used: int, out: Vector) -> float:
    """Substitute back, and add the solution to `out`; returns its error from rounded products."""
    if used == 0:
        return 0.0
    coordinates, design, ridge = space.coordinates[:used], problem.design, problem.penalty.l2
    for k in range(used - 2, -1, -1):
        coordinates[k] -= space.ratios[k] * coordinates[k + 1]
    add_rows(space.vectors[:used], coordinates, out)
    gain = _gain(design.n, design.p, ridge, space.state[0].floor, space.diagonal[0], used)
    return space.state[0].rounding * gain * math.sqrt(dot(coordinates, coordinates))


@helper
def _begin_spaces(problem: Problem, work: Workspace) -> tuple[float, float]:
    """Begin them if that is due; return the weight of each space's solution in this fit."""
    design, noise, p = problem.design, problem.noise, problem.design.p
    plan, first = view(work.spaces, 1, _PLAN)[0], _open(work, 0)
    due, plan.begun = not plan.begun, True
    if plan.number == 1:
        if due:
            start_at_centre(problem, work)
            compute_residual(problem, work.error, work.residual[: noise.size])
            multiply_transposed(design, work.residual[: noise.size], first.vectors[0, :p])
            _begin(problem, first, float(noise.size))
        return 1 / first.state[0].divisor, 0.0
    second, size = _open(work, 1), math.sqrt(dot(noise, noise) / noise.size)
    if due:
        assign(first.vectors[0, :p], 1.0, problem.truth)
        _begin(problem, first, 1.0)
        multiply_transposed(design, noise, second.vectors[0, :p])
        _begin(problem, second, size * noise.size)
    return -problem.penalty.l2, size / second.state[0].divisor


@SOLVER.routine
def krylov(problem: Problem, work: Workspace) -> int:
    """An iteration goes a hundred times nearer, as the accuracy needed depends on the error.

    It serves only a fit to every row, with no intercept and no weights.
    """
    goal, number = problem.goal, view(work.spaces, 1, _PLAN)[0].number
    weights = _begin_spaces(problem, work)
    total = view(work.columns, padded(problem.design.p), np.float64)
    # What is left may point along the error, so here the whole of it counts against the risk.
    strictness = max(2 * goal.distance / goal.tol, 1.0)
    spare, target = goal.step_limit, math.inf
    while True:
        fill(total, 0.0)
        distance = rounding = 0.0
        for place in range(number):
            space, share = _open(work, place), target / (strictness * number)
            before = space.state[0].steps
            used, left = _descend(problem, work, space, weights[place], share, spare)
            spare -= space.state[0].steps - before
            distance += strictness * left
            rounding += _add_solution(problem, space, used, total)
        if number == 1:
            start_at_centre(problem, work)
        else:
            start_at_truth(problem, work)
        advance(problem, work, 1.0, total)
        step = 0 if distance <= 1.001 * target else goal.step_limit
        outcome = assess(problem, work, step, distance, rounding, 0.0)
        if outcome == ARRIVED:
            return outcome
        if outcome != RUNNING:
            # Its rounding error lies along the softest directions, where a solver would miss it.
            start_at_centre(problem, work)
            return STEP_LIMIT
        target = min(max(0.95 * allowance(problem, work), distance / 100), distance / 1.1)
