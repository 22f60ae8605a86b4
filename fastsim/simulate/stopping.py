"""Stopping once every cell's mean risk is precise enough.

The run looks at its results only at certain counts, and each count follows from the replications
before the previous one. So where it stops depends on neither threads nor interruptions.
"""

import math
from typing import NamedTuple

from fastsim.analysis.samples import CellSample
from fastsim.errors import InputError
from fastsim.store.reader import Store
from fastsim.study import Study
from fastsim.theory.moments import risk_moments

# Risks are skewed, and fewer than this often miss the tail and understate their own error.
MINIMUM_REPLICATIONS = 100
# Each look is after between these multiples of the last count.
LEAST_GROWTH, MOST_GROWTH = 1.1, 4.0


class Precision(NamedTuple):
    """A standard error over its mean, and what the sample lacks before that can be believed."""

    relative_mcse: float
    obstacle: str = ""
    needed: float = 0.0

    def meets(self, target: float) -> bool:
        """Whether the run may stop."""
        return self.relative_mcse <= target and not self.obstacle

    def outcome(self, target: float, count: int) -> str:
        """The sentence with which a run ends."""
        ending = "Reached" if self.meets(target) else "Stopped at the cap without reaching"
        state = self.obstacle or f"the largest relative standard error is {self.relative_mcse:.3g}"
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
    neediest = max(cells, key=lambda cell: cell.needed)
    return neediest._replace(relative_mcse=max(cell.relative_mcse for cell in cells))


def next_count(count: int, precision: Precision, target: float) -> int:
    """Where to look next: where the 1/√count law meets the target, and the shortfall is made up."""
    growth = min(precision.relative_mcse / target, math.sqrt(MOST_GROWTH)) ** 2
    needed = min(precision.needed, count * MOST_GROWTH)
    return math.ceil(max(count * growth, count * LEAST_GROWTH, needed))


def _precision(store: Store, index: int, count: int) -> Precision:
    sample = CellSample(store, index, "risk", count)
    mean = sample.plain_mean
    error = math.inf if mean is None or mean.error is None else mean.error / (mean.value or 1.0)
    if not sample.caveat:
        return Precision(error)
    needed = sample.shortfall.needed if sample.shortfall else math.inf
    return Precision(error, f"for {sample.cell.estimator!r}, {sample.caveat}", needed)
