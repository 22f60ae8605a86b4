"""Cells that help each other: by a warm start, or as one linear family over the noise scale."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

from fastsim.solve import costs
from fastsim.solve.catalogue import SOLVERS
from fastsim.solve.policy import choose_solver
from fastsim.solve.profile import Access, Profile
from fastsim.study import Cell, Study

SCALES = ("scale", "variance", "snr")
# The share of its iterations that a fit still needs after a warm start, or one along a trend.
_WARM_SHARE, _TREND_SHARE = 0.8, 0.55
# The longest step, in the logarithm of the swept value, over which a trend is followed.
_LONGEST_STEP = 0.75

AccessOf = Callable[[int], Access | None]


class Trend(NamedTuple):
    """A fit starts at the one before, plus these multiples of the chain's last two moves."""

    last_move: float
    earlier_move: float


NO_TREND = Trend(0.0, 0.0)


class Chain(NamedTuple):
    """Cells, by index, that one solver fits in this order on one X, in about so many `steps`.

    In a `linear` chain the error is a + scale·b, so two solves serve every cell. A chain with
    `spaces` draws its fits from so many Krylov spaces, each of at most `depth` steps, which may
    need products in `float64`. In any other, each fit after the first starts from the one before,
    and follows its `trends`.
    """

    cells: list[int]
    solver: str
    steps: float
    seconds: float
    linear: bool = False
    spaces: int = 0
    depth: int = 0
    float64: bool = False
    trends: tuple[Trend, ...] = ()


def chains_of(
    study: Study,
    profiles: Mapping[int, Profile],
    indices: Iterable[int],
    access_of: AccessOf,
    warm: bool,
) -> list[Chain]:
    """Each of these cells in one chain. Warm starts pay only among cells that share X anyway."""
    cells, accesses = (
        study.plain_cells,
        {index: access_of(index) or Access("dense") for index in indices},
    )
    solvers = {
        index: choose_solver(profiles[index], access, cells[index].solver, insist=True) or "irls"
        for index, access in accesses.items()
    }

    def along(axis_of: Callable[[int], str | None], chosen: Iterable[int]) -> list[list[int]]:
        """The cells that differ only along their axis."""
        lines: dict[Hashable, list[int]] = defaultdict(list)
        for index in chosen:
            fixed = tuple(item for item in cells[index].point.items() if item[0] != axis_of(index))
            lines[cells[index].estimator, fixed].append(index)
        return list(lines.values())

    def by_solver(line: list[int]) -> list[list[int]]:
        names = dict.fromkeys(solvers[index] for index in line)
        return [[index for index in line if solvers[index] == name] for name in names]

    def chain(members: list[int], solver: str, linear: bool = False) -> Chain:
        first = members[0]
        solved = [profiles[index] for index in (members[:2] if linear else members)]
        if SOLVERS[solver].needs_matrix:
            seconds = sum(costs.seconds(profile, accesses[first], solver) for profile in solved)
            return Chain(members, solver, 0.0, seconds, linear)
        first_steps, *later = (costs.iterations(profile, solver) for profile in solved)
        smooth = solver == "cg" and not linear and cells[first].solver == "auto"
        trends = _trends([cells[index] for index in members]) if smooth else ()
        share = 1.0 if linear else _TREND_SHARE if trends else _WARM_SHARE
        steps = first_steps + share * sum(later)
        access = accesses[first]._replace(sharers=accesses[first].sharers / len(members))
        seconds = costs.first_order_seconds(solved[0], access, solver, steps)
        return Chain(members, solver, steps, seconds, linear, trends=trends)

    def path(line: list[int]) -> list[Chain]:
        """It starts where the penalty is strongest. Only conjugate gradients follow a trend."""
        line = sorted(line, key=lambda index: -cells[index].lam)
        parts = [chain(members, solvers[members[0]]) for members in by_solver(line)]
        if all(
            SOLVERS["cg"].serves(profiles[index]) and each.steps
            for each in parts
            for index in each.cells
        ):
            whole = chain(line, "cg")
            if whole.trends and whole.steps < sum(each.steps for each in parts):
                return [whole]
        return parts

    lines = along(lambda index: _linear_axis(cells[index], profiles[index]), accesses)
    lines = [members for line in lines for members in by_solver(line)]
    rest = sorted(members[0] for members in lines if len(members) == 1)
    paths = along(lambda index: _warm_axis(cells[index]) if warm else None, rest)
    linear = [chain(members, solvers[members[0]], True) for members in lines if len(members) > 1]
    return linear + [each for line in paths for each in path(line)]


def _trends(cells: list[Cell]) -> tuple[Trend, ...]:
    """Extrapolation, in the logarithm of the swept value, through up to three earlier fits.

    It is empty if no fit can follow a trend.
    """
    values = [float(cell.point.get(_warm_axis(cell) or "", 0.0)) for cell in cells]
    if min(values) <= 0:
        return ()
    steps, trends = [math.log(b / a) for a, b in pairwise(values)], list[Trend]()
    for k, step in enumerate(steps):
        trend = NO_TREND
        if k > 0 and abs(step) < min(_LONGEST_STEP, 2 * abs(steps[k - 1])):
            last, curved = steps[k - 1], trends[-1] != NO_TREND
            bend = step * (step + last) / (last + steps[k - 2]) if curved else 0.0
            trend = Trend((step + bend) / last, -bend / steps[k - 2] if curved else 0.0)
        trends.append(trend)
    return tuple(trends) if set(trends) - {NO_TREND} else ()


def _linear_axis(cell: Cell, profile: Profile) -> str | None:
    """A solver that is asked for by name is being timed or traced, so it runs on every cell."""
    fixed_lam = cell.settings.get("lam_tilde") is None
    if cell.solver == "auto" and fixed_lam and profile.is_linear_system:
        return next((key for key in cell.point if key in SCALES), None)
    return None


def _warm_axis(cell: Cell) -> str | None:
    tunable = {*SCALES, *cell.loss.parameters, "l1_ratio", "lam", "lam_tilde"}
    return next((key for key in reversed(cell.point) if key in tunable), None)
