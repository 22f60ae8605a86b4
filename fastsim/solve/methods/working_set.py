"""Choosing the columns on which coordinate descent works."""

import math

from fastsim.jit.compiler import helper
from fastsim.jit.vectors import Vector, count_above, dot, fill, level_exceeded_by
from fastsim.penalties.compiled import CompiledPenalty, group_at
from fastsim.solve.catalogue import SMALL_SET


@helper
def rank_columns(penalty: CompiledPenalty, coef: Vector, descent: Vector, claims: Vector) -> None:
    """Each column's claim to join the set: the pull on it over what its penalty can hold.

    That is infinite for one that is in use or has no corner.
    """
    for j in range(coef.size):
        level = penalty.l1 * penalty.weights[j]
        claims[j] = math.inf if coef[j] != 0 or level == 0 else min(abs(descent[j]) / level, 1e140)
    for first in range(0, penalty.slopes if penalty.group_size > 1 else 0, penalty.group_size):
        last, level = group_at(penalty, first)
        in_use = count_above(coef[first:last], 0.0) > 0 or level == 0
        pull = math.sqrt(dot(descent[first:last], descent[first:last]))
        fill(claims[first:last], math.inf if in_use else min(pull / level, 1e140))


@helper
def choose_set(
    penalty: CompiledPenalty, claims: Vector, room: int, members: Vector, indices: Vector
) -> int:
    """List the columns in use, and as many again of the most pressed; return how many."""
    in_use, near, size = count_above(claims, 1e300), count_above(claims, 0.7), penalty.group_size
    wanted = max(min(2 * in_use, near), in_use + SMALL_SET * size)
    if 3 * wanted > 2 * claims.size or (claims.size <= 128 and near > wanted):
        wanted = claims.size
    wanted = min(wanted, room)
    level = -1.0 if wanted >= claims.size else level_exceeded_by(claims, wanted)
    # Ties may keep every claim under that level. Lowering it must not let in columns that would
    # stay at zero, as they could take the room of those that would not.
    level = min(level, max(level / 1.1, 1.0))
    count = 0
    for j in range(claims.size):
        if j % size == 0 or j == penalty.slopes:
            spare = room - count - in_use >= size or room == claims.size
            chosen = claims[j] > 1e300 or (claims[j] > level and spare)
        in_use -= claims[j] > 1e300
        members[j], indices[count] = chosen, j
        count += chosen
    return count
