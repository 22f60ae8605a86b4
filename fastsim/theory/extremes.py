"""The laws of rare events in one replication: large noise draws, and awkward designs."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fastsim.model.noise import NoiseLaw

Array = NDArray[np.float64]

# Some design lets an outlier break any unpenalised robust fit, so under Cauchy noise none has a
# mean. A break rarer than this is left out, as no run of a practical length would meet it.
LEAST_BREAK_CHANCE = 1e-9
# Values within this of each other, in logarithms, count as one.
POOLED_WIDTH = 0.1


class Tail(NamedTuple):
    """A discrete law: `values`, and the chance of each."""

    values: Array
    masses: Array

    def times(self, other: Tail) -> Tail:
        """The law of the product of two independent variables, with close values pooled."""
        return Tail(*(np.outer(a, b) for a, b in zip(self, other, strict=True))).pooled()

    def pooled(self) -> Tail:
        """The same law in one dimension, with close values merged into their mean."""
        values, masses = self.values.ravel(), self.masses.ravel()
        levels = np.log(np.maximum(values, 1e-300))
        bins = ((levels - levels.min()) / POOLED_WIDTH).astype(np.intp)
        totals, moments = np.bincount(bins, masses), np.bincount(bins, masses * values)
        kept = totals > 0
        return Tail(moments[kept] / totals[kept], totals[kept].astype(float))


def size_exceeded(law: NoiseLaw, chances: Array | float) -> Array:
    """The t at which P(|w| > t) equals each chance."""
    return np.exp(np.interp(-np.log(chances), *_survival_table(law)))


@functools.lru_cache(maxsize=256)
def largest_draw(law: NoiseLaw, n: int) -> Tail:
    """The law of the largest |w| among n."""
    chances, masses = _steps(0.3)
    return Tail(size_exceeded(law, -np.expm1(np.log1p(-chances) / n)), masses)


@functools.lru_cache(maxsize=256)
def variance_ratio(above: float, below: float) -> Tail:
    """Fisher's F law with these degrees of freedom, scaled to a mean of 1."""
    chances, masses = _steps(0.6)
    share = special.betaincinv(below / 2, above / 2, chances)
    values = (1 - share) / share
    return Tail(values / (values @ masses), masses)


@functools.lru_cache(maxsize=256)
def row_weights(df: float) -> Tail:
    """The law of the τ² that makes τ·z a multivariate-t row of unit variance, in rising order."""
    chances, masses = _steps(0.6)
    return Tail(((df - 2) / (2 * special.gammaincinv(df / 2, chances)))[::-1], masses[::-1])


@functools.lru_cache(maxsize=256)
def breaking_shares(rows: int, p: int, threshold: float, imbalance: float) -> Tail:
    """The law of the least share of rows that, made outliers, break a fit with bounded scores.

    A share is a chance for each row, so the noise's size at that chance is the size that the
    broken fit follows. The masses add up to less than 1 if a lasso's `threshold` may hold.
    """
    counts = np.unique(np.geomspace(1, rows, 200).round())
    chances = break_chances(counts, rows, p, threshold, imbalance)
    possible = np.flatnonzero(chances > LEAST_BREAK_CHANCE)
    if not possible.size:
        return Tail(np.ones(1), np.zeros(1))
    last = np.argmax(chances >= 0.999 * chances[-1])
    counts = np.unique(np.linspace(counts[max(possible[0] - 1, 0)], counts[last], 24).round())
    masses = np.diff(break_chances(counts, rows, p, threshold, imbalance), prepend=0)
    ends = counts[[0, -1]]
    least, most = special.betaincinv(ends, rows - ends + 1, [LEAST_BREAK_CHANCE, 0.999])
    shares = np.geomspace(least, most, 64)
    broken = special.betainc(counts, rows - counts + 1, shares[:, None]) @ masses
    seen = broken > LEAST_BREAK_CHANCE
    middles = shares * math.sqrt(shares[0] / shares[1])
    return Tail(middles, np.diff(broken * seen, prepend=0))


def break_chances(
    counts: Array, rows: int, p: int, threshold: Array | float, imbalance: Array | float
) -> Array:
    """The chance that so many huge outliers outweigh the other rows of a Gaussian design.

    Their pull is count·χ²(columns), where a lasso leaves them only the columns on which it passes
    `threshold`. The others resist with their least sum of absolute residuals, whose square is
    about others·χ²(spare)/stiffness: π/2 when most are spare, and more as the fit interpolates.
    """
    others = np.maximum(rows - counts, 1e-9)
    columns = np.maximum(p * special.erfc(threshold / np.sqrt(2 * counts)), 1e-9)
    spare = np.maximum(others - columns + 1, 1e-9)
    stiffness = math.pi / 2 + 1.25 * np.log(np.maximum(others / spare, 1))
    odds = imbalance * counts * stiffness / others
    chances = special.betainc(spare / 2, columns / 2, odds / (1 + odds))
    return np.maximum.accumulate(chances * -np.expm1(-columns))


@functools.cache
def _steps(width: float) -> tuple[Array, Array]:
    """Upper-tail chances from 1e-17 up, evenly spaced in log odds, and the mass around each."""
    edges = np.arange(-39, 7, width)
    masses = np.diff(special.expit(edges))
    return special.expit(edges[1:] - width / 2), masses / masses.sum()


@functools.lru_cache(maxsize=256)
def _survival_table(law: NoiseLaw) -> tuple[Array, Array]:
    """−log P(|w| > t) and log t, over every size that a law allowed in a study can reach."""
    log_sizes = np.concatenate([np.arange(-20, 32, 0.1), np.arange(32.0, 120, 2)])
    chances = np.clip(law.survival(np.exp(log_sizes)), 1e-300, 1)
    return np.maximum.accumulate(-np.log(chances)), log_sizes
