"""A claim, a measurement, and the rules that turn one into a verdict on the other."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastsim.analysis.tables import Row, display, numbers

HOLDS, FAILS, INCONCLUSIVE = "holds", "fails", "inconclusive"

FLAT = 0.05
"""A growth exponent this near its target counts as equal to it; σₙ² itself has 1/3."""


class Finding(NamedTuple):
    """One row of the audit. `source` is where the paper makes the claim."""

    source: str
    claim: str
    measurement: str
    verdict: str


def near(values: ArrayLike, target: float, tolerance: ArrayLike) -> str:
    """Holds if every value is within `tolerance` of `target`; fails if one is past twice that."""
    worst = np.max(np.abs(np.asarray(values) - target) / np.asarray(tolerance))
    return HOLDS if worst <= 1 else FAILS if worst > 2 else INCONCLUSIVE


def positive(values: ArrayLike, margin: float) -> str:
    """Holds if every value is above twice `margin`; fails if one is below `margin`."""
    least = np.asarray(values).min()
    return HOLDS if least > 2 * margin else FAILS if least < margin else INCONCLUSIVE


def means(rows: Iterable[Row]) -> list[float]:
    """The mean of each row."""
    return [row["mean"] for row in rows]


def matches(rows: Sequence[Row], predictions: Iterable[float]) -> str:
    """Whether simulation bears out the predictions, to three standard errors plus 1%."""
    simulated, errors = numbers(rows, "mean"), numbers(rows, "mcse")
    return near(np.fromiter(predictions, float) - simulated, 0, 3 * errors + 0.01 * simulated)


def exponent(positions: Sequence[float], values: Sequence[float]) -> float:
    """The power of the position at which the values grow, from the first to the last."""
    return math.log(values[-1] / values[0]) / math.log(positions[-1] / positions[0])


def growth(rows: Sequence[Row], key: str) -> float:
    """The power of `key` at which the mean grows, over the last three rows."""
    return exponent([row[key] for row in rows[-3:]], means(rows[-3:]))


def listed(values: Iterable[float], format: str = "") -> str:
    """Numbers for a sentence, by default to three significant digits."""
    return ", ".join(f"{v:{format}}" if format else display(float(f"{v:.3g}")) for v in values)
