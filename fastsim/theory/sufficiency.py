"""How many replications a mean needs before its standard error can be believed.

A sample of R may well hold nothing rarer than 3/R. What lies beyond still adds to the mean, and
the standard error knows nothing of it. An interval covers when that unseen part is less than
about one standard error.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fastsim.theory.extremes import Array, Tail
from fastsim.theory.tails import RiskTails

# An event that is expected this often is absent from one sample in twenty.
SURELY_SEEN = 3
# The unseen part that is allowed, in standard errors; `bench.coverage` tests the choice.
MOST_UNSEEN = 0.9
# The design's tail rises smoothly from the bulk, so the sample's skewness gives part of it away.
DESIGN_WEIGHT = 0.6
# A smaller sample is judged as one of this size, for even a normal law hides a tail from it.
LEAST_JUDGED = 20
# The ordinary spread is measured on the first so many values, so a longer run does not move it.
PILOT = 1000
# Replications for each unit of squared skewness: Cochran's rule where the model cannot speak, fewer
# where it knows only the noise, and otherwise just enough that no single value rules the sample.
COCHRAN, NOISE_KNOWN, BACKSTOP = 25, 8, 2

_ROUND_COUNTS = np.outer(10.0 ** np.arange(1, 12), [1, 1.5, 2, 3, 5, 7]).ravel().tolist()
_DESIGNS = "rare designs carry much of the mean"
_DRAWS = "rare, large noise draws carry much of the mean"
_BREAKS = "outliers can break the fit, rarely but badly"
_ENERGY = "rare, large noise draws carry much of the energy"
_SAMPLE = "a few replications carry much of the mean"


class Shortfall(NamedTuple):
    """The replications that an interval would take, which may be infinite, and why."""

    needed: float
    cause: str

    @property
    def reason(self) -> str:
        """The two as a clause."""
        finite = math.isfinite(self.needed)
        count = f"about {self.needed:,.0f}" if finite else f"over {_ROUND_COUNTS[-1]:.0e}"
        return f"{self.cause}, so a standard error and an interval need {count} replications"


class Bulk(NamedTuple):
    """The ordinary values of a sample: their standard deviation, and a negligible change."""

    spread: float
    negligible: float = 0.0


class Response(NamedTuple):
    """How a metric moves with the risk, whose usual value is `typical`.

    It goes as the risk to a `power` or, if it is bounded, by up to its `reach`.
    """

    power: float = 1.0
    typical: float = 0.0
    reach: float = 0.0

    def added(self, tail: Tail) -> Tail:
        """What is added to the metric when the tail is added to the risk."""
        if self.reach:
            values = self.reach * tail.values / (tail.values + self.typical + 1e-300)
        elif self.power != 1:
            values = (self.typical + tail.values) ** self.power - self.typical**self.power
        else:
            return tail
        return tail._replace(values=values)


class _Event:
    """A kind of rare event: the law of what it adds, and the bulk against which that counts."""

    def __init__(self, cause: str, tail: Tail, bulk: Bulk, weight: float = 1.0) -> None:
        self.cause, self._tail, self._bulk, self._weight = cause, tail, bulk, weight
        self._falling = tail.values.argsort()[::-1]
        self._chances = tail.masses[self._falling].cumsum()

    def unseen(self, count: float) -> float:
        """The mean of what exceeds the level that `count` surely see, in standard errors."""
        values, masses = self._tail
        level = values[self._falling[self._chances.searchsorted(SURELY_SEEN / count)]]
        seen = np.minimum(values, level)
        excess = float(masses @ (values - seen)) - self._bulk.negligible
        if excess <= 1e-9 * level:
            return 0.0
        seen -= masses @ seen
        error = math.sqrt(max(masses @ (seen * seen), self._bulk.spread**2) / count)
        return self._weight * excess / error if error else math.inf


def bulk_of(values: Array, tol: float = 0.0) -> Bulk:
    """The bulk of values accurate to a relative `tol`, whatever outliers are among them."""
    ordered = np.sort(values[:PILOT])
    trimmed = len(ordered) // 20
    clipped = ordered.clip(ordered[trimmed], ordered[-1 - trimmed])
    clipped -= clipped.sum() / len(clipped)
    return Bulk(
        math.sqrt(clipped @ clipped / len(clipped)), tol * abs(float(ordered[len(ordered) // 2]))
    )


def model_shortfall(
    tails: RiskTails, response: Response, bulk: Bulk, count: int
) -> Shortfall | None:
    """What `count` replications lack, by the model, for the mean of a metric with this bulk."""
    events = []
    predicted, floor = tails.prediction["prediction_error"], tails.prediction["floor"]
    negligible = bulk.negligible * response.typical ** (1 - response.power) * tails.description["p"]
    # A fit that is held at its centre, or is exact, leaves the design nothing to scale.
    fixed = min(predicted, abs(predicted - floor)) <= negligible
    if tails.knows_design and not (fixed or response.reach):
        factor = tails.design._replace(values=tails.design.values**response.power)
        events.append(_Event(_DESIGNS, factor, Bulk(0.0), DESIGN_WEIGHT))
    if tails.law:
        events.append(_Event(_DRAWS, response.added(tails.outlier), bulk))
    if tails.law and tails.can_break:
        events.append(_Event(_BREAKS, response.added(tails.breakdown), bulk))
    return _shortfall(events, count)


def intercept_shortfall(tails: RiskTails, bulk: Bulk, count: int) -> Shortfall | None:
    """The same for an intercept that, like a mean, takes up an n-th of the largest draw."""
    energies, masses = tails.energy
    shifts = Tail(np.sqrt(energies / tails.description["n"]), masses)
    return _shortfall([_Event(_DRAWS, shifts, bulk)], count)


def energy_shortfall(tails: RiskTails, bulk: Bulk, count: int) -> Shortfall | None:
    """What `count` replications lack for a regression on the noise energy, which has this bulk."""
    return _shortfall([_Event(_ENERGY, tails.energy, bulk)], count)


def sample_shortfall(tails: RiskTails, skewness: float, count: int) -> Shortfall | None:
    """What a sample of this skewness shows that it lacks. It cannot show what it has not seen."""
    each = COCHRAN if not tails.law else BACKSTOP if tails.knows_design else NOISE_KNOWN
    needed = each * skewness**2
    if needed <= max(count, LEAST_JUDGED):
        return None
    rounded = next((each for each in _ROUND_COUNTS if each >= needed), math.inf)
    return Shortfall(rounded, _SAMPLE)


def greatest(shortfalls: Iterable[Shortfall | None]) -> Shortfall | None:
    """The one that takes most replications, if there is any."""
    return max(filter(None, shortfalls), default=None)


def _shortfall(events: Sequence[_Event], count: int) -> Shortfall | None:
    """The first count that leaves little enough unseen, and the chief cause short of it.

    Under very rare outliers a smaller count may do too, its interval being wide enough for them.
    """
    judged, cause = max(count, LEAST_JUDGED), ""
    for tried in (judged, *(each for each in _ROUND_COUNTS if each > judged)):
        unseen = [event.unseen(tried) for event in events]
        if math.hypot(*unseen) <= MOST_UNSEEN:
            return Shortfall(tried, cause) if cause else None
        cause = events[unseen.index(max(unseen))].cause
    return Shortfall(math.inf, cause)
