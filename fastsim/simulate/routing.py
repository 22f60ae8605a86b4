"""Which engine and solvers serve a cell: a function of the study alone, never of a timing."""

import math
from typing import NamedTuple

from fastsim.errors import InputError
from fastsim.model.covariance import Matrix
from fastsim.simulate import costs
from fastsim.solvers.catalogue import DESCENT_TRIAL, SOLVERS, serving
from fastsim.study import Cell, Study

# Products in float32 are good to about 1e-7, which a tighter `tol` leaves no room for.
LEAST_SINGLE_TOL = 5e-6
# A lazy design is written out only if it and its solver fit in this many bytes.
LARGEST_RESCUE = 8e9


class Route(NamedTuple):
    """How a cell's fits begin. Cells with `shared_design` and one n and p see the same Z."""

    engine: str
    solver: str
    precision: str
    shared_design: bool


class Rung(NamedTuple):
    """One solver's turn at a fit. A `hasty` one gives way once it foresees being too slow."""

    solver: str
    step_limit: int
    hasty: bool


def route_of(cell: Cell, study: Study) -> Route:
    """The quickest of the routes that the study allows; refuses a cell that none can serve."""
    allowed = [
        (engine, solver)
        for solver in _solvers(cell, study.engine)
        for engine in engines_for(cell, solver, study.engine)
    ]
    engine, solver = min(
        allowed, key=lambda route: costs.seconds(cell, route[0], route[1], study.tol)
    )
    return route_by(cell, engine, solver, study.tol)


def route_by(cell: Cell, engine: str, solver: str, tol: float) -> Route:
    """This engine and solver, in the precision that they and the cell need."""
    least_tol = LEAST_SINGLE_TOL
    if engine == "lazy" and not costs.is_turned(cell):
        # Its rounding does not average out over the rows, as the noise in the fit does.
        least_tol *= max(1, math.sqrt(cell.n / cell.p) / 10)
    double = SOLVERS[solver].needs_matrix or tol < least_tol
    return Route(engine, solver, "float64" if double else "float32", engine == "dense")


def ladder(cell: Cell, route: Route) -> list[Rung]:
    """The solvers to try in turn on one draw. Those after the first work on X written out."""
    rescuers = [] if route.solver == "irls" else ["irls"]
    if not SOLVERS[route.solver].needs_matrix and costs.prefers_descent(cell):
        rescuers.insert(0, "cd")
    if route.engine == "lazy" and costs.matrix_bytes(cell, rescuers) > LARGEST_RESCUE:
        rescuers = []
    hasty = cell.solver == "auto" and bool(rescuers)
    limit = SOLVERS[route.solver].step_limit
    if hasty and route.solver == "cd":
        limit = DESCENT_TRIAL
    elif hasty:
        limit = min(limit, costs.affordable_steps(cell, route.engine, route.solver, rescuers[0]))
    limits = {"cd": DESCENT_TRIAL, "irls": SOLVERS["irls"].step_limit}
    return [
        Rung(route.solver, limit, hasty),
        *(Rung(name, limits[name], False) for name in rescuers),
    ]


def _solvers(cell: Cell, engine: str) -> list[str]:
    able = serving(cell.loss, cell.shrinkage, cell.n, cell.p)
    free = [name for name in able if not SOLVERS[name].needs_matrix]
    if cell.solver == "auto":
        # A lazy design hands on the cells that no solver can fit from products alone.
        if engine == "lazy" and free:
            able = free
        elif cell.entries.name == "student_t" or _is_slow_to_shrink(cell):
            able = [name for name in able if name != "amp"]
        return able
    if cell.solver not in able:
        raise _refusal(cell, f"the {cell.loss.name} loss with this penalty", able)
    if engine == "lazy" and cell.solver not in free:
        raise _refusal(cell, 'engine = "lazy", which never forms X (engine = "dense" does)', free)
    return [cell.solver]


def _is_slow_to_shrink(cell: Cell) -> bool:
    """Message passing would take hundreds of products with a full Σ for each one with X."""
    return isinstance(cell.covariance, Matrix) and cell.shrinkage.l1 > 0


def engines_for(cell: Cell, solver: str, engine: str) -> list[str]:
    """The engines that may serve, given the study's `engine` key."""
    if engine == "lazy" and cell.entries.name != "gaussian":
        raise InputError(
            f'engine = "lazy" is exact only for Gaussian entries, not entries = "{cell.entries.name}"; '
            'use engine = "dense" or "auto"'
        )
    if SOLVERS[solver].needs_matrix or cell.entries.name != "gaussian":
        return ["dense"]
    if engine == "auto":
        # Solvers are compared on one X.
        return ["dense"] if "solver" in cell.point else ["lazy", "dense"]
    return [engine]


def _refusal(cell: Cell, what: str, able: list[str]) -> InputError:
    return InputError(
        f'estimator {cell.estimator!r}: solver = "{cell.solver}" cannot serve {what}; '
        f"use one of {', '.join(['auto', *able])}"
    )
