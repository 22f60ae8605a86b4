"""Stopping once every cell's mean risk is precise enough.

The run looks at its results only at certain counts, and each count follows from the replications
before the previous one. So where it stops depends on neither threads nor interruptions.
"""

import math

import numpy as np

from fastsim.errors import InputError
from fastsim.store.layout import pieces
from fastsim.store.reader import Store
from fastsim.study import Study
from fastsim.theory.moments import risk_moments

# Risks are skewed, and fewer than this often miss the tail and understate their own error.
MINIMUM_REPLICATIONS = 100
# Each look is after between these multiples of the last count.
LEAST_GROWTH, MOST_GROWTH = 1.1, 4.0


def check_finite_variance(study: Study) -> None:
    """Refuse a study in which some cell's mean has no standard error."""
    for cell in study.cells:
        _, has_variance, reason = risk_moments(cell.describe())
        if not has_variance:
            point = "".join(f", {key} = {value}" for key, value in cell.point.items())
            raise InputError(
                f"target_mcse cannot be used: for {cell.estimator!r}{point}, {reason}. "
                "Give a number of replications alone"
            )


def worst_relative_mcse(store: Store, count: int) -> float:
    """The largest standard error over mean, among the cells, of the first `count` risks."""
    return max(_relative_mcse(store, cell, count) for cell in range(len(store.cells)))


def next_count(count: int, relative_mcse: float, target: float) -> int:
    """Where to look next: where the 1/√count law says that the target is met."""
    growth = min(relative_mcse / target, math.sqrt(MOST_GROWTH)) ** 2
    return math.ceil(count * max(growth, LEAST_GROWTH))


def _relative_mcse(store: Store, cell: int, count: int) -> float:
    def total(power: int, centre: float) -> float:
        parts = (store.read_rows("risk", cell, rows) for rows in pieces(range(count), 8))
        return sum(float(np.sum((part - centre) ** power)) for part in parts)

    mean = total(1, 0.0) / count
    if count < 2 or not math.isfinite(mean):
        return math.inf
    return math.sqrt(total(2, mean) / (count - 1) / count) / mean if mean else 0.0
