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
        self.profiles = [profile_of(cell, study.tol) for cell in study.cells]
        for cell, profile in zip(study.cells, self.profiles, strict=True):
            _check_engine(cell, profile, study.engine)

    def groups(self) -> Iterator[Group]:
        """Each cell in one group. Those that must see the same X are in the same one."""
        designs: dict[Hashable, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index, cell in enumerate(self.study.cells):
            design = cell.n, cell.covariance, cell.entries, cell.entries_df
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
                yield Group(self._lazy_access(family.cells[0]), [family])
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
            yield Group(self._lazy_access(chain.cells[0]), [chain])
        if dense:
            yield self._group(sorted(dense), Access("dense", sharers=len(dense)))

    def _on_engine(self, unit: list[int], engine: str, sharers: int) -> Group | None:
        """The unit as a group of its own, or None if it is not to run on this engine."""
        lazy = all(map(self._lazy_access, unit))
        if engine == "dense":
            forbidden = lazy and self.study.engine == "lazy"
            return None if forbidden else self._group(unit, Access("dense", sharers=sharers))
        triangular = lazy and all(self._lazy_access(index).triangular for index in unit)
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
        cell, profile, engine = self.study.cells[index], self.profiles[index], self.study.engine
        access = Access("lazy", triangular=cell.loss.quadratic and not cell.intercept)
        # Solvers are compared on one X, whether or not the study is paired.
        allowed = engine == "lazy" or (engine == "auto" and "solver" not in cell.point)
        able = choose_solver(profile, access, cell.solver, insist=engine == "lazy")
        return access if allowed and able and cell.entries.gaussian else None


def _check_engine(cell: Cell, profile: Profile, engine: str) -> None:
    if engine == "lazy" and not cell.entries.gaussian:
        raise InputError(
            f'engine = "lazy" is exact only for Gaussian entries, not entries = '
            f'"{cell.entries.name}"; use engine = "dense" or "auto"'
        )
    with located(f"estimator {cell.estimator!r}"):
        require_able(profile, "lazy" if engine == "lazy" else "dense", cell.solver)
