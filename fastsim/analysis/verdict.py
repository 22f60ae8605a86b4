"""Whether a cell's simulated mean bears out its prediction."""

import math
from typing import NamedTuple

from fastsim.analysis.estimates import Mean, has_heavy_tail
from fastsim.analysis.samples import CellSample, sentence
from fastsim.store.reader import StoredCell

# The chance that Monte Carlo error alone makes any cell of a summary disagree.
FALSE_ALARM_RATE = 0.01
# Predictions are large-n limits, off by a few times 1/(n − degrees of freedom) at finite n.
BIAS_FACTOR = 4
# Past these, agreement would say too little about the prediction to be worth the word.
MAX_ALLOWANCE = 0.25
MAX_RELATIVE_ERROR = 0.15
MIN_REPLICATIONS = 20

UNCONVERGED = "Some fits did not converge; every statistic includes them as they stopped."


class Verdict(NamedTuple):
    """The word in a summary's `verdict` column, and a sentence that explains it where needed."""

    word: str
    why: str = ""


def judge(sample: CellSample, cells: int) -> Verdict:
    """The verdict on one of `cells` cells."""
    predicted = sample.theory["predicted"]
    if not len(sample.values):
        return Verdict("no data")
    if sample.unconverged.any():
        return Verdict("unconverged", UNCONVERGED)
    mean = sample.controlled_mean or sample.mean
    if mean is None:
        return Verdict("no mean")
    if predicted is None:
        return Verdict("no prediction", sentence(sample.cell.prediction["reason"]))
    if not sample.moments.has_variance:
        return Verdict("inconclusive")
    if why := _corner(sample.cell):
        return Verdict("inconclusive", why)
    if mean.size < MIN_REPLICATIONS:
        return Verdict("inconclusive", f"A verdict needs {MIN_REPLICATIONS} replications or more.")
    return _test(sample, mean, predicted, cells)


def finite_size_allowance(cell: StoredCell) -> float:
    """The relative bias that the prediction may have at the cell's n and p."""
    n, p = cell.description["n"], cell.description["p"]
    slack = n - cell.prediction["degrees_of_freedom"]
    if cell.description["l1"] == 0:
        # A wide fit that selects no columns interpolates with p − n directions to spare.
        slack = max(slack, p - n)
    return BIAS_FACTOR / slack if slack > 0 else math.inf


def _corner(cell: StoredCell) -> str:
    """Why the large-n limit is no guide to this cell; nothing if it is one."""
    description, prediction = cell.description, cell.prediction
    if finite_size_allowance(cell) > MAX_ALLOWANCE:
        return (
            f"The fit leaves under {BIAS_FACTOR / MAX_ALLOWANCE:g} residual degrees of freedom, "
            "too few for a large-n prediction."
        )
    selects = description["l1"] > 0 and description["p"] > description["n"]
    saturated = prediction["degrees_of_freedom"] > 0.6 * description["n"]
    if selects and saturated and prediction["prediction_error"] < 0.2 * prediction["floor"]:
        return "The fit is near the threshold of exact recovery, where finite-size bias is large."
    return ""


def _test(sample: CellSample, mean: Mean, predicted: float, cells: int) -> Verdict:
    own_error = predicted * sample.cell.prediction["relative_se"]
    error = math.hypot(mean.error or 0.0, own_error)
    _, low, high = mean._replace(error=error).estimate(1 - FALSE_ALARM_RATE / cells)
    assert low is not None and high is not None
    margin = predicted * (finite_size_allowance(sample.cell) + sample.store.study_data["tol"])
    if low - margin <= predicted <= high + margin:
        if error > MAX_RELATIVE_ERROR * predicted:
            return Verdict("inconclusive", "The mean is too imprecise; run more replications.")
        return Verdict("agrees")
    # A mean that rests on rare events falls short, with a small standard error, until it sees them.
    if mean.value < predicted and (mean.error == 0 or has_heavy_tail(sample.ordered)):
        why = "The mean may rest on events too rare for this sample; run more replications."
        return Verdict("inconclusive", why)
    return Verdict("disagrees")
