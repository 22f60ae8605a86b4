"""Each metric is one function of a solved fit, in the plain Python that Numba compiles."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Solved(NamedTuple):
    """A finished fit. Its vectors are of the slopes, and its `intercept` is NaN if it has none.

    `coef` and `truth` are measured from the penalty's centre, and `error` is their difference.
    """

    coef: Any
    truth: Any
    error: Any
    intercept: float
    prediction_error: float
    noise_energy: float
    backward_error: float
    iterations: int
    status: int


Measure = Callable[[Solved], float]


class Metric(NamedTuple):
    """A column of the results. A study stores it if it `applies` to any of its cells.

    Only one that goes `by_coordinate` is sure not to be given vectors in Σ's eigenbasis, and it
    may read nothing but those vectors.
    """

    name: str
    measure: Measure
    dtype: str
    applies: Callable[[Any], bool]
    by_coordinate: bool


METRICS: dict[str, Metric] = {}


def metric(
    dtype: str = "<f8",
    applies: Callable[[Any], bool] = lambda cell: True,
    by_coordinate: bool = False,
) -> Callable[[Measure], Measure]:
    """Declare a metric. Its function may not allocate."""

    def declare(measure: Measure) -> Measure:
        METRICS[measure.__name__] = Metric(measure.__name__, measure, dtype, applies, by_coordinate)
        return measure

    return declare


def metrics_of(cells: Sequence[Any]) -> list[Metric]:
    """The metrics that a study of these cells stores."""
    return [each for each in METRICS.values() if any(map(each.applies, cells))]


def wanted_metrics(cells: Sequence[Any]) -> Any:
    """Whether a study of these cells stores each of `METRICS`, as an array."""
    stored = metrics_of(cells)
    return np.array([each in stored for each in METRICS.values()])


@metric()
def risk(fit: Solved) -> float:
    """eᵀΣe/p."""
    return fit.prediction_error / fit.error.size


@metric()
def l2_error(fit: Solved) -> float:
    """‖e‖²."""
    total = 0.0
    for j in range(fit.error.size):
        total += fit.error[j] * fit.error[j]
    return total


@metric()
def noise_energy(fit: Solved) -> float:
    """‖sw‖²/n."""
    return fit.noise_energy


@metric("<i4")
def iterations(fit: Solved) -> float:
    """The solvers' iterations."""
    return fit.iterations


@metric("u1")
def status(fit: Solved) -> float:
    """How the fit ended."""
    return fit.status


@metric()
def backward_error(fit: Solved) -> float:
    """How far the data would have to move, relatively, for the fit to be exact."""
    return fit.backward_error


@metric(applies=lambda cell: cell.intercept)
def intercept(fit: Solved) -> float:
    """The fitted intercept."""
    return fit.intercept


@metric()
def l2_norm(fit: Solved) -> float:
    """‖e‖."""
    total = 0.0
    for j in range(fit.error.size):
        total += fit.error[j] * fit.error[j]
    return math.sqrt(total)


@metric(applies=lambda cell: cell.selects or cell.has_cheap_coordinates, by_coordinate=True)
def l1_error(fit: Solved) -> float:
    """‖e‖₁."""
    total = 0.0
    for j in range(fit.error.size):
        total += abs(fit.error[j])
    return total


@metric(applies=lambda cell: cell.selects, by_coordinate=True)
def true_positives(fit: Solved) -> float:
    """The coefficients that differ from the centre where β* does."""
    count = 0
    for j in range(fit.coef.size):
        count += (fit.coef[j] != 0) & (fit.truth[j] != 0)
    return count


@metric(applies=lambda cell: cell.selects, by_coordinate=True)
def false_positives(fit: Solved) -> float:
    """The coefficients that differ from the centre where β* does not."""
    count = 0
    for j in range(fit.coef.size):
        count += (fit.coef[j] != 0) & (fit.truth[j] == 0)
    return count


BY_COORDINATE = np.array([each.by_coordinate for each in METRICS.values()])
