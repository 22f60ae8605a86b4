"""How many replications a mean needs before its standard error can be believed.

A sample of R may well hold nothing rarer than 3/R. What lies beyond still adds to the mean, and
the standard error knows nothing of it. An interval covers when that unseen part is less than
about one standard error.
"""

import math
from collections.abc import Iterable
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

_ROUND_COUNTS = np.outer(10.0 ** np.arange(1, 12), [1, 1.5, 2, 3, 5, 7]).ravel()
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


def bulk_of(values: Array, tol: float = 0.0) -> Bulk:
    """The bulk of values accurate to a relative `tol`, whatever outliers are among them."""
    ordered = np.sort(values[:PILOT])
    trimmed = len(ordered) // 20
    clipped = ordered.clip(ordered[trimmed], ordered[-1 - trimmed])
    return Bulk(float(clipped.std()), tol * abs(float(ordered[len(ordered) // 2])))


def model_shortfall(
    tails: RiskTails, response: Response, bulk: Bulk, count: int
) -> Shortfall | None:
    """What `count` replications lack, by the model, for the mean of a metric with this bulk."""
    counts, unseen = _counts_from(count), {}
    predicted, floor = tails.prediction["prediction_error"], tails.prediction["floor"]
    negligible = bulk.negligible * response.typical ** (1 - response.power) * tails.description["p"]
    # A fit that is held at its centre, or is exact, leaves the design nothing to scale.
    fixed = min(predicted, abs(predicted - floor)) <= negligible
    if tails.knows_design and not (fixed or response.reach):
        factor = tails.design._replace(values=tails.design.values**response.power)
        unseen[_DESIGNS] = DESIGN_WEIGHT * _unseen(factor, Bulk(0.0), counts)
    if tails.law:
        unseen[_DRAWS] = _unseen(response.added(tails.outlier), bulk, counts)
    if tails.law and tails.can_break:
        unseen[_BREAKS] = _unseen(response.added(tails.breakdown), bulk, counts)
    return _shortfall(unseen, counts)


def intercept_shortfall(tails: RiskTails, bulk: Bulk, count: int) -> Shortfall | None:
    """The same for an intercept that, like a mean, takes up an n-th of the largest draw."""
    counts, (energies, masses) = _counts_from(count), tails.energy
    shifts = Tail(np.sqrt(energies / tails.description["n"]), masses)
    return _shortfall({_DRAWS: _unseen(shifts, bulk, counts)}, counts)


def energy_shortfall(tails: RiskTails, bulk: Bulk, count: int) -> Shortfall | None:
    """What `count` replications lack for a regression on the noise energy, which has this bulk."""
    counts = _counts_from(count)
    return _shortfall({_ENERGY: _unseen(tails.energy, bulk, counts)}, counts)


def sample_shortfall(tails: RiskTails, skewness: float, count: int) -> Shortfall | None:
    """What a sample of this skewness shows that it lacks. It cannot show what it has not seen."""
    each = COCHRAN if not tails.law else BACKSTOP if tails.knows_design else NOISE_KNOWN
    needed = each * skewness**2
    if needed <= max(count, LEAST_JUDGED):
        return None
    rounded = min(_ROUND_COUNTS[needed <= _ROUND_COUNTS], default=math.inf)
    return Shortfall(float(rounded), _SAMPLE)


def greatest(shortfalls: Iterable[Shortfall | None]) -> Shortfall | None:
    """The one that takes most replications, if there is any."""
    return max(filter(None, shortfalls), default=None)


def _counts_from(count: int) -> Array:
    judged = max(count, LEAST_JUDGED)
    return np.append(judged, _ROUND_COUNTS[judged < _ROUND_COUNTS])


def _shortfall(unseen: dict[str, Array], counts: Array) -> Shortfall | None:
    """The first of the counts that leaves little enough unseen, and the chief cause short of it.

    Under very rare outliers a smaller count may do too, its interval being wide enough for them.
    """
    enough = np.hypot.reduce([np.zeros(len(counts)), *unseen.values()]) <= MOST_UNSEEN
    if enough[0]:
        return None
    first = int(np.argmax(np.append(enough, True)))
    cause = max(unseen, key=lambda cause: unseen[cause][first - 1])
    return Shortfall(float(np.append(counts, math.inf)[first]), cause)


def _unseen(tail: Tail, bulk: Bulk, counts: Array) -> Array:
    """For each count, the mean of what exceeds the level surely seen, in standard errors."""
    order = np.argsort(tail.values)
    values, masses = tail.values[order], tail.masses[order]
    chances, moments = (np.cumsum(terms[::-1])[::-1] for terms in (masses, masses * values))
    at = np.searchsorted(-chances, -SURELY_SEEN / counts) - 1
    level, beyond = values[at], chances[at] - masses[at]
    excess = moments[at] - level * chances[at] - bulk.negligible
    with np.errstate(all="ignore"):
        mean, square = (
            np.cumsum(masses * values**power)[at] + beyond * level**power for power in (1, 2)
        )
        error = np.sqrt(np.fmax(square - mean**2, bulk.spread**2) / counts)
        return np.where(excess > 1e-9 * level, excess / error, 0.0)
