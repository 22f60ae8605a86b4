"""The law of the realised noise energy, which does not concentrate under heavy tails.

A few draws carry a fixed share of Σψ(s·wᵢ)², however large n is. Each replication then follows
the fixed point for its own energy, and the mean risk is the average of those fixed points.
"""

import math
from typing import NamedTuple

import numpy as np

from fastsim.theory.loss_side import Points, Scores
from fastsim.theory.quadrature import Array, gauss_rule
from fastsim.theory.roots import Root, find_root

Law = tuple[Array, Array]
"""Values and their masses."""

_NODES = 5


class Realised(NamedTuple):
    """The `masses` of the noise at `points` in replications of one energy, and the `usual` ones."""

    points: Points
    masses: Array
    usual: Array


def concentrates(scores: Scores, n: int) -> bool:
    """Whether the energy's spread is too small to matter, or about what Gaussian noise gives."""
    kurtosis = float(scores.masses @ (scores.values**2 / scores.energy) ** 2)
    return kurtosis < max(4, n * 0.03**2)


def energy_ratios(scores: Scores, n: int) -> Law:
    """A short quadrature rule for the mean of n independent ψ², over its expectation.

    It is the Gauss rule in x/(1 + x), weighted by 1 + x. So it is exact both for a constant and
    for a linear function, and needs no moment beyond the first.
    """
    ratios, masses = _mean_of(n, _pooled(scores.values**2 / scores.energy, scores.masses))
    nodes, weights = gauss_rule(ratios / (1 + ratios), masses * (1 + ratios), _NODES)
    return nodes / (1 - nodes), weights * (1 - nodes)


def given_energy(scores: Scores, n: int, ratio: float) -> Realised:
    """The law of one draw, given that the mean of n values of ψ² is `ratio` times its expectation.

    No draw can exceed the total. Below that, conditioning on a sum tilts the law exponentially.
    """
    shares = scores.values**2 / (scores.energy * ratio * max(n, 4))
    possible = (shares <= 1) & (scores.masses > 0)
    shares, log_masses = shares[possible], np.log(scores.masses[possible])
    masses = np.zeros_like(scores.masses)

    def gap(position: float) -> float:
        exponents = log_masses + math.sinh(position) * shares
        weights = np.exp(exponents - exponents.max())
        masses[possible] = weights / weights.sum()
        return -math.log(max(n, 4) * (masses[possible] @ shares) + 1e-300)

    find_root(gap, Root(0.0), 1e-9)
    return Realised(scores.points, masses, scores.masses)


def _mean_of(count: int, single: Law) -> Law:
    """The law of the mean of `count` independent draws, by doubling."""
    if count == 1:
        return single
    half = _mean_of(count // 2, single)
    even = _blend(half, half, 0.5)
    return _blend(single, even, 1 / count) if count % 2 else even


def _blend(first: Law, second: Law, share: float) -> Law:
    values = np.add.outer(share * first[0], (1 - share) * second[0])
    return _pooled(values.ravel(), np.outer(first[1], second[1]).ravel())


def _pooled(values: Array, masses: Array) -> Law:
    """Merge nearby values into their mean: narrowly near the expectation, widely far out."""
    bins = (48 * np.log1p(np.log1p(2 * values))).astype(np.intp)
    masses = np.maximum(masses, 0)
    totals, moments = np.bincount(bins, masses), np.bincount(bins, masses * values)
    kept = totals > 1e-200
    return moments[kept] / totals[kept], totals[kept] / totals.sum()
