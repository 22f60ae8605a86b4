"""All the metrics as one compiled function."""

import functools
import math
from collections.abc import Callable
from typing import cast

from fastsim.jit.compiler import helper, in_place_kernel, inlined
from fastsim.jit.vectors import Table, Vector
from fastsim.metrics.declarations import METRICS, Metric, Solved

# Given a fit and whether each metric is wanted, it fills in the values of those that are.
Recorder = Callable[[Solved, Vector, Vector], None]


@helper
def _record_none(fit: Solved, wanted: Vector, values: Vector) -> None:
    pass


def _and_then(record_earlier: Recorder, numbered: tuple[int, Metric]) -> Recorder:
    place, value_of = numbered[0], inlined(numbered[1].measure)

    def record(fit: Solved, wanted: Vector, values: Vector) -> None:
        record_earlier(fit, wanted, values)
        if wanted[place]:
            values[place] = value_of(fit)

    record.__qualname__ = f"record_{numbered[1].name}"  # Numba names its symbols after functions.
    return inlined(record)


record_metrics: Recorder = functools.reduce(
    _and_then, enumerate(METRICS.values()), cast(Recorder, _record_none)
)


@in_place_kernel
def measure(fit: Solved, wanted: Vector, values: Vector) -> None:
    """`record_metrics`, from Python."""
    record_metrics(fit, wanted, values)


@in_place_kernel
def measure_coordinates(
    coefs: Table, truth: Vector, errors: Table, wanted: Vector, values: Table
) -> None:
    """The same for each row of some fits, and for metrics that go by coordinate."""
    for row in range(len(values)):
        vectors = coefs[row], truth, errors[row]
        fit = Solved(*vectors, math.nan, math.nan, math.nan, math.nan, 0, 0)
        record_metrics(fit, wanted, values[row])
