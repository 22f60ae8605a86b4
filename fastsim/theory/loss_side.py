"""The loss side of the fixed point: (r, b) ↦ (v, t), from the loss's envelope and nothing else.

With z = s·w + r·G and ψ(z) = (z − prox_{bL}(z))/b, the curvature is v = E ψ′(z) and the energy is
t = E ψ(z)². The names here are spread (r), step (b), curvature (v) and energy (t).
A fitted intercept μ puts z − μ in the place of z, and makes E ψ zero.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from fastsim.losses import Loss
from fastsim.losses.compiled import vectorised
from fastsim.study import Cell
from fastsim.theory.budget import Budget
from fastsim.theory.quadrature import Array, refine
from fastsim.theory.residuals import Density, tabulate
from fastsim.theory.roots import Root, find_root

_LEAST_SCALE = 1e-50
# Seconds for a call from Python, for ψ at one point, and for blurring one panel of the density.
_CALL_WORK, _POINT_WORK, _PANEL_WORK = 5e-5, 5e-8, 5e-6
_SIGNS, _HALVES = np.array([-1.0, 1.0]), np.array([0.5, 0.5])


class Scores(NamedTuple):
    """ψ and ψ′ at the points of a quadrature rule, and the points' masses."""

    points: Array
    values: Array
    slopes: Array
    masses: Array

    @property
    def curvature(self) -> float:
        """E ψ′."""
        return float(self.masses @ self.slopes)

    @property
    def energy(self) -> float:
        """E ψ²."""
        return float(self.masses @ self.values**2)


class LossSide:
    """The expectations of one cell's loss under its noise."""

    def __init__(self, cell: Cell, budget: Budget | None = None) -> None:
        self._budget = budget or Budget()
        self._intercept = Root(0.0) if cell.intercept else None
        self._scale = max(cell.scale, _LEAST_SCALE)
        self._table = tabulate(cell.law, cell.clip, cell.loss.growth)
        self._envelope = vectorised(cell.loss).envelope
        self._bends, self._bend_scores = _bends(cell.loss)
        # A linear ψ sees only the residual's variance, so two points can stand for its law.
        self._deviation = math.sqrt(cell.variance) if cell.loss.quadratic else None
        # The bracketed search moves the step far more often than the spread.
        self._blurred = functools.lru_cache(maxsize=4)(self._blur)

    def scores(self, spread: float, step: float, imbalance: float = 0.0) -> Scores:
        """The law of ψ(s·w + spread·G − μ).

        With an intercept, μ makes E ψ/√(E ψ²) equal `imbalance`. Otherwise μ is zero.
        """
        if self._deviation is not None:
            return self.at(math.hypot(self._deviation, spread) * _SIGNS, _HALVES, step)
        return self._under(self._blurred(spread / self._scale), spread, step, imbalance)

    def noise_scores(self, step: float) -> Scores:
        """The law of ψ(s·w − μ), to the accuracy that a correction needs."""
        return self._under(self._blurred(1e-5), self._scale, step, 0.0)

    def _blur(self, width: float) -> Density:
        density = self._table.blurred(width)
        self._budget.charge(_CALL_WORK + _PANEL_WORK * len(density.edges))
        return density

    def _under(self, density: Density, width: float, step: float, imbalance: float) -> Scores:
        cuts = self._cuts(width, step)

        @functools.lru_cache(maxsize=1)
        def shifted(position: float) -> Scores:
            location = math.hypot(self._scale, width) * math.sinh(position)
            points, masses = density.rule((cuts + location) / self._scale)
            return self.at(self._scale * points - location, masses, step)

        def excess(position: float) -> float:
            scores = shifted(position)
            return float(scores.masses @ scores.values) / math.sqrt(scores.energy) - imbalance

        if self._intercept is None:
            return shifted(0.0)
        self._intercept = find_root(excess, self._intercept, 1e-9)
        return shifted(self._intercept.position)

    def _cuts(self, width: float, step: float) -> Array:
        """Where ψ bends enough to matter to a density that is smooth over `width`."""
        # The prox sends x + step·L′(x) to x, so that is where ψ bends when the score bends at x.
        cuts = self._bends + step * self._bend_scores
        if len(cuts) <= 2:
            return cuts
        # Around zero lies a stretch, if only a short one, where ψ is close to 0 or to z/step.
        departures = np.minimum(np.abs(self._bend_scores), np.abs(self._bends) / step)
        typical = np.abs(np.interp([-width, width], cuts, self._bend_scores)).min()
        return np.delete(cuts, np.flatnonzero(departures < 1e-4 * typical)[1:-1])

    def at(self, points: Array, masses: Array, step: float) -> Scores:
        """The law of ψ under a discrete law of the residual."""
        self._budget.charge(_CALL_WORK + _POINT_WORK * len(points))
        return Scores(points, *self._envelope(points, step), masses)


@functools.lru_cache(maxsize=256)
def _bends(loss: Loss) -> tuple[Array, Array]:
    """Residuals between which the score is smooth and simple, and the score at each."""
    compiled = vectorised(loss)
    ladder = 3.0 ** np.arange(-40, 60)
    corners = np.array(loss.corners, dtype=np.float64)
    below, above = (
        refine(
            np.union1d(sign * ladder, corners[sign * corners > 0]),
            compiled.curvature,
            compiled.score,
            lambda size: 1e-6 * size,
        )
        for sign in (-1, 1)
    )
    residuals = np.concatenate([below, [-1e-200, 1e-200], above])
    scores = compiled.score(residuals)
    chords = np.diff(scores) / np.diff(residuals)
    bent = np.abs(np.diff(chords)) > 1e-9 * np.abs(scores[1:-1] / residuals[1:-1])
    return residuals[1:-1][bent], scores[1:-1][bent]
