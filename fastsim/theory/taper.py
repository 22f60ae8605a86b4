"""How a penalty's slope falls as a coefficient grows, as straight pieces."""

import functools
from typing import NamedTuple

import numpy as np

from fastsim.penalties import ConcavePenalty
from fastsim.theory.quadrature import Array

_TOLERANCE, _HALVINGS = 1e-4, 30


class Taper(NamedTuple):
    """The slope over λ at rising `sizes` from zero, beyond the last of which it stays level."""

    sizes: Array
    weights: Array

    @property
    def falls(self) -> Array:
        """The rate at which the weight falls, from each size to the next."""
        return np.append(-np.diff(self.weights) / np.diff(self.sizes), 0.0)


LEVEL = Taper(np.zeros(1), np.ones(1))
"""The lasso's."""


@functools.lru_cache(maxsize=256)
def taper_of(penalty: ConcavePenalty, lam: float) -> Taper:
    """Exact for SCAD and MCP, whose corners lie at λ and at λ times their parameter."""

    def weights_at(sizes: Array) -> Array:
        return np.array([penalty.slope(size, lam) / lam for size in sizes.tolist()])

    corners = [abs(value) for value in penalty.parameters.values()]
    sizes = lam * np.union1d([0, *corners], 4.0 ** np.arange(-5, 21))
    for _ in range(_HALVINGS):
        middles = (sizes[1:] + sizes[:-1]) / 2
        chords = np.interp(middles, sizes, weights_at(sizes))
        if not (rough := np.abs(weights_at(middles) - chords) > _TOLERANCE).any():
            break
        sizes = np.union1d(sizes, middles[rough])
    weights = weights_at(sizes)
    falls = Taper(sizes, weights).falls
    bent = np.append(True, np.abs(np.diff(falls)) > 1e-9 * np.abs(falls[:-1]))
    return Taper(sizes[bent], weights[bent])
