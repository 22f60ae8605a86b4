"""Whether the model gives the risk a mean and a variance. Reading a store needs only this."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple


class Moments(NamedTuple):
    """Which moments of the risk are finite; `reason` is empty when both are."""

    has_mean: bool
    has_variance: bool
    reason: str


class Limit(NamedTuple):
    """A tail index, below which the moments are finite, and its cause. A sample is never `sure`."""

    tail_index: float
    cause: str
    sure: bool = True

    def of_root(self) -> Limit:
        """The limit of the square root."""
        return self._replace(tail_index=2 * self.tail_index)

    def moments(self, subject: str) -> Moments:
        """What it leaves of the moments of the `subject`, such as "risk"."""
        if self.tail_index > 2:
            return Moments(True, True, "")
        missing = "variance" if self.tail_index > 1 else "mean"
        verb = "has" if self.sure else "may have"
        reason = f"the {subject} {verb} no finite {missing}: {self.cause}"
        return Moments(self.tail_index > 1, False, reason)


NO_LIMIT = Limit(math.inf, "")


def risk_moments(description: Mapping[str, Any]) -> Moments:
    """The finite moments of the risk in the cell that `Cell.describe()` describes.

    Without a ridge term one outlier can also break a Lipschitz loss as p nears n. That depends on
    the design drawn, so it is not ruled out here: `tails.py` gives its chance.
    """
    return risk_limit(description).moments("risk")


def risk_limit(description: Mapping[str, Any]) -> Limit:
    """The risk's tail index, as far as the model knows it."""
    if is_users_own(description) or is_bounded(description):
        return NO_LIMIT
    return min(limit_from_noise(description), _limit_from_design(description))


def is_users_own(description: Mapping[str, Any]) -> bool:
    """Whether the estimator or the data are the user's code, of which the model knows nothing."""
    return bool(description.get("procedure") or description.get("data"))


def is_bounded(description: Mapping[str, Any]) -> bool:
    """Whether an oracle has the penalty's centre among its candidates, and so never does worse."""
    oracle = description.get("select") == "oracle"
    return bool(oracle and description.get("default_lams") and description["l1"] > 0)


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


def limit_from_noise(description: Mapping[str, Any]) -> Limit:
    """The tail index that the largest noise draw gives the risk."""
    alpha, growth = description.get("tail_index"), description["growth"]
    if alpha is None or description["winsorized"] or growth <= 1:
        return NO_LIMIT
    # A ridge term holds the error to the size of the score; otherwise it follows the outlier.
    power = 2 * (growth - 1) if description["l2"] > 0 else 2
    index = round(alpha / power, 9)
    cause = f"unclipped noise of tail index {alpha:g} gives squared errors tail index {index:.3g}"
    return Limit(index, cause)


def _limit_from_design(description: Mapping[str, Any]) -> Limit:
    """The tail index that a nearly singular design gives the risk of an unpenalised fit."""
    if description["l1"] > 0 or description["l2"] > 0:
        return NO_LIMIT
    gap = abs(residual_rows(description) - description["p"])
    sizes = "|n - 1 - p|" if description["intercept"] else "|n - p|"
    return Limit(
        (gap + 1) / 2, f"with no penalty and {sizes} = {gap} the design is nearly singular"
    )
