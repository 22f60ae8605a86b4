"""Cells that help each other: by a warm start, or as one linear family over the noise scale."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from fastsim.simulate.routing import Route
from fastsim.solvers.catalogue import is_linear_system
from fastsim.study import Cell, Study

SCALES = ("scale", "variance")


class Chain(NamedTuple):
    """Cells, by index, that are fitted in this order on one X.

    In a `linear` chain the error is a + scale·b, so two solves serve every cell. A chain with
    `spaces` draws its fits from so many Krylov spaces, each of at most `depth` steps. In any other,
    each fit starts from the one before.
    """

    cells: list[int]
    linear: bool
    spaces: int = 0
    depth: int = 0

    @property
    def steps(self) -> int:
        """The most that its spaces take in all."""
        return self.spaces * self.depth


def chains_of(study: Study, routes: Sequence[Route], indices: Iterable[int]) -> list[Chain]:
    """Each of these cells in one chain."""
    lines = _grouped(study.cells, routes, indices, _linear_axis)
    chains = [Chain(members, True) for members in lines if len(members) > 1]
    rest = sorted(members[0] for members in lines if len(members) == 1)
    for members in _grouped(study.cells, routes, rest, _warm_axis):
        # A path starts where the penalty is strongest and the fit simplest.
        members.sort(key=lambda index: -study.cells[index].lam)
        chains.append(Chain(members, False))
    return chains


def _grouped(
    cells: Sequence[Cell],
    routes: Sequence[Route],
    indices: Iterable[int],
    axis_of: Callable[[Cell, Route], str | None],
) -> list[list[int]]:
    """The cells that share a route and differ only along their axis."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index in indices:
        cell, route = cells[index], routes[index]
        axis = axis_of(cell, route)
        fixed = tuple(item for item in cell.point.items() if item[0] != axis)
        groups[cell.estimator, route, fixed].append(index)
    return list(groups.values())


def _linear_axis(cell: Cell, route: Route) -> str | None:
    """A solver that is asked for by name is being timed or traced, so it runs on every cell."""
    fixed_lam = cell.settings.get("lam_tilde") is None
    if cell.solver == "auto" and fixed_lam and is_linear_system(cell.loss, cell.shrinkage):
        return next((key for key in cell.point if key in SCALES), None)
    return None


def _warm_axis(cell: Cell, route: Route) -> str | None:
    """On a lazy design, a second fit would pay for every direction that the first revealed."""
    tunable = {*SCALES, *cell.loss.parameters, "l1_ratio", "lam", "lam_tilde"}
    swept = [key for key in cell.point if key in tunable]
    return swept[-1] if swept and route.engine == "dense" else None
