"""Reading off IRLS's path the vertex of a linear program that it is heading for."""

import math

from fastsim.jit.compiler import helper
from fastsim.jit.vectors import assign, count_above, fill, level_exceeded_by
from fastsim.losses.compiled import score_at
from fastsim.solve.methods.corners import Corners
from fastsim.solve.methods.path import Path
from fastsim.solve.methods.simplex import Vertex, first_to_reach, new_vertex
from fastsim.solve.problem import Problem
from fastsim.solve.workspace import Workspace

# Each corner in doubt costs about a pivot, and past this many another solve settles them sooner.
MOST_IN_DOUBT = 24


@helper
def set_sides(problem: Problem, vertex: Vertex) -> None:
    """A row's slopes are those of its loss, as a function of the fit's excess over the response."""
    n, penalty = problem.design.n, problem.penalty
    low, high = -score_at(problem.loss, 1.0), -score_at(problem.loss, -1.0)
    for i in range(n):
        vertex.low[i], vertex.high[i] = (low, high) if problem.kept[i] else (0.0, 0.0)
        vertex.units[i] = high - low
    for j in range(problem.design.p):
        level = problem.n_kept * penalty.l1 * penalty.weights[j]
        vertex.low[n + j], vertex.high[n + j] = -level, level
        vertex.units[n + j] = 2 * level or (high - low) * math.sqrt(problem.design.variances[j])


@helper
def _read_corners(corners: Corners, width: float, sign: float, out: Vertex, first: int) -> None:
    """A corner looks free if its point is many widths out, and its dual is near a bound."""
    for i in range(corners.points.size):
        low, high = out.low[first + i], out.high[first + i]
        point, dual = sign * corners.points[i], sign * corners.dual[i]
        out.points[first + i], out.slopes[first + i] = point, (low + high + dual * (high - low)) / 2
        freedom = abs(point) / (width * (1 - abs(dual) + 1e-12))
        level = 1e101 if first else 1e102  # A row that is left out is the last to be pinned.
        out.freedom[first + i] = min(freedom, 1e100) if high > low else level


@helper
def pin_least_free(vertex: Vertex, count: int) -> None:
    """Pin this many corners."""
    for corner in range(vertex.listed.size):
        vertex.listed[corner] = corner
    fill(vertex.gains, 1.0)
    first_to_reach(vertex.listed, vertex.freedom, vertex.gains, float(count))
    fill(vertex.pinned, 0.0)
    for corner in vertex.listed[:count]:
        vertex.pinned[corner] = 1.0


@helper
def choose_vertex(
    problem: Problem, work: Workspace, path: Path, corners: tuple[Corners, Corners], insist: bool
) -> bool:
    """Leave the likeliest vertex in `work.memory`, unless it is too soon to tell."""
    n, p = problem.design.n, problem.design.p
    vertex = new_vertex(n, p, work.memory)
    set_sides(problem, vertex)
    _read_corners(corners[0], path.loss_width, -1.0, vertex, 0)
    _read_corners(corners[1], path.penalty_width, 1.0, vertex, n)
    level = level_exceeded_by(vertex.freedom, n)
    in_doubt = count_above(vertex.freedom, level / 4) - count_above(vertex.freedom, 4 * level)
    if in_doubt > MOST_IN_DOUBT and not insist:
        return False
    assign(vertex.error, 1.0, work.error)
    pin_least_free(vertex, p)
    return True
