"""Reading off IRLS's path the vertex of a linear program that it is heading for."""

import math

from fastsim.jit.compiler import lean
from fastsim.jit.vectors import count_above, fill, level_exceeded_by
from fastsim.losses.compiled import apply
from fastsim.losses.loops import Loop
from fastsim.solvers.corners import Corners
from fastsim.solvers.path import Path
from fastsim.solvers.problem import Problem, Work
from fastsim.solvers.simplex import Vertex, first_to_reach, new_vertex

# Each corner in doubt costs about a pivot, and past this many another solve settles them sooner.
MOST_IN_DOUBT = 24


@lean
def _sides(problem: Problem, work: Work) -> tuple[float, float]:
    """The loss's two slopes, as a function of the fit's excess over the response."""
    residuals, scores = work.rows[0, :2], work.rows[1, :2]
    residuals[0], residuals[1] = 1.0, -1.0
    apply(problem.loss, Loop.DERIVATIVES, residuals, 0.0, scores, work.rows[2, :2])
    return -scores[0], -scores[1]


@lean
def _read_corners(
    corners: Corners, width: float, sign: float, sides: tuple[float, float], out: Vertex, first: int
) -> None:
    """A corner looks free if its point is many widths out, and its dual is near a bound."""
    low, high = sides
    for i in range(corners.points.size):
        point, dual = sign * corners.points[i], sign * corners.dual[i]
        out.points[first + i], out.low[first + i], out.high[first + i] = point, low, high
        out.slopes[first + i] = (low + high + dual * (high - low)) / 2
        out.units[first + i] = high - low
        freedom = abs(point) / (width * (1 - abs(dual) + 1e-12))
        out.freedom[first + i] = min(freedom, 1e100) if high > low else 1e101


@lean
def _pin_least_free(vertex: Vertex, count: int) -> None:
    for corner in range(vertex.listed.size):
        vertex.listed[corner] = corner
    fill(vertex.gains, 1.0)
    first_to_reach(vertex.listed, vertex.freedom, vertex.gains, float(count))
    fill(vertex.pinned, 0.0)
    for corner in vertex.listed[:count]:
        vertex.pinned[corner] = 1.0


@lean
def choose_vertex(
    problem: Problem, work: Work, path: Path, corners: tuple[Corners, Corners], insist: bool
) -> bool:
    """Leave the likeliest vertex in `work.memory`, unless it is too soon to tell."""
    n, p = problem.design.n, problem.design.p
    vertex, weight = new_vertex(n, p, work.memory), n * problem.shrinkage.l1
    _read_corners(corners[0], path.loss_width, -1.0, _sides(problem, work), vertex, 0)
    _read_corners(corners[1], path.penalty_width, 1.0, (-weight, weight), vertex, n)
    level = level_exceeded_by(vertex.freedom, n)
    in_doubt = count_above(vertex.freedom, level / 4) - count_above(vertex.freedom, 4 * level)
    if in_doubt > MOST_IN_DOUBT and not insist:
        return False
    for j in range(p if weight == 0 else 0):
        vertex.units[n + j] = vertex.units[0] * math.sqrt(problem.design.metric.spectrum[j])
    _pin_least_free(vertex, p)
    return True
