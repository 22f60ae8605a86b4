"""Ridge at many λ from one Krylov space, which G = XᵀX/n shares with every G + λ.

Lanczos's recurrence makes G tridiagonal on the space. Each λ is then a tridiagonal solve, which
gives the iterate of plain conjugate gradients, and the space grows only when a fit needs it to.

The fit is (G + λ)⁻¹Xᵀy/n, so one space serves while y stays the same. With two, the noise may be
rescaled between fits as well, for the error is (G + λ)⁻¹(Xᵀ·noise/n − λ·truth).
"""

import math
from typing import NamedTuple

import numpy as np
from numba.core import types

from fastsim.designs.design import multiply, multiply_transposed
from fastsim.jit.compiler import MATRIX, Interface, lean, record_type
from fastsim.jit.rows import add_rows
from fastsim.jit.system import view
from fastsim.jit.vectors import (
    Table,
    Vector,
    add,
    aligned,
    assign,
    combine,
    dot,
    extremes,
    fill,
    padded,
)
from fastsim.solvers.convergence import RUNNING, Estimate, allowance, count_iteration, judge
from fastsim.solvers.problem import PROBLEM, WORK, Problem, Work, compute_residual
from fastsim.solvers.rounding import is_nearly_square, krylov_gain


class Spaces(NamedTuple):
    """One or two spaces of about `depth` steps, kept from fit to fit unless begun `anew`."""

    number: int
    depth: int
    anew: bool
    memory: Table


_SHARED_SOLVER = Interface(types.int64, PROBLEM, WORK, record_type(Spaces, memory=MATRIX))
solve_shared = _SHARED_SOLVER.call

# The entries of `Space.state`: the steps taken, a level below G's eigenvalues, Σ's largest
# eigenvalue, what the first vector must be divided by to suit a unit of the response, and the
# rounding of the products that began the space.
SIZE, FLOOR, WIDEST, DIVISOR, PRECISION = range(5)
_STATE_LENGTH = 16
_gain, _is_nearly_square = lean(krylov_gain), lean(is_nearly_square)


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


def space_memory(depth: int, p: int) -> Table:
    """Memory for two spaces; pages that they never reach cost nothing."""
    return aligned((2, _STATE_LENGTH + padded(depth + 1) * (4 + padded(p))))


@lean
def _open(spaces: Spaces, place: int, p: int) -> Space:
    memory, room = spaces.memory[place], padded(spaces.depth + 1)
    numbers = view(memory[_STATE_LENGTH:], (4, room), np.float64)
    vectors = view(memory[_STATE_LENGTH + numbers.size :], (room, padded(p)), np.float64)
    return Space(memory[:_STATE_LENGTH], numbers[0], numbers[1], numbers[2], numbers[3], vectors)


@lean
def _normalise(space: Space, k: int, p: int) -> None:
    vector = space.vectors[k, :p]
    space.couplings[k] = length = math.sqrt(dot(vector, vector))
    assign(vector, 1 / length if length > 0 else 0.0, vector)
    fill(space.vectors[k, p:], 0.0)


@lean
def _begin(problem: Problem, space: Space, divisor: float) -> None:
    """Begin from the first vector. The floor starts below any direction that might hide from it."""
    design, state = problem.design, space.state
    least, most = extremes(design.metric.spectrum)
    state[FLOOR] = 0.0 if _is_nearly_square(design.n, design.p) else least
    state[SIZE], state[WIDEST], state[DIVISOR] = 0, most, divisor
    state[PRECISION] = problem.goal.rounding
    _normalise(space, 0, design.p)


@lean
def _lies_below(space: Space, level: float) -> bool:
    """Whether the level is below every eigenvalue of the tridiagonal matrix."""
    pivot = math.inf
    for k in range(int(space.state[SIZE])):
        pivot = space.diagonal[k] - level - space.couplings[k] ** 2 / pivot
        if pivot <= 0:
            return False
    return True


@lean
def _extend(problem: Problem, space: Space, fitted: Vector) -> None:
    k, p, state = int(space.state[SIZE]), problem.design.p, space.state
    latest, following = space.vectors[k, :p], space.vectors[k + 1, :p]
    multiply(problem.design, latest, fitted)
    multiply_transposed(problem.design, fitted, following)
    earlier, coupling = space.vectors[max(k - 1, 0)], space.couplings[k] if k else 0.0
    combine(following, 1 / fitted.size, following, -coupling, earlier)
    space.diagonal[k] = dot(following, latest)
    add(following, -space.diagonal[k], latest)
    _normalise(space, k + 1, p)
    state[SIZE] += 1
    while state[FLOOR] > 0 and not _lies_below(space, state[FLOOR]):
        state[FLOOR] = 0.9 * state[FLOOR] if state[FLOOR] > 1e-12 * state[WIDEST] else 0.0


