"""The law of z = s·w + r·G, which is the residual of an observation left out of the fit."""

import functools
import math
from typing import NamedTuple

import numpy as np

from fastsim.model.noise import NoiseLaw
from fastsim.theory import smoothing
from fastsim.theory.quadrature import Array, gauss_legendre, panel_rule, refine

_FARTHEST_OCTAVE = 60
_BLUR_EDGES = np.array([-smoothing.REACH, -4.5, -2, 0, 2, 4.5, smoothing.REACH])
_VALUES_TO_COEFFICIENTS = np.linalg.inv(np.vander(gauss_legendre(smoothing.ORDER)[0])).T


class Density(NamedTuple):
    """One polynomial on each panel between `edges`, which start at 0, to either side of zero."""

    edges: Array
    right: Array
    left: Array

    def rule(self, cuts: Array) -> tuple[Array, Array]:
        """Points and masses over the whole line, for an integrand that is smooth between `cuts`."""
        inside = cuts[np.abs(cuts) < self.edges[-1]]
        nodes, weights = panel_rule(np.unique(np.concatenate([-self.edges, self.edges, inside])), 8)
        points = nodes.ravel()
        return points, weights.ravel() * smoothing.evaluate(*self, points)


class NoiseTable(NamedTuple):
    """An even law of w: a density, and what lies beyond it as a mass split between ±atom."""

    edges: Array
    coefficients: Array
    atom: float
    atom_mass: float
    jumps: Array

    def blurred(self, width: float, folded: bool) -> Density:
        """The density of w + width·G, with |w| in the place of w if it is `folded`."""
        own = self.edges
        widths = np.maximum(width, smoothing.RESOLUTION * self.jumps)
        around_jumps = self.jumps[:, None] + widths[:, None] * _BLUR_EDGES
        edges = np.union1d(own[own > 2 * width], _thinned(around_jumps.ravel(), widths[0]))
        nodes, _ = panel_rule(edges, smoothing.ORDER)
        values = smoothing.blur(*self[:4], nodes.ravel(), width)
        right, left = values.reshape(2, *nodes.shape) @ _VALUES_TO_COEFFICIENTS
        return Density(edges, right, left) if folded else Density(edges, *[(right + left) / 2] * 2)


@functools.lru_cache(maxsize=256)
def tabulate(law: NoiseLaw, clip: float, growth: float) -> NoiseTable:
    """A symmetric law clipped at ±`clip`, for integrands like a squared score of that growth."""
    top = clip if math.isfinite(clip) else _end_of_tail(law)
    octaves = 2.0 ** np.arange(math.ceil(math.log2(top)))
    edges = refine(
        np.unique(np.concatenate([[0, top], octaves[octaves < top]])),
        lambda t: -2 * law.density(t),
        law.survival,
        lambda _: 1e-8,
    )
    nodes, _ = panel_rule(edges, smoothing.ORDER)
    coefficients = law.density(nodes) @ _VALUES_TO_COEFFICIENTS
    atom = top if math.isfinite(clip) else top * _tail_stretch(law.tail_index, 2 * (growth - 1))
    before, after = law.density(edges * (1 - 1e-12)), law.density(edges * (1 + 1e-12))
    jumps = np.union1d(edges[np.abs(after - before) > 1e-3 * after], [0, top, atom])
    return NoiseTable(edges, coefficients, atom, float(law.survival(top)), jumps)


def _end_of_tail(law: NoiseLaw) -> float:
    """The first power of two beyond which the tail adds nothing, even to the variance."""
    octaves = 2.0 ** np.arange(_FARTHEST_OCTAVE)
    return float(2 * octaves[law.survival(octaves) * octaves**2 > 1e-14].max(initial=1))


def _tail_stretch(tail_index: float, power: float) -> float:
    """The c for which E[|w|^power given |w| > t] is (c·t)^power in a power-law tail."""
    return (1 - power / tail_index) ** (-1 / power) if power > 0 else 1.0


def _thinned(edges: Array, spacing: float) -> Array:
    """The edges from 0 up, without those that crowd their neighbour."""
    edges = np.sort(edges[edges >= 0])
    return edges[np.unique(np.floor(edges / spacing), return_index=True)[1]]
