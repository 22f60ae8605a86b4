"""The simplex method from the last fit's vertex, which a small change of penalty leaves near."""

import math

from fastsim.jit.vectors import assign
from fastsim.solve.methods.crossover import pin_least_free, set_sides
from fastsim.solve.methods.simplex import descend, new_vertex
from fastsim.solve.problem import SOLVER, Problem, compute_residual
from fastsim.solve.progress import STEP_LIMIT, assess
from fastsim.solve.workspace import Workspace


@SOLVER.long_routine
def warm_simplex(problem: Problem, work: Workspace) -> int:
    """For a piecewise linear loss with the lasso. Needs `design.matrix`."""
    n, p = problem.design.n, problem.design.p
    vertex = new_vertex(n, p, work.memory)
    set_sides(problem, vertex)
    compute_residual(problem, work.error, vertex.points[:n])
    assign(vertex.points[:n], -1.0, vertex.points)
    assign(vertex.points[n:], 1.0, work.coef)
    assign(vertex.error, 1.0, work.error)
    for corner in range(n + p):
        low, high, point = vertex.low[corner], vertex.high[corner], vertex.points[corner]
        vertex.slopes[corner] = (low + high) / 2
        if corner < n:
            vertex.freedom[corner] = min(abs(point), 1e100) if high > low else 1e102
        else:
            vertex.freedom[corner] = -1.0 if point == 0 else 1e101
    pin_least_free(vertex, p)
    assign(vertex.freedom, 0.0, vertex.slopes)
    spread = math.sqrt(max(problem.design.variances))
    return assess(problem, work, 1, 0.0, 0.0, 0.0) if descend(problem, work, spread) else STEP_LIMIT
