"""Whether a cell's simulated mean bears out its prediction."""

import math
from typing import NamedTuple

from fastsim.analysis.estimates import Mean, has_heavy_tail
from fastsim.analysis.samples import CellSample, sentence
from fastsim.store.reader import StoredCell
from fastsim.theory.metrics import METRICS
from fastsim.theory.moments import spare_degrees

# The chance that Monte Carlo error alone makes any cell of a summary disagree.
FALSE_ALARM_RATE = 0.01
# Predictions are large-n limits, off by a few times 1/(n − degrees of freedom) at finite n.
BIAS_FACTOR = 4
# Past these, agreement would say too little about the prediction to be worth the word.
MAX_ALLOWANCE = 0.25
MAX_RELATIVE_ERROR = 0.15
MIN_REPLICATIONS = 20

UNCONVERGED = "Some fits did not converge; every statistic includes them as they stopped."
_FEW_DEGREES = "The fit leaves too few residual degrees of freedom for a large-n prediction."
_NEAR_THRESHOLD = "The risk varies as near the threshold of exact recovery, where bias is large."
_NEAR_BREAKDOWN = "The risk varies as near the fit's breakdown point, where bias is large."


class Verdict(NamedTuple):
    """The word in a summary's `verdict` column, and a sentence that explains it where needed."""

    word: str
    why: str = ""


def judge(sample: CellSample, cells: int) -> Verdict:
    """The verdict on one of `cells` cells."""
    predicted = sample.theory["predicted"]
    if not (len(sample.values) and sample.applies):
        return Verdict("no data")
    if sample.failed.any():
        return Verdict("failed")
    if sample.unconverged.any():
        return Verdict("unconverged", UNCONVERGED)
    mean = sample.controlled_mean or sample.mean
    if mean is None:
        return Verdict("no mean")
    if predicted is None:
        return Verdict("no prediction", sentence(why_unpredicted(sample)))
    if sample.caveat:
        return Verdict("inconclusive")
    if mean.size < MIN_REPLICATIONS:
        return Verdict("inconclusive", f"A verdict needs {MIN_REPLICATIONS} replications or more.")
    if _size_allowance(sample) > MAX_ALLOWANCE:
        return Verdict("inconclusive", _FEW_DEGREES)
    if _recovery_allowance(sample.cell, mean) > MAX_ALLOWANCE:
        return Verdict("inconclusive", _NEAR_THRESHOLD)
    return _test(sample, mean, predicted, cells)


def why_unpredicted(sample: CellSample) -> str:
    """Why a cell has no prediction; empty if its metric never has one."""
    return sample.cell.prediction["reason"] if sample.metric in METRICS else ""


def _size_allowance(sample: CellSample) -> float:
    """The relative bias that any prediction may have at the cell's n and p."""
    slack = spare_degrees(sample.cell.description, sample.cell.prediction["degrees_of_freedom"])
    # Rows of unequal weight average out more slowly.
    return (BIAS_FACTOR + sample.tails.row_variation) / slack if slack > 0 else math.inf


def _recovery_allowance(cell: StoredCell, mean: Mean) -> float:
    """The further relative bias of a wide fit that selects columns.

    Towards the threshold of exact recovery the risk swings from design to design, and its mean
    exceeds the limit by about half its squared coefficient of variation. A fit that keeps very few
    columns also varies, but is far from that threshold.
    """
    n, p = cell.description["n"], cell.description["p"]
    if cell.description["l1"] == 0 or p <= n:
        return 0.0
    nearness = min(1.0, 10 * cell.prediction["degrees_of_freedom"] / n)
    return nearness * _squared_variation(mean)


def _squared_variation(mean: Mean) -> float:
    return mean.size * (mean.error / mean.value) ** 2 if mean.error and mean.value else 0.0


def _test(sample: CellSample, mean: Mean, predicted: float, cells: int) -> Verdict:
    own_error = predicted * sample.cell.prediction["relative_se"]
    error = math.hypot(mean.error or 0.0, own_error)
    _, low, high = mean._replace(error=error).estimate(1 - FALSE_ALARM_RATE / cells)
    assert low is not None and high is not None
    allowance = _size_allowance(sample) + _recovery_allowance(sample.cell, mean)
    margin = predicted * (allowance + sample.store.study_data["tol"])
    if low - margin <= predicted <= high + margin:
        if error > MAX_RELATIVE_ERROR * predicted:
            return Verdict("inconclusive", "The mean is too imprecise; run more replications.")
        return Verdict("agrees")
    # A mean that rests on rare events falls short, with a small standard error, until it sees them.
    if mean.value < predicted and (mean.error == 0 or has_heavy_tail(sample.ordered)):
        why = "The mean may rest on events too rare for this sample; run more replications."
        return Verdict("inconclusive", why)
    # Near a robust fit's breakdown point, the few replications that pass it lift the mean above
    # its large-n limit, by up to about the risk's squared coefficient of variation.
    robust = sample.cell.description["growth"] < 2
    if robust and predicted < low <= (predicted + margin) * (1 + _squared_variation(mean)):
        return Verdict("inconclusive", _NEAR_BREAKDOWN)
    return Verdict("disagrees")
