"""All the metrics as one compiled function."""

import functools
from collections.abc import Callable

from fastsim.jit.compiler import helper, inlined
from fastsim.jit.vectors import Vector
from fastsim.metrics.declarations import METRICS, Metric, Solved

# Given a fit and whether each metric is wanted, it fills in the values of those that are.
Recorder = Callable[[Solved, Vector, Vector], None]


@helper
def _record_none(fit: Solved, wanted: Vector, values: Vector) -> None:
    pass


def _and_then(record_earlier: Recorder, numbered: tuple[int, Metric]) -> Recorder:
    place, measure = numbered[0], inlined(numbered[1].measure)

    def record(fit: Solved, wanted: Vector, values: Vector) -> None:
        record_earlier(fit, wanted, values)
        if wanted[place]:
            values[place] = measure(fit)

    record.__qualname__ = f"record_{numbered[1].name}"  # Numba names its symbols after functions.
    return inlined(record)


record_metrics = functools.reduce(_and_then, enumerate(METRICS.values()), _record_none)
