"""Rough laws of what rare events add to a cell's risk, from its stored description alone.

They decide only whether a sample is large enough, so the right order of magnitude will do.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from fastsim.model.noise import NoiseLaw, described_law
from fastsim.theory.extremes import (
    Array,
    Tail,
    breaking_shares,
    largest_draw,
    size_exceeded,
    variance_ratio,
)
from fastsim.theory.moments import residual_rows, spare_degrees

# The fewest spare degrees of freedom that leave a variance. A penalty ensures one.
LEAST_SPARE = 4
# A draw within this many times the noise's median size is no outlier.
ORDINARY_SIZES = 2


@dataclass(frozen=True)
class RiskTails:
    """One cell's tails, from its `Cell.describe()`, its `Prediction` and the study's Σ if given."""

    description: Mapping[str, Any]
    prediction: Mapping[str, Any]
    covariance: Array | None

    @cached_property
    def law(self) -> NoiseLaw | None:
        """The noise's law, if the cell has one. Only `design` can do without."""
        return described_law(self.description)

    @cached_property
    def design(self) -> Tail:
        """The factor by which the design drawn scales the risk; exact for least squares.

        It is skewed when the fit has few columns, or few rows to spare.
        """
        # The errors of selected columns are excesses over a threshold: nearer χ²(2) than χ²(1).
        selects = self.description["l1"] > 0
        return self._factor(max(2 * self._degrees, 1e-9) if selects else self.description["p"])

    @cached_property
    def energy(self) -> Tail:
        """What the largest draw adds to the noise energy."""
        sizes, masses = self._largest_draw()
        return Tail(sizes**2 / self.description["n"], masses)

    @cached_property
    def outlier(self) -> Tail:
        """What the largest draw adds to the risk of a fit that it does not break."""
        n, p, growth = (self.description[key] for key in ("n", "p", "growth"))
        sizes, masses = self._largest_draw()
        scores = self._scores(sizes)
        columns = self._columns_moved(scores)
        gain = columns / (n * np.maximum(self._spare, n - columns))
        # A loss that grows more slowly than the square acts like it on a smaller residual.
        bend = max(self._corner, self._ordinary_size) if growth < 2 else math.inf
        errors = gain * (sizes * np.minimum(1, bend / sizes) ** (2 - growth)) ** 2
        factor = self._factor(max(1, round(columns[0])))
        if 1 < growth < 2:
            # The other scores must grow to balance the outlier's, and their residuals grow faster.
            power = 1 / (growth - 1)
            errors = np.maximum(errors, np.minimum(2 * gain, 1) ** power * sizes**2)
            factor = factor._replace(values=factor.values ** min(power, 2))
        return Tail(self._shrunk(errors, scores) / p, masses).times(factor)

    @cached_property
    def breakdown(self) -> Tail:
        """What outliers add to the risk when together they outweigh the other rows."""
        rows, p = residual_rows(self.description), self.description["p"]
        level = self.description["level"] if self.description["loss"] == "quantile" else 0.5
        threshold = rows * self._penalties[0] / (self._corner or 1.0)
        imbalance = max(level, 1 - level) / min(level, 1 - level)
        shares, masses = breaking_shares(max(rows, 1), p, threshold, imbalance)
        sizes, counts = self._sizes(shares), np.maximum(rows * shares, 1)
        excess = np.maximum(sizes - ORDINARY_SIZES * self._ordinary_size, 0)
        # The fit moves until it reaches the outliers, by the way that the others resist least.
        spare = np.maximum(self._spare - counts * (p < rows), LEAST_SPARE)
        followed = np.minimum(counts / p, 1) * max(rows, p) / spare * excess**2
        errors = self._shrunk(followed, np.sqrt(counts) * self._scores(sizes))
        return Tail(np.append(errors / p, 0), np.append(masses, max(0, 1 - masses.sum())))

    @cached_property
    def _degrees(self) -> float:
        predicted = self.prediction["degrees_of_freedom"]
        return predicted if predicted >= 0 else min(self.description["n"], self.description["p"])

    @cached_property
    def _spare(self) -> int:
        gap = abs(residual_rows(self.description) - self.description["p"])
        return round(max(spare_degrees(self.description, self._degrees), gap, LEAST_SPARE))

    @cached_property
    def _penalties(self) -> tuple[float, float]:
        """The lasso's and the ridge's weights, for columns scaled to a mean variance of 1."""
        variance = 1.0
        if (given := self.covariance) is not None:
            variance = float(np.mean(given.diagonal() if given.ndim == 2 else given))
        return self.description["l1"] / math.sqrt(variance), self.description["l2"] / variance

    @property
    def _corner(self) -> float:
        """The residual up to which the loss is about quadratic; 0 if it is not known to be."""
        loss = self.description["loss"]
        return self.description["k"] if loss == "huber" else float(loss == "logcosh")

    @cached_property
    def _ordinary_size(self) -> float:
        return float(self._sizes(0.5))

    def _factor(self, columns: float) -> Tail:
        return variance_ratio(columns, self._spare + 1)

    def _sizes(self, chances: Array | float) -> Array:
        assert self.law
        return self._scaled(size_exceeded(self.law, chances))

    def _largest_draw(self) -> Tail:
        assert self.law
        sizes, masses = largest_draw(self.law, self.description["n"])
        return Tail(self._scaled(sizes), masses)

    def _scaled(self, sizes: Array) -> Array:
        if self.law and self.description["winsorized"]:
            sizes = np.minimum(sizes, self.law.clip_level(self.description["n"]))
        return np.maximum(self.description["scale"] * sizes, 1e-100)

    def _scores(self, sizes: Array) -> Array:
        growth = self.description["growth"]
        if corner := self._corner:
            return np.minimum(sizes, corner * (sizes / corner) ** (growth - 1))
        return sizes ** (growth - 1)

    def _columns_moved(self, scores: Array) -> Array:
        """The columns that follow one score: under a lasso, those in use or that it wakes."""
        n, p = self.description["n"], self.description["p"]
        if not self._penalties[0]:
            return np.full_like(scores, min(n, p))
        spread = np.hypot(scores, math.sqrt(n) * self._scores(self._sizes(0.32)))
        bar = np.minimum(n * self._penalties[0] / spread, 40)
        # The mean square of a standard normal that is soft-thresholded at `bar`.
        density = np.exp(-(bar**2) / 2) / math.sqrt(2 * math.pi)
        kept = 2 * ((1 + bar**2) * special.ndtr(-bar) - bar * density)
        return np.maximum(min(n, p) * kept, self._degrees)

    def _shrunk(self, errors: Array, scores: Array) -> Array:
        """What is left of errors that these scores cause, once the ridge term resists as well."""
        stiffness = self.description["n"] * self._penalties[1] / math.sqrt(self.description["p"])
        lengths = np.sqrt(errors)
        return (lengths / (1 + stiffness * lengths / scores)) ** 2
