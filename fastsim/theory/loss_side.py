"""The loss side of the fixed point: (r, b) ↦ (v, t), from the loss's envelope and nothing else.

With z = s·w + r·G and ψ(z) = (z − prox_{bL}(z))/b, the curvature is v = E ψ′(z) and the energy is
t = E ψ(z)². The names here are spread (r), step (b), curvature (v) and energy (t).
A fitted intercept μ puts z − μ in the place of z, and makes E ψ zero; without one, any true
intercept stays in z. A row of size τ has spread τr and step τ²b, and counts τ² times in v and t.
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
from fastsim.theory.row_sizes import row_sizes

_LEAST_SCALE = 1e-50
# Seconds for a call from Python, for ψ at one point, and for blurring one panel of the density.
_CALL_WORK, _POINT_WORK, _PANEL_WORK = 5e-5, 5e-8, 5e-6
_SIGNS, _HALVES = np.array([-1.0, 1.0]), np.array([0.5, 0.5])

Points = list[tuple[float, Array]]
"""Residuals, in runs that each come with the size τ of their rows."""


class Scores(NamedTuple):
    """τψ and τ²ψ′ at the points of a quadrature rule, and the points' masses."""

    points: Points
    values: Array
    slopes: Array
    masses: Array

    @property
    def curvature(self) -> float:
        """E τ²ψ′."""
        return float(self.masses @ self.slopes)

    @property
    def energy(self) -> float:
        """E τ²ψ²."""
        return float(self.masses @ self.values**2)

    @property
    def unevenness(self) -> float:
        """E (τ²ψ′)²/v², which is 1 if every row curves alike."""
        return float(self.masses @ (self.slopes / max(self.curvature, 1e-150)) ** 2) or 1.0

    @property
    def imbalance(self) -> float:
        """E ψ/√(E ψ²). No row's size scales the intercept's column."""
        sizes, counts = zip(*((size, len(run)) for size, run in self.points), strict=True)
        values = self.values / np.repeat(sizes, counts)
        return float(self.masses @ values) / math.sqrt(self.masses @ values**2)


class _Stratum(NamedTuple):
    """Rows of one size with one component of the noise: z is location + unit·x, x ~ density."""

    size: float
    mass: float
    location: float
    unit: float
    density: Density


class LossSide:
    """The expectations of one cell's loss under its noise."""

    def __init__(self, cell: Cell, budget: Budget | None = None) -> None:
        self._budget = budget or Budget()
        self._intercept = Root(0.0) if cell.intercept else None
        self._scale, self._rows_df = max(cell.scale, _LEAST_SCALE), cell.rows_df
        self._components = cell.law.components
        self._tables = [tabulate(c.law, cell.clip, cell.loss.growth) for c in self._components]
        # The search for an intercept starts among the commonest draws.
        commonest = max(self._components, key=lambda component: component.mass)
        self._shift = -self._scale * commonest.location if cell.intercept else cell.true_intercept
        self._envelope = vectorised(cell.loss).envelope
        self._bends, self._bend_scores = _bends(cell.loss)
        # A linear ψ sees only the residual's mean square, so two points can stand for its law.
        self._deviation = _deviation(cell) if cell.loss.quadratic else None
        # The bracketed search moves the step far more often than the spread.
        self._blurred = functools.lru_cache(maxsize=128 if cell.rows_df else 8)(self._blur)

    def scores(self, spread: float, step: float, imbalance: float = 0.0) -> Scores:
        """The law of ψ(s·w + spread·G − μ).

        With an intercept, μ gives the scores that `imbalance`. Otherwise μ is zero.
        """
        if self._deviation is None:
            return self._under(self._strata(spread), spread, step, imbalance)
        sizes, masses, spreads = zip(*self._rows(spread), strict=True)
        runs = np.outer(np.hypot(self._deviation, spreads), _SIGNS)
        return self.at(list(zip(sizes, runs, strict=True)), np.outer(masses, _HALVES).ravel(), step)

    def realised_scores(self, spread: float, step: float) -> Scores:
        """The law of the part of the scores that a replication's noise and rows settle."""
        if self._rows_df:
            return self._under(self._strata(spread), spread, step, 0.0)
        return self._under(self._strata(1e-5 * self._scale), self._scale, step, 0.0)

    def at(self, points: Points, masses: Array, step: float) -> Scores:
        """The law of ψ under a discrete law of the residual."""
        self._budget.charge(_CALL_WORK * len(points) + _POINT_WORK * len(masses))
        runs = [(size, *self._envelope(run, size**2 * step)) for size, run in points]
        values = np.concatenate([size * values for size, values, _ in runs])
        slopes = np.concatenate([size**2 * slopes for size, _, slopes in runs])
        return Scores(points, values, slopes, masses)

    def _rows(self, spread: float) -> list[tuple[float, float, float]]:
        """Each size of row, with its mass and its spread."""
        if self._rows_df is None:
            return [(1.0, 1.0, spread)]
        return list(zip(*(part.tolist() for part in row_sizes(self._rows_df, spread)), strict=True))

    def _strata(self, spread: float) -> list[_Stratum]:
        return [
            _Stratum(
                size,
                mass * component.mass,
                self._shift + self._scale * component.location,
                self._scale * component.scale,
                self._blurred(index, width),
            )
            for size, mass, width in self._rows(spread)
            for index, component in enumerate(self._components)
        ]

    def _blur(self, index: int, width: float) -> Density:
        component = self._components[index]
        width /= self._scale * component.scale
        density = self._tables[index].blurred(width, component.folded)
        self._budget.charge(_CALL_WORK + _PANEL_WORK * len(density.edges))
        return density

    def _under(self, strata: list[_Stratum], width: float, step: float, imbalance: float) -> Scores:
        cuts = [self._cuts(each.size * width, each.size**2 * step) for each in strata]

        @functools.lru_cache(maxsize=1)
        def shifted(position: float) -> Scores:
            intercept = math.hypot(self._scale, width) * math.sinh(position)
            runs, weights = [], []
            for (size, mass, location, unit, density), bends in zip(strata, cuts, strict=True):
                points, masses = density.rule((bends + (intercept - location)) / unit)
                runs.append((size, unit * points - (intercept - location)))
                weights.append(mass * masses)
            return self.at(runs, np.concatenate(weights), step)

        if self._intercept is None:
            return shifted(0.0)
        self._intercept = find_root(
            lambda position: shifted(position).imbalance - imbalance, self._intercept, 1e-9
        )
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


def _deviation(cell: Cell) -> float:
    """The root mean square of the noise and any true intercept, less any fitted one."""
    mean = cell.scale * cell.law.mean
    left = 0.0 if cell.intercept else cell.true_intercept + mean
    return math.sqrt(max(cell.variance - mean**2, 0.0) + left**2)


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
