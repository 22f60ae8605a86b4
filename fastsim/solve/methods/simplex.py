"""The simplex method for a sum of corners, which ends with a proof that its vertex is least.

The objective, times n, has a corner in each row's excess of fit over response and in each
coefficient; `basis` numbers them. A vertex pins p of them at zero, and the slopes of those must
balance all the others. It is a minimiser if each such slope lies between its corner's two sides.
Otherwise one corner is released, and the fit follows that edge to its lowest point, through as many
other corners as it takes (Barrodale and Roberts, 1973).
"""

import math
from typing import NamedTuple

import numpy as np

from fastsim.jit.compiler import helper
from fastsim.jit.matrices import multiply, transposed
from fastsim.jit.system import row_namer, view
from fastsim.jit.vectors import Vector, add, assign, count_above, fill
from fastsim.solve.catalogue import EXCHANGES, VERTEX_VECTORS
from fastsim.solve.methods.basis import (
    Basis,
    add_normal,
    cancel_rows,
    factorise_basis,
    find_edge,
    new_basis,
    record_exchange,
    resolve,
)
from fastsim.solve.problem import Problem, compute_residual
from fastsim.solve.progress import advance, shift, size_of
from fastsim.solve.workspace import Workspace

# The share of its unit by which rounding may carry a slope outside its corner.
SLACK = 1e-10
FACTORISATIONS = 8


class Vertex(NamedTuple):
    """For each corner: its point and slope, the slopes of its sides, and whether it is pinned.

    `units` is the scale of its slope, and `freedom` how likely it is thought to end up free. The
    coefficients' points have the `error`, and the rest is scratch. An unpenalised coefficient has
    level sides, and can be pinned anywhere.
    """

    points: Vector
    slopes: Vector
    low: Vector
    high: Vector
    pinned: Vector
    units: Vector
    freedom: Vector
    rates: Vector
    times: Vector
    gains: Vector
    listed: Vector
    force: Vector
    error: Vector


_named = row_namer(Vertex)


@helper
def new_vertex(n: int, p: int, memory: Vector) -> Vertex:
    """An unset vertex at the start of the memory."""
    whole = _named(view(memory, (VERTEX_VECTORS, n + p), np.float64), n + p)
    last = view(whole.listed, n + p, np.int64), whole.force[:p], whole.error[:p]
    return Vertex(*(whole[:10] + last))


@helper
def first_to_reach(listed: Vector, keys: Vector, weights: Vector, need: float) -> int:
    """Where the listed weights, in order of key, first sum to `need`; by quickselect.

    The list is rearranged so that those with smaller keys come before that place.
    """
    low, high = 0, listed.size
    while low < high:
        middle, last = (low + high) // 2, high - 1
        chosen, listed[middle] = listed[middle], listed[last]
        split, total, level = low, 0.0, keys[chosen]
        for k in range(low, last):
            item = listed[k]
            before = (keys[item] < level) | ((keys[item] == level) & (item < chosen))
            listed[k], listed[split] = listed[split], item
            total += weights[item] if before else 0.0
            split += before
        listed[last] = listed[split]
        listed[split] = chosen
        if total >= need:
            high = split
        elif total + weights[chosen] >= need:
            return split
        else:
            low, need = split + 1, need - total - weights[chosen]
    return low


@helper
def _locate(problem: Problem, basis: Basis, vertex: Vertex) -> None:
    """Move the points to where the pinned corners meet; a second move removes rounding."""
    n = problem.design.n
    excess, coef, step = vertex.points[:n], vertex.points[n:], vertex.force
    for j in range(coef.size):
        has_corner = vertex.high[n + j] > vertex.low[n + j]
        step[j] = -coef[j] if vertex.pinned[n + j] and has_corner else 0.0
    for _ in range(3):
        shift(coef, vertex.error, problem.truth, 1.0, step)
        compute_residual(problem, vertex.error, excess)
        assign(excess, -1.0, excess)
        fill(step, 0.0)
        cancel_rows(basis, excess, step)


@helper
def _take_sides(basis: Basis, vertex: Vertex, blurs: tuple[float, float]) -> None:
    """Set the free corners' slopes, and their `force`. One that ties at zero may keep any."""
    points, slopes = vertex.points, vertex.slopes
    n = points.size - vertex.force.size
    for corner in range(points.size):
        low, high = vertex.low[corner], vertex.high[corner]
        if vertex.pinned[corner]:
            slopes[corner] = 0.0
        elif abs(points[corner]) > (blurs[0] if corner < n else blurs[1]):
            slopes[corner] = high if points[corner] > 0 else low
    multiply(transposed(basis.matrix), 1.0, slopes[:n], vertex.force)
    add(vertex.force, 1.0, slopes[n:])


