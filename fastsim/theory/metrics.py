"""The quantities that a prediction or a summary can be asked for."""

from collections.abc import Mapping
from typing import Any

from fastsim.errors import InputError

METRICS = ("risk", "prediction_error", "l2_error")


def check_metric(metric: str) -> None:
    """Raise `InputError` unless `metric` is one of `METRICS`."""
    if metric not in METRICS:
        raise InputError(f"metric = {metric!r} is not allowed; choose {', '.join(METRICS)}")


def in_metric(prediction: Mapping[str, Any], p: int, metric: str) -> tuple[float, float]:
    """The predicted mean and the floor in `metric`, from the fields of a `Prediction`."""
    check_metric(metric)
    if metric == "l2_error":
        return prediction["l2_error"], prediction["l2_floor"]
    divisor = p if metric == "risk" else 1
    return prediction["prediction_error"] / divisor, prediction["floor"] / divisor
