"""Which engine and solver each cell starts with, and which cells share one draw of X."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from fastsim.errors import InputError
from fastsim.simulate.chains import Chain, chains_of
from fastsim.simulate.difficulty import profile_of
from fastsim.simulate.families import families_of
from fastsim.solve import costs
from fastsim.solve.policy import choose_solver, require_able
from fastsim.solve.profile import Access, Profile
from fastsim.study import Cell, Study
from fastsim.study.values import located


class Group(NamedTuple):
    """Chains that are fitted, in this order, on one draw of X."""

    access: Access
    chains: list[Chain]

    @property
    def seconds(self) -> float:
        """The estimated cost of a replication."""
        return sum(chain.seconds for chain in self.chains)


class Router:
    """Divides a study's cells into groups, by their estimated costs and never by a timing."""

    def __init__(self, study: Study) -> None:
        self.study = study
        cells = {index: cell for index, cell in study.plain_cells.items() if not cell.is_concave}
        self.profiles = {index: profile_of(cell, study.tol) for index, cell in cells.items()}
        self.on_arrays = [index for index in range(len(study.cells)) if index not in cells]
        self._written = {study.cells[index].model_point for index in self.on_arrays if study.paired}
        for index, cell in cells.items():
            _check_engine(cell, self.profiles[index], study.engine)

    def groups(self) -> Iterator[Group]:
        """Each cell that is not fitted `on_arrays` in one group, with those that must see its X."""
        designs: dict[Hashable, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index in self.profiles:
            cell = self.study.plain_cells[index]
            design = cell.n, cell.covariance, cell.entries, cell.entries_df, cell.rows_df
            designs[design][cell.model_point if self.study.paired else index].append(index)
        for units in designs.values():
            yield from self._groups_of(list(units.values()))

    def _groups_of(self, units: list[list[int]]) -> Iterator[Group]:
        """Of one design. The cells of a unit must share X, and all on the dense engine do."""
        indices = sorted(index for unit in units for index in unit)
        unit_of = {index: unit for unit in units for index in unit}
        dense, alone = [], []
        # A sweep over λ and the noise may take in whole units, and serve them all with one X.
        for family in families_of(self.study, self.profiles, indices, self._lazy_access):
            members = set(family.cells)
            if all(members.issuperset(unit_of[index]) for index in members):
                units = [unit for unit in units if unit[0] not in members]
                yield self._alone(family)
        for unit in units:
            lazy = self._on_engine(unit, "lazy", 1)
            drawn = self._on_engine(unit, "dense", len(unit) * len(units))
            if lazy is None or (drawn and drawn.seconds < lazy.seconds):
                dense += unit
            elif len(unit) > 1:
                yield lazy
            else:
                alone += unit
        for chain in chains_of(self.study, self.profiles, alone, self._lazy_access, warm=False):
            yield self._alone(chain)
        if dense:
            yield self._group(sorted(dense), Access("dense", sharers=len(dense)))

    def _alone(self, chain: Chain) -> Group:
        access = self._lazy_access(chain.cells[0])
        assert access is not None
        return Group(access, [chain])

    def _on_engine(self, unit: list[int], engine: str, sharers: int) -> Group | None:
        """The unit as a group of its own, or None if it is not to run on this engine."""
        accesses = list(filter(None, map(self._lazy_access, unit)))
        lazy = len(accesses) == len(unit)
        if engine == "dense":
            forbidden = lazy and self.study.engine == "lazy"
            return None if forbidden else self._group(unit, Access("dense", sharers=sharers))
        triangular = all(access.triangular for access in accesses)
        return self._group(unit, Access("lazy", triangular)) if lazy else None

    def _group(self, indices: list[int], access: Access) -> Group:
        """On a lazy X, each chain pays for the directions that those before it have revealed."""
        chains = list(families_of(self.study, self.profiles, indices, lambda _: access))
        rest = sorted(set(indices).difference(*(chain.cells for chain in chains)))
        chains += chains_of(self.study, self.profiles, rest, lambda _: access, warm=True)
        if access.engine == "dense":
            return Group(access, chains)
        costed, revealed = [], 0.0
        for chain in chains:
            profile, steps = self.profiles[chain.cells[0]], chain.steps
            before, after = (
                costs.first_order_seconds(
                    profile, access._replace(revealed=count), chain.solver, steps
                )
                for count in (0.0, revealed)
            )
            costed.append(chain._replace(seconds=chain.seconds + after - before))
            revealed += steps
        return Group(access, costed)

    def _lazy_access(self, index: int) -> Access | None:
        """How the cell would run alone on the lazy engine, or None if it is not to."""
        cell, profile = self.study.plain_cells[index], self.profiles[index]
        engine = "dense" if cell.model_point in self._written else self.study.engine
        access = Access("lazy", triangular=_can_turn_rows(cell))
        # Solvers are compared on one X, whether or not the study is paired.
        allowed = engine == "lazy" or (engine == "auto" and "solver" not in cell.point)
        able = choose_solver(profile, access, cell.solver, insist=engine == "lazy")
        return access if allowed and able and cell.entries.gaussian else None


def _can_turn_rows(cell: Cell) -> bool:
    """A constant column or response, and the rows' scales, would not survive a rotation."""
    return cell.loss.quadratic and not (cell.intercept or cell.true_intercept or cell.rows_df)


def _check_engine(cell: Cell, profile: Profile, engine: str) -> None:
    if engine == "lazy" and not cell.entries.gaussian:
        raise InputError(
            f'engine = "lazy" is exact only for Gaussian entries, not entries = '
            f'"{cell.entries.name}"; use engine = "dense" or "auto"'
        )
    with located(f"estimator {cell.estimator!r}"):
        require_able(profile, "lazy" if engine == "lazy" else "dense", cell.solver)
