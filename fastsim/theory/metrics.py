"""The quantities that theory predicts."""

import math
from collections.abc import Mapping
from typing import Any

from fastsim.study.values import choice

METRICS = ("risk", "prediction_error", "l2_error")


def metric_named(word: str) -> str:
    """The metric that the user named; raises `InputError` if there is none."""
    return choice("metric", word, METRICS)


def in_metric(prediction: Mapping[str, Any], p: int, metric: str) -> tuple[float, float]:
    """The predicted mean and the floor in `metric`, from the fields of a `Prediction`."""
    if metric not in METRICS:
        return math.nan, math.nan
    if metric == "l2_error":
        return prediction["l2_error"], prediction["l2_floor"]
    divisor = p if metric == "risk" else 1
    return prediction["prediction_error"] / divisor, prediction["floor"] / divisor
