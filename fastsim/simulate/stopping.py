"""Stopping once every cell's mean risk is precise enough.

The run looks at its results only at certain counts, and each count follows from the replications
before the previous one. So where it stops depends on neither threads nor interruptions.
"""

import math
from typing import NamedTuple

import numpy as np

from fastsim.errors import InputError
from fastsim.store.layout import pieces
from fastsim.store.reader import Store
from fastsim.study import Study
from fastsim.theory.moments import risk_moments
from fastsim.theory.sufficiency import (
    PILOT,
    Shortfall,
    bulk_of,
    greatest,
    risk_shortfall,
    sample_shortfall,
)
from fastsim.theory.tails import RiskTails

# Risks are skewed, and fewer than this often miss the tail and understate their own error.
MINIMUM_REPLICATIONS = 100
# Each look is after between these multiples of the last count.
LEAST_GROWTH, MOST_GROWTH = 1.1, 4.0


class Precision(NamedTuple):
    """A standard error over its mean, and what the sample lacks before that can be believed."""

    relative_mcse: float
    shortfall: Shortfall | None

    def meets(self, target: float) -> bool:
        """Whether the run may stop."""
        return self.relative_mcse <= target and not self.shortfall

    def outcome(self, target: float, count: int) -> str:
        """The sentence with which a run ends."""
        ending = "Reached" if self.meets(target) else "Stopped at the cap without reaching"
        state = f"the largest relative standard error is {self.relative_mcse:.3g}"
        if self.shortfall:
            state = self.shortfall.reason
        return f"{ending} the target of {target:g} after {count:,} replications: {state}."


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


def worst_precision(store: Store, count: int) -> Precision:
    """The largest error and the greatest shortfall, among the cells, of the first `count` risks."""
    cells = [_precision(store, index, count) for index in range(len(store.cells))]
    errors, shortfalls = zip(*cells, strict=True)
    return Precision(max(errors), greatest(shortfalls))


def next_count(count: int, precision: Precision, target: float) -> int:
    """Where to look next: where the 1/√count law meets the target, and the shortfall is made up."""
    growth = min(precision.relative_mcse / target, math.sqrt(MOST_GROWTH)) ** 2
    needed = min(precision.shortfall.needed, count * MOST_GROWTH) if precision.shortfall else 0
    return math.ceil(max(count * growth, count * LEAST_GROWTH, needed))


def _precision(store: Store, index: int, count: int) -> Precision:
    def moment(power: int, centre: float, unit: float) -> float:
        parts = (store.read_rows("risk", index, rows) for rows in pieces(range(count), 8))
        return sum(float(np.sum(((part - centre) / unit) ** power)) for part in parts) / count

    mean = moment(1, 0.0, 1.0)
    if count < 2 or not math.isfinite(mean):
        return Precision(math.inf, None)
    second, third = (moment(power, mean, mean or 1.0) for power in (2, 3))
    cell = store.cells[index]
    tails = RiskTails(cell.description, cell.prediction, store.header.covariance)
    bulk = bulk_of(
        store.read_rows("risk", index, range(min(count, PILOT))), store.study_data["tol"]
    )
    by_sample = sample_shortfall(tails, third / second**1.5 if second else 0.0, count)
    shortfall = greatest([risk_shortfall(tails, bulk, count), by_sample])
    return Precision(math.sqrt(second / (count - 1)), shortfall)
