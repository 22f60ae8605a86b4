"""Choosing the columns on which coordinate descent works."""

import math

from fastsim.jit.compiler import lean
from fastsim.jit.vectors import (
    Vector,
    count_above,
    fill,
    level_exceeded_by,
)
from fastsim.penalties import Shrinkage
from fastsim.solvers.catalogue import SMALL_SET
from fastsim.solvers.shrinkage import group_pressure


@lean
def rank_groups(shrinkage: Shrinkage, coef: Vector, descent: Vector, claims: Vector) -> None:
    """Each column's claim to join the set: its group's pressure, or infinite if it is in use."""
    size = shrinkage.group_size
    if size == 1:
        for j in range(coef.size):
            claims[j] = math.inf if coef[j] != 0 or shrinkage.l1 == 0 else abs(descent[j])
        return
    for first in range(0, coef.size, size):
        in_use = count_above(coef[first : first + size], 0.0) > 0 or shrinkage.l1 == 0
        claim = math.inf if in_use else group_pressure(descent, first, size)
        fill(claims[first : first + size], claim)


@lean
def choose_set(
    shrinkage: Shrinkage, claims: Vector, room: int, members: Vector, indices: Vector
) -> int:
    """List the columns in use, and as many again of the most pressed; return how many."""
    in_use = count_above(claims, 1e300)
    near = count_above(claims, 0.7 * shrinkage.l1)
    wanted = max(min(2 * in_use, near), in_use + SMALL_SET * shrinkage.group_size)
    if 3 * wanted > 2 * claims.size or (claims.size <= 128 and near > wanted):
        wanted = claims.size
    wanted = min(wanted, room)
    level = -1.0 if wanted >= claims.size else level_exceeded_by(claims, wanted)
    # Ties may keep every claim under that level. Lowering it must not let in columns that would
    # stay at zero, as they could take the room of those that would not.
    level = min(level, max(level / 1.1, shrinkage.l1))
    count = 0
    for j in range(claims.size):
        if j % shrinkage.group_size == 0:
            spare = room - count - in_use >= shrinkage.group_size or room == claims.size
            chosen = claims[j] > 1e300 or (claims[j] > level and spare)
        in_use -= claims[j] > 1e300
        members[j], indices[count] = chosen, j
        count += chosen
    return count
