"""What the fits that outrun their first solver are expected to add to a run."""

from collections.abc import Mapping
from typing import NamedTuple

from fastsim.solve import costs
from fastsim.solve.catalogue import SOLVERS
from fastsim.solve.policy import Rung
from fastsim.solve.profile import Access, Profile

# A run is sure to meet an escalation of this chance, so it needs the memory for one.
LIKELY = 0.02


class Escalations(NamedTuple):
    """The mean `seconds` in a replication, and the `memory` of the largest that is likely."""

    seconds: float
    memory: int


def escalations(
    ladders: Mapping[int, list[Rung]], profiles: Mapping[int, Profile], access: Access, room: int
) -> Escalations:
    """Of the cells on one draw of X, which has `room` for so many directions if it is lazy."""
    seconds, memory = 0.0, 0
    for index, rungs in ladders.items():
        *_, first = (rung for rung in rungs if rung.solver == rungs[0].solver)
        rescuers = [rung.solver for rung in rungs if rung.solver != first.solver]
        if rescuers and not SOLVERS[first.solver].needs_matrix:
            fit, limit = profiles[index], min(first.step_limit, room or first.step_limit)
            chance = costs.escalation_chance(fit, access, first.solver, limit)
            seconds += chance * costs.seconds(fit, access, rescuers[0])
            memory = max(memory, costs.matrix_bytes(fit, rescuers) * (chance >= LIKELY))
    return Escalations(seconds, memory)
