"""Whether the model gives the risk a mean and a variance. Reading a store needs only this."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple


class Moments(NamedTuple):
    """Which moments of the risk are finite; `reason` is empty when both are."""

    has_mean: bool
    has_variance: bool
    reason: str


def risk_moments(description: Mapping[str, Any]) -> Moments:
    """The finite moments of the risk in the cell that `Cell.describe()` describes.

    Without a ridge term one outlier can also break a Lipschitz loss as p nears n. That depends on
    the design drawn, so it is not ruled out here: `tails.py` gives its chance.
    """
    index, cause = min(_limit_from_noise(description), _limit_from_design(description))
    if index > 2:
        return Moments(True, True, "")
    missing = "variance" if index > 1 else "mean"
    return Moments(index > 1, False, f"the risk has no finite {missing}: {cause}")


def residual_rows(description: Mapping[str, Any]) -> int:
    """The rows left for the coefficients, since a fitted intercept takes one."""
    return description["n"] - description["intercept"]


def spare_degrees(description: Mapping[str, Any], degrees_of_freedom: float) -> float:
    """How far a fit with so many degrees of freedom is from a square, singular system."""
    rows = residual_rows(description)
    if description["l1"] > 0:
        return rows - degrees_of_freedom
    # A wide fit that selects no columns interpolates with p − n directions to spare.
    return max(rows - degrees_of_freedom, description["p"] - rows)


def _limit_from_noise(description: Mapping[str, Any]) -> tuple[float, str]:
    """The tail index that the largest noise draw gives the risk."""
    alpha, growth = description.get("tail_index"), description["growth"]
    if alpha is None or description["winsorized"] or growth <= 1:
        return math.inf, ""
    # A ridge term holds the error to the size of the score; otherwise it follows the outlier.
    power = 2 * (growth - 1) if description["l2"] > 0 else 2
    index = round(alpha / power, 9)
    return index, f"unclipped noise of tail index {alpha:g} gives it tail index {index:.3g}"


def _limit_from_design(description: Mapping[str, Any]) -> tuple[float, str]:
    """The tail index that a nearly singular design gives the risk of an unpenalised fit."""
    if description["l1"] > 0 or description["l2"] > 0:
        return math.inf, ""
    gap = abs(residual_rows(description) - description["p"])
    sizes = "|n - 1 - p|" if description["intercept"] else "|n - p|"
    return (gap + 1) / 2, f"with no penalty and {sizes} = {gap} the design is nearly singular"
