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
    LEAST_BREAK_CHANCE,
    Array,
    Tail,
    break_chances,
    breaking_shares,
    largest_draw,
    row_weights,
    size_exceeded,
    variance_ratio,
)
from fastsim.theory.moments import is_users_own, residual_rows, spare_degrees

# The fewest spare degrees of freedom that leave a variance. A penalty ensures one.
LEAST_SPARE = 4
# A draw within this many times the noise's median size is no outlier.
ORDINARY_SIZES = 2
# An unknown estimator is taken to spread an outlier's effect over at most so many columns.
UNKNOWN_COLUMNS = 10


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

    @property
    def knows_design(self) -> bool:
        """Whether `design` holds."""
        return not is_users_own(self.description)

    @property
    def can_break(self) -> bool:
        """Whether `breakdown` holds."""
        return self.knows_design and self.description["growth"] < 2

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
        if self._rows is not None:
            factor = factor.times(self._leverage)
        return Tail(self._shrunk(errors, scores) / p, masses).times(factor)

    @cached_property
    def breakdown(self) -> Tail:
        """What outliers add to the risk when together they outweigh the other rows."""
        rows, p = residual_rows(self.description), self.description["p"]
        level = self.description["level"] if self.description["loss"] == "quantile" else 0.5
        threshold = rows * self._penalties[0] / (self._corner or 1.0)
        imbalance = max(level, 1 - level) / min(level, 1 - level)
        levered = self._levered_break(threshold, imbalance)
        imbalance *= max(1, self._usual_weight / self._resisting_weight)
        shares, masses = breaking_shares(max(rows, 1), p, threshold, imbalance)
        sizes, counts = self._sizes(shares), np.maximum(rows * shares, 1)
        excess = np.maximum(sizes - ORDINARY_SIZES * self._ordinary_size, 0)
        # The fit moves until it reaches the outliers, by the way that the others resist least.
        spare = np.maximum(self._spare - counts * (p < rows), LEAST_SPARE)
        followed = np.minimum(counts / p, 1) * max(rows, p) / spare * excess**2
        errors = self._shrunk(followed / self._usual_weight, np.sqrt(counts) * self._scores(sizes))
        errors, masses = np.append(errors, levered.values), np.append(masses, levered.masses)
        masses /= max(1, masses.sum())
        return Tail(np.append(errors / p, 0), np.append(masses, max(0, 1 - masses.sum())))

    @property
    def row_variation(self) -> float:
        """The squared coefficient of variation of the rows' weights in the fit."""
        weights, masses = self._felt_rows
        return float(masses @ (weights / self._usual_weight - 1) ** 2)

    @cached_property
    def _rows(self) -> Tail | None:
        """The squared factor of each multivariate-t row."""
        df = self.description.get("rows_df")
        return row_weights(df) if df else None

    @cached_property
    def _felt_rows(self) -> Tail:
        """The same as a fit feels them: a row that is already fitted closely tells it no more."""
        (weights, masses), load = self._rows or Tail(*np.ones((2, 1))), self._degrees / self._spare
        return Tail(weights * (1 + load) / (1 + load * weights), masses)

    @cached_property
    def _usual_weight(self) -> float:
        return float(self._felt_rows.masses @ self._felt_rows.values)

    @cached_property
    def _resisting_weight(self) -> float:
        """The square of the rows' mean size, with which bounded scores resist an outlier."""
        return float(self._rows.masses @ np.sqrt(self._rows.values)) ** 2 if self._rows else 1.0

    @property
    def _leverage(self) -> Tail:
        """The factor by which the size of an outlier's row scales its effect."""
        assert self._rows
        relative, load = self._rows.values / self._usual_weight, self._degrees / self._spare
        factors = relative / self._usual_weight * ((1 + load) / (1 + load * relative)) ** 2
        return Tail(factors, self._rows.masses)

    def _levered_break(self, threshold: float, imbalance: float) -> Tail:
        """The errors when one row is so long that it breaks the fit alone, and their chances."""
        if self._rows is None:
            return Tail(np.empty(0), np.empty(0))
        assert self.law
        rows, p = max(residual_rows(self.description), 1), self.description["p"]
        weights, lengths = self._rows.values, np.sqrt(self._rows.values)
        pulls = imbalance * weights / self._resisting_weight
        chances = break_chances(np.ones_like(weights), rows, p, threshold / lengths, pulls)
        sizes, masses = largest_draw(self.law, 1)
        sizes = self._scaled(sizes)
        excess = np.maximum(sizes - ORDINARY_SIZES * self._ordinary_size, 0)
        followed = np.outer(max(rows, p) / (p * self._spare * weights), excess**2)
        errors = self._shrunk(followed, np.outer(lengths, self._scores(sizes)))
        masses = np.outer(rows * self._rows.masses * chances, masses)
        return Tail(errors, masses * (masses > LEAST_BREAK_CHANCE / 100)).pooled()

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


@dataclass(frozen=True)
class ProportionalTails(RiskTails):
    """A fit whose risk is about `gain` times the noise energy, up to a `ceiling`."""

    gain: float
    ceiling: float = math.inf

    @property
    def can_break(self) -> bool:
        return False

    @cached_property
    def outlier(self) -> Tail:
        factor = variance_ratio(min(self.description["p"], UNKNOWN_COLUMNS), 100)
        values, masses = self.energy.times(factor)
        return Tail(np.minimum(self.gain * values, self.ceiling), masses)
