"""Choosing the ridge cells that are quicker to fit together, from shared Krylov spaces."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from fastsim.simulate import costs
from fastsim.simulate.chains import SCALES, Chain
from fastsim.simulate.difficulty import allowed_distance, signal_to_noise, spread_of
from fastsim.simulate.routing import Route, engines_for, route_by
from fastsim.solvers.catalogue import is_linear_system
from fastsim.solvers.rounding import ROUNDING, is_nearly_square, krylov_gain
from fastsim.study import Cell, Study

_FREE_KEYS = {*SCALES, "lam", "lam_tilde"}
# One space gives the fit and not its error, which a stronger signal would leave to cancellation.
_STRONGEST_SIGNAL = 10
# The room in a space over the steps that it is expected to take, and the most memory for that.
_HEADROOM, _LARGEST_BYTES = 2, 1e9


class Family(NamedTuple):
    """A chain with `spaces`, the route of all its cells, and its estimated cost."""

    chain: Chain
    route: Route
    seconds: float


def families_of(study: Study, routes: Sequence[Route]) -> Iterator[Family]:
    """Of each sweep over λ, the cells from the largest λ down to where sharing stops paying."""
    sweeps: dict[Hashable, list[int]] = defaultdict(list)
    for index, cell in enumerate(study.cells):
        if cell.solver == "auto" and cell.lam > 0 and is_linear_system(cell.loss, cell.shrinkage):
            fixed = tuple(item for item in cell.point.items() if item[0] not in _FREE_KEYS)
            sweeps[cell.estimator, fixed].append(index)
    for members in sweeps.values():
        members.sort(key=lambda index: -study.cells[index].shrinkage.l2)
        cells, apart = [study.cells[i] for i in members], [routes[i] for i in members]
        most_saved, best = 0.0, None
        for route in _shared_routes(cells[0], study):
            for count, saved, family in _options(cells, apart, route, study.tol):
                if saved > most_saved:
                    most_saved, best = saved, (count, family)
        if best:
            count, family = best
            yield family._replace(chain=family.chain._replace(cells=members[:count]))


def space_bytes(chain: Chain, p: int) -> int:
    """The memory of a chain's full spaces, with what a lazy design keeps for them."""
    return 24 * p * chain.steps


def _shared_routes(cell: Cell, study: Study) -> list[Route]:
    """Float64 is slower, but reaches a smaller λ."""
    engines = engines_for(cell, "cg", study.engine)
    routes = [route_by(cell, engine, "cg", study.tol) for engine in engines]
    return routes + [route._replace(precision="float64") for route in routes]


def _options(
    cells: list[Cell], apart: list[Route], route: Route, tol: float
) -> Iterator[tuple[int, float, Family]]:
    """For each choice of the least λ: how many cells it takes, and the seconds that it saves."""
    one_scale = len({cell.scale for cell in cells}) == 1
    spaces = 1 if one_scale and signal_to_noise(cells[0]) < _STRONGEST_SIGNAL else 2
    count, seconds_apart, summed = 0, 0.0, 0.0
    for _, group in groupby(zip(cells, apart, strict=True), lambda pair: pair[0].shrinkage.l2):
        equals = list(group)
        # Apart, the cells of one λ would be a linear chain, which takes two solves.
        seconds_apart += sum(costs.seconds(cell, *own[:2], tol) for cell, own in equals[:2])
        cell = equals[0][0]
        if (steps := _steps(cell, spaces, route, tol)) is None:
            return
        chain = Chain([], False, spaces, math.ceil(_HEADROOM * steps) + 10)
        if space_bytes(chain, cell.p) > _LARGEST_BYTES:
            return
        count, summed = count + len(equals), summed + spaces * steps * len(equals)
        if count > len(equals):
            seconds = costs.krylov_seconds(
                cell, route.engine, route.precision, spaces * steps, summed
            )
            yield count, seconds_apart - seconds, Family(chain, route, seconds)


def _steps(cell: Cell, spaces: int, route: Route, tol: float) -> float | None:
    """In each space, by the rough extremes of XᵀX/n; None if rounding would spoil the fit."""
    (least, mean, most, _), n, p = spread_of(cell.covariance), cell.n, cell.p
    root, ridge, distance = math.sqrt(p / n), cell.shrinkage.l2, allowed_distance(cell, tol)
    low = 0.0 if is_nearly_square(n, p) else math.sqrt(least * mean / 2) * (1 - root) ** 2
    high = math.sqrt(most * mean) * (1 + root) ** 2
    # The truth has a part that a wide X cannot see, which a second space must pick out.
    unseen = 2 * math.log1p(high / ridge) if p > n and spaces == 2 else 0.0
    fall = math.log1p(2 / max(math.sqrt((high + ridge) / (low + ridge)) - 1, 1e-9))
    steps = 1 + (math.log(20 / tol) + unseen) / fall
    gain = krylov_gain(n, p, ridge, low, high / (1 + spaces), steps) / math.sqrt(mean)
    return steps if 6 * ROUNDING[route.precision] * gain < distance else None
