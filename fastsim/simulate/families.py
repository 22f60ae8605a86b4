"""Choosing the ridge cells that are quicker to fit together, from shared Krylov spaces."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import groupby

from fastsim.designs.rounding import ROUNDING, is_nearly_square, krylov_gain
from fastsim.simulate.chains import SCALES, AccessOf, Chain
from fastsim.simulate.difficulty import allowed_distance, signal_to_noise, spread_of
from fastsim.solve import costs
from fastsim.solve.policy import choose_solver
from fastsim.solve.profile import Access, Profile
from fastsim.study import Cell, Study

_LAMS = {"lam", "lam_tilde"}
# One space gives the fit and not its error, which a stronger signal would leave to cancellation.
_STRONGEST_SIGNAL = 10
# The room in a space over the steps that it is expected to take, and the most memory for that.
_HEADROOM, _LARGEST_BYTES = 2, 1e9


def families_of(
    study: Study, profiles: Mapping[int, Profile], indices: Iterable[int], access_of: AccessOf
) -> Iterator[Chain]:
    """Of each sweep over λ, the cells from the largest λ down to where sharing stops paying."""
    sweeps: dict[Hashable, list[int]] = defaultdict(list)
    for index in indices:
        cell = study.plain_cells[index]
        plain_ridge = profiles[index].is_linear_system and cell.lam > 0 and not cell.intercept
        # Multivariate-t rows leave no bounds on the spectrum to size the spaces by.
        if plain_ridge and cell.solver == "auto" and not cell.rows_df:
            # Beside a constant, noise at another scale points another way.
            free = _LAMS if cell.true_intercept else {*_LAMS, *SCALES}
            fixed = tuple(item for item in cell.point.items() if item[0] not in free)
            sweeps[cell.estimator, fixed].append(index)
    for members in sweeps.values():
        members.sort(key=lambda index: -study.plain_cells[index].shrinkage.l2)
        if len(members) > 1 and (access := access_of(members[0])):
            options = [
                option
                for precision in ROUNDING  # Float64 is slower, but reaches a smaller λ.
                for option in _options(study, profiles, members, access, precision)
            ]
            saved, family = max(options, key=lambda option: option[0], default=(0.0, None))
            if family and saved > 0:
                yield family


def space_bytes(chain: Chain, p: int) -> int:
    """The memory of a chain's full spaces, with what a lazy design keeps for them."""
    return 24 * p * chain.spaces * chain.depth


def _options(
    study: Study,
    profiles: Mapping[int, Profile],
    members: list[int],
    access: Access,
    precision: str,
) -> Iterator[tuple[float, Chain]]:
    """For each choice of the least λ: the seconds that sharing saves, and the family."""
    cells, dense = study.plain_cells, Access("dense", sharers=len(members))
    one_scale = len({cells[index].scale for index in members}) == 1
    spaces = 1 if one_scale and signal_to_noise(cells[members[0]]) < _STRONGEST_SIGNAL else 2
    count, seconds_apart, summed = 0, 0.0, 0.0
    for _, group in groupby(members, lambda index: cells[index].shrinkage.l2):
        equals = list(group)
        cell, profile = cells[equals[0]], profiles[equals[0]]
        # Apart, the cells of one λ would be a linear chain, which takes two solves.
        seconds_apart += min(len(equals), 2) * min(
            costs.seconds(profile, each, choose_solver(profile, each, "auto") or "cg")
            for each in (access, dense)
        )
        if (steps := _steps(cell, spaces, precision, study.tol)) is None:
            return
        count, summed = count + len(equals), summed + spaces * steps * len(equals)
        seconds = costs.krylov_seconds(profile, access, precision, spaces * steps, count, summed)
        shape = spaces, math.ceil(_HEADROOM * steps) + 10, precision == "float64"
        family = Chain(members[:count], "cg", spaces * steps, seconds, False, *shape)
        if space_bytes(family, cell.p) > _LARGEST_BYTES:
            return
        if count > len(equals):
            yield seconds_apart - seconds, family


def _steps(cell: Cell, spaces: int, precision: str, tol: float) -> float | None:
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
    return steps if 6 * ROUNDING[precision] * gain < distance else None
