"""How a study will be simulated and what that should cost, worked out without compiling."""

from typing import NamedTuple

from fastsim.simulate import costs
from fastsim.simulate.chains import Chain, chains_of
from fastsim.simulate.families import families_of, space_bytes
from fastsim.simulate.routing import Route, Rung, ladder, route_of
from fastsim.solvers.catalogue import SOLVERS
from fastsim.study import Cell, Study

# Raise this whenever a change alters any study's draws, as a change to a solver's path does on a
# lazy design. A store is resumed or replayed only under the version that wrote it.
DRAWS_VERSION = 2

BLOCK_SECONDS = 0.08
BLOCK_NUMBERS = 2_000_000
LAZY_BYTES = 1e9
# The vectors of each length that a solver and its design work in.
_VECTORS = 24


class Plan(NamedTuple):
    """`routes` and `ladders` follow the study's cells. None of it depends on the replications."""

    routes: list[Route]
    ladders: list[list[Rung]]
    chains: list[Chain]
    block_size: int
    seconds_per_replication: float
    bytes_per_thread: float


def plan_study(study: Study) -> Plan:
    """Raises `InputError` for a cell that the study's engine or solver cannot serve."""
    cells = study.cells
    routes = [route_of(cell, study) for cell in cells]
    families = list(families_of(study, routes))
    family_of = {index: family for family in families for index in family.chain.cells}
    routes = [family_of[i].route if i in family_of else route for i, route in enumerate(routes)]
    ladders = list(map(ladder, cells, routes))
    for index, family in family_of.items():
        first = ladders[index][0]
        ladders[index][0] = first._replace(step_limit=first.step_limit + family.chain.steps)
    chains = chains_of(study, routes, (i for i in range(len(cells)) if i not in family_of))
    seconds = sum(family.seconds for family in families) + sum(
        costs.seconds(cells[index], routes[index].engine, routes[index].solver, study.tol)
        for chain in chains
        for index in (chain.cells[:2] if chain.linear else chain.cells)
    )
    chains += [family.chain for family in families]
    numbers = len(cells) * (4 + study.trace_length * ("trace" in study.record))
    numbers += len(cells) * max(cell.p for cell in cells) * ("coefficients" in study.record)
    block_size = max(1, int(min(BLOCK_SECONDS / seconds, BLOCK_NUMBERS / numbers)))
    memory = max(map(_working_bytes, cells, routes, ladders))
    memory += max(space_bytes(chain, cells[chain.cells[0]].p) for chain in chains)
    return Plan(routes, ladders, chains, block_size, seconds, memory)


def lazy_capacity(cell: Cell, route: Route, rungs: list[Rung]) -> int:
    """The directions that a lazy design may reveal on each side."""
    return min(rungs[0].step_limit, max(60, int(LAZY_BYTES / _direction_bytes(cell, route)))) + 4


def _direction_bytes(cell: Cell, route: Route) -> int:
    return 2 * (cell.n + cell.p) * (4 if route.precision == "float32" else 8)


def _working_bytes(cell: Cell, route: Route, rungs: list[Rung]) -> float:
    """Rescues are left out: they are rare, and take turns when memory is short."""
    vectors = 8 * _VECTORS * (cell.n + cell.p)
    if route.engine == "lazy":
        expected = 3 * costs.iterations(cell, route.solver, 1e-5)
        return vectors + min(expected, lazy_capacity(cell, route, rungs)) * _direction_bytes(
            cell, route
        )
    written = route.precision == "float64" or SOLVERS[route.solver].needs_matrix
    return vectors + 6 * cell.n * cell.p + written * costs.matrix_bytes(cell, [route.solver])
