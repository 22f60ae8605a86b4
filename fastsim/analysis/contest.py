"""Which of several estimators is the best at one point of the model, and whether surely so."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fastsim.analysis.compare import mean_difference, median_difference, share_data
from fastsim.analysis.estimates import Estimate
from fastsim.analysis.samples import CellSample


class Outcome(NamedTuple):
    """The leading team and its best cell. It is `decided` if that surely beats every other team."""

    team: str
    sample: CellSample
    decided: bool
    by_median: bool


def contest(teams: Mapping[str, Sequence[CellSample]]) -> Outcome | None:
    """The leader by means or, unless all have one with an interval, by medians; None if no one.

    The leader has to pass every comparison, so their number does not add to the error rate.
    """
    entrants = [(team, sample) for team, samples in teams.items() for sample in samples]
    by_median = not all(sample.is_precise for _, sample in entrants)
    scored = [
        (sample.measure.sign * value, position)
        for position, (_, sample) in enumerate(entrants)
        if (value := _estimate(sample, by_median).value) is not None
    ]
    if not scored:
        return None
    team, leader = entrants[min(scored)[1]]
    decided = all(_beats(leader, rival, by_median) for other, rival in entrants if other != team)
    return Outcome(team, leader, decided, by_median)


def _estimate(sample: CellSample, by_median: bool) -> Estimate:
    return sample.median if by_median or sample.mean is None else sample.mean.estimate()


def _beats(leader: CellSample, rival: CellSample, by_median: bool) -> bool:
    """By the paired difference or, where that has no interval, by two that do not overlap."""
    low, high = (leader, rival)[:: leader.measure.sign]
    if by_median:
        difference = median_difference(low, high) if share_data(low, high) else Estimate()
    else:
        mean, _ = mean_difference(low, high)
        difference = mean.estimate() if mean else Estimate()
    below, above = _estimate(low, by_median), _estimate(high, by_median)
    if _estimate(rival, by_median).value is None:
        return True  # Most of its fits failed.
    # Two solvers of one problem differ, very consistently, by less than their tolerance.
    slack = 2 * leader.store.study_data["tol"] * abs(below.value or 0.0)
    if difference.high is not None:
        return difference.high < -slack
    return below.high is not None and above.low is not None and below.high < above.low - slack