@lean
def _descend(
    problem: Problem, work: Work, space: Space, weight: float, target: float, spare: int
) -> tuple[int, float]:
    """Eliminate down the tridiagonal matrix until the distance left, in Σ's norm, is `target`.

    Takes at most `spare` new steps. Returns the vectors used, and a bound on the distance (Meurant
    and Tichý, 2019, with the floor for the least eigenvalue).
    """
    ridge, state = problem.shrinkage.l2, space.state
    last = min(state[SIZE] + spare, len(space.vectors) - 1)
    k, force, share, ratio = 0, weight * space.couplings[0], 1.0, 0.0
    while True:
        distance = abs(force) * math.sqrt(share * state[WIDEST]) / (state[FLOOR] + ridge)
        if not distance > (target if k else 0.0) or k >= last or work.cancelled[0]:
            return k, distance
        if k == state[SIZE]:
            _extend(problem, space, work.rows[0, : problem.noise.size])
        pivot = space.diagonal[k] + ridge - ratio * space.couplings[k]
        space.ratios[k] = ratio = space.couplings[k + 1] / pivot
        space.coordinates[k] = force / pivot
        k, force, share = k + 1, -force * ratio, share / (share + ratio * ratio)


@lean
def _add_solution(problem: Problem, space: Space, used: int, out: Vector) -> float:
    """Substitute back, and add the solution to `out`; returns its error from rounded products."""
    if used == 0:
        return 0.0
    coordinates, design, ridge = space.coordinates[:used], problem.design, problem.shrinkage.l2
    for k in range(used - 2, -1, -1):
        coordinates[k] -= space.ratios[k] * coordinates[k + 1]
    add_rows(space.vectors[:used], coordinates, out)
    gain = _gain(design.n, design.p, ridge, space.state[FLOOR], space.diagonal[0], used)
    return space.state[PRECISION] * gain * math.sqrt(dot(coordinates, coordinates))


@lean
def _begin_spaces(problem: Problem, work: Work, spaces: Spaces) -> tuple[float, float]:
    """Begin those that are due; return the weight of each space's solution in this fit."""
    design, noise, p = problem.design, problem.noise, problem.design.p
    first, last = _open(spaces, 0, p), _open(spaces, 1, p)
    if spaces.number == 1:
        if spaces.anew:
            response = work.rows[0, : noise.size]
            fill(work.coef, 0.0)
            compute_residual(problem, work.coef, work.columns[0, :p], response)
            multiply_transposed(design, response, first.vectors[0, :p])
            _begin(problem, first, float(noise.size))
        return 1 / first.state[DIVISOR], 0.0
    size = math.sqrt(dot(noise, noise) / noise.size)
    if spaces.anew:
        assign(first.vectors[0, :p], 1.0, problem.truth)
        _begin(problem, first, 1.0)
        multiply_transposed(design, noise, last.vectors[0, :p])
        _begin(problem, last, size * noise.size)
    return -problem.shrinkage.l2, size / last.state[DIVISOR]


@_SHARED_SOLVER.routine
def krylov(problem: Problem, work: Work, spaces: Spaces) -> int:
    """An iteration goes a hundred times nearer, as the accuracy needed depends on the error."""
    design, goal, p = problem.design, problem.goal, problem.design.p
    weights, total = _begin_spaces(problem, work, spaces), work.columns[0, : padded(p)]
    # What is left may point along the error, so here the whole of it counts against the risk.
    strictness = max(2 * goal.distance / goal.gap, 1.0)
    spare, target = goal.step_limit, math.inf
    while True:
        fill(total, 0.0)
        distance = rounding = 0.0
        for place in range(spaces.number):
            space, share = _open(spaces, place, p), target / (strictness * spaces.number)
            before = int(space.state[SIZE])
            used, left = _descend(problem, work, space, weights[place], share, spare)
            spare -= int(space.state[SIZE]) - before
            distance += strictness * left
            rounding += _add_solution(problem, space, used, total)
        combine(work.coef, 1.0, total, spaces.number - 1, problem.truth)
        count_iteration(design.metric, problem.truth, work)
        step = 0 if distance <= 1.001 * target else goal.step_limit
        status = judge(goal, work, step, Estimate(distance, rounding, 0.0))
        if status != RUNNING:
            return status
        target = min(max(0.95 * allowance(goal, work.progress), distance / 100), distance / 1.1)