@helper
def _most_strained(basis: Basis, exchanges: int, vertex: Vertex) -> int:
    """Balance the force by the pinned slopes; return the corner to release, or −1 if none."""
    resolve(basis, exchanges, vertex.force, vertex.rates, vertex.times)
    fill(vertex.force, 0.0)
    chosen, worst = -1, 0.0
    for corner in range(vertex.points.size):
        if vertex.pinned[corner]:
            vertex.slopes[corner] -= vertex.rates[corner]
            slope, low, high = vertex.slopes[corner], vertex.low[corner], vertex.high[corner]
            beyond = (abs(2 * slope - low - high) - (high - low)) / vertex.units[corner]
            if not beyond <= SLACK:
                strain = beyond * math.sqrt(math.sqrt(1 + vertex.freedom[corner]))
                if not strain <= worst:
                    chosen, worst = corner, strain
    return chosen


@helper
def _list_crossings(vertex: Vertex) -> int:
    """List the corners on the edge, with when each is met and what it adds to the slope."""
    count = 0
    for corner in range(vertex.points.size):
        rate = 0.0 if vertex.pinned[corner] else vertex.rates[corner]
        side = vertex.high[corner] if rate > 0 else vertex.low[corner]
        vertex.gains[corner] = gain = (side - vertex.slopes[corner]) * rate
        vertex.times[corner] = max(-vertex.points[corner] / rate, 0.0)
        vertex.listed[count] = corner
        count += gain > 0
    return count


@helper
def _pivot(basis: Basis, exchanges: int, vertex: Vertex, released: int) -> bool:
    """Follow the released corner's edge to its lowest point; False if rounding leaves none."""
    slopes, rates, n = vertex.slopes, vertex.rates, vertex.points.size - vertex.force.size
    find_edge(basis, exchanges, released, rates)
    fall = slopes[released] - min(
        max(slopes[released], vertex.low[released]), vertex.high[released]
    )
    assign(rates, 1.0 if fall > 0 else -1.0, rates)
    count = _list_crossings(vertex)
    stop = first_to_reach(vertex.listed[:count], vertex.times, vertex.gains, abs(fall))
    if stop == count:
        return False
    entering, vertex.listed[stop] = vertex.listed[stop], released
    for corner in vertex.listed[: stop + 1]:
        side = vertex.high[corner] if rates[corner] > 0 else vertex.low[corner]
        add_normal(basis.matrix, n, corner, side - slopes[corner], vertex.force)
        slopes[corner] = side
    add(vertex.points, vertex.times[entering], rates)
    add(vertex.error, vertex.times[entering], rates[n:])
    vertex.pinned[released], vertex.pinned[entering] = 0.0, 1.0
    record_exchange(basis, exchanges, entering, rates)
    return True


@helper
def descend(problem: Problem, work: Workspace, spread: float) -> bool:
    """Pivot from the vertex in `work.memory`; if one is proved least, make it the fit.

    `spread` is how far a unit in each coefficient moves a typical residual.
    """
    n = problem.design.n
    vertex = new_vertex(n, problem.design.p, work.memory)
    memory = work.memory[VERTEX_VECTORS * vertex.points.size :]
    for _ in range(FACTORISATIONS):
        basis = new_basis(problem.design.matrix, n, vertex.pinned, memory)
        redundant = factorise_basis(basis, vertex.pinned)
        if work.cancelled[0] or redundant > EXCHANGES:
            return False
        if redundant:
            continue
        _locate(problem, basis, vertex)
        # Anything less is a tie at zero. A fit that has failed the check is held to less.
        noise = min(1e-13, 2 * problem.goal.distance) * size_of(problem, vertex.error)
        _take_sides(basis, vertex, (noise, noise / spread))
        for exchanges in range(EXCHANGES):
            released = _most_strained(basis, exchanges, vertex)
            if released < 0 and exchanges == 0:
                assign(work.coef, 1.0, vertex.points[n:])
                assign(work.error, 1.0, vertex.error)
                assign(work.scores, -1.0, vertex.slopes)
                work.progress.has_scores = True
                advance(problem, work, 0.0, work.coef)
                return True
            if released < 0:
                break
            # Among many ties the pivots go nowhere, and the path does better.
            ties = n - count_above(vertex.points[:n], noise) - basis.rows.size - exchanges
            if ties > EXCHANGES or not _pivot(basis, exchanges, vertex, released):
                return False
    return False
