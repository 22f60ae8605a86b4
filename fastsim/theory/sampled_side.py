"""The penalty side where it does not separate: the proxy problem solved for seeded draws of ζ."""

import functools
import math

import numpy as np

from fastsim.model.covariance import AR1, Covariance, Diagonal, Matrix
from fastsim.theory import autoregression, splitting
from fastsim.theory.fixed_point import Outcome, Proxy
from fastsim.theory.quadrature import Array
from fastsim.theory.roots import NoFixedPoint

_BATCH_ENTRIES = 2**15
_MOST_STEPS = 20_000


class Geometry:
    """Σ = D·C·D, with D constant on each group, so that the columns' units cost no iterations."""

    def __init__(self, covariance: Covariance, group_size: int) -> None:
        self.group_size = group_size
        self.starts = np.arange(0, covariance.p, group_size)
        self.sizes = np.diff(self.starts, append=covariance.p)
        self.group_units = np.sqrt(np.add.reduceat(covariance.diagonal, self.starts) / self.sizes)
        self.units = np.repeat(self.group_units, self.sizes)
        self.correlation = _rescaled(covariance, self.units)
        least, greatest = self.correlation.eigenvalues.min(), self.correlation.eigenvalues.max()
        # This shift makes the splitting contract by (√κ − 1)/(√κ + 1), κ the condition number.
        self.shift = math.sqrt(least * greatest)
        self.tolerance = 1e-4 * (least / greatest) ** 0.25

    def group_norms(self, columns: Array) -> Array:
        """The Euclidean norm of each group, along the first axis."""
        if self.group_size == 1:
            return np.abs(columns)
        return np.sqrt(np.add.reduceat(columns**2, self.starts))

    def correlated(self, normals: Array) -> Array:
        """N(0, C) columns from standard normal ones, which it may overwrite."""
        if isinstance(self.correlation, AR1):
            autoregression.correlate(self.correlation.rho, normals)
            return normals
        scaled = np.sqrt(self.correlation.eigenvalues)[:, None] * normals
        vectors = self.correlation.eigenvectors
        return scaled if vectors is None else vectors @ scaled

    def quadratic(self, columns: Array) -> Array:
        """xᵀCx for each column x."""
        if isinstance(self.correlation, AR1):
            return autoregression.quadratic(self.correlation.rho, columns)
        return self.correlation.quadratic(columns.T)

    def damp(self, columns: Array, out: Array) -> None:
        """Set `out` to shift·(C + shift)⁻¹·columns."""
        if isinstance(self.correlation, AR1):
            autoregression.damp(self.correlation.rho, self.shift, columns, out)
        elif self.correlation.eigenvectors is None:
            np.multiply(self._damping[:, None], columns, out=out)
        else:
            np.matmul(self._damping, columns, out=out)

    @functools.cached_property
    def _damping(self) -> Array:
        factors = self.shift / (self.correlation.eigenvalues + self.shift)
        vectors = self.correlation.eigenvectors
        return factors if vectors is None else (vectors * factors) @ vectors.T


geometry_of = functools.lru_cache(maxsize=2)(Geometry)


def _rescaled(covariance: Covariance, units: Array) -> Covariance:
    if np.all(units == 1):
        return covariance
    if covariance.eigenvectors is None:
        return Diagonal(covariance.diagonal / units**2)
    return Matrix(covariance.matrix() / np.outer(units, units))


class Batch:
    """Pairs ±C^½ζ of seeded draws. Pairing cancels the term in which Δ meets ζ."""

    def __init__(self, geometry: Geometry, seed: int, number: int) -> None:
        p = len(geometry.units)
        generator = np.random.default_rng([seed, p, number])
        normals = generator.standard_normal((p, max(2, _BATCH_ENTRIES // (2 * p))))
        if number == 0:
            # The search runs on this batch. With ‖ζ‖² right on average it sees p/n exactly.
            normals /= math.sqrt(np.mean(normals**2))
        self.surplus = np.mean(normals**2, axis=0) - 1
        """‖ζ‖²/p − 1 for each pair: a control variate."""
        half = geometry.correlated(normals)
        self.pushes = np.hstack([half, -half])
        self.largest = geometry.group_norms(half).max(axis=1)


class SampledSide:
    """The proxy's minimiser for each draw of one batch, warm-started from the last proxy."""

    def __init__(self, geometry: Geometry, batch: Batch, delta: Array) -> None:
        self._geometry, self._batch = geometry, batch
        self._delta = delta * geometry.units
        self._slope = geometry.correlation.multiply(self._delta)
        self._at_centre = np.array([self._delta @ self._slope, delta @ delta, 0.0])
        self._points: Array | None = None
        self._noise = 0.0

    def __call__(self, proxy: Proxy) -> Outcome:
        return Outcome(*self.by_pair(proxy).mean(axis=1).tolist())

    def by_pair(self, proxy: Proxy) -> Array:
        """The fields of `Outcome` for each pair of draws, as [field, pair]."""
        geometry, pushes = self._geometry, self._batch.pushes
        thresholds = proxy.l1 * np.sqrt(geometry.sizes) / geometry.group_units
        reach = geometry.group_norms(self._slope) + proxy.noise * self._batch.largest
        if np.all(reach <= thresholds):
            return np.repeat(self._at_centre[:, None], len(self._batch.surplus), axis=1)
        errors = self._minimise(proxy.noise, thresholds, proxy.l2 / geometry.group_units**2)
        fields = np.stack(
            [
                geometry.quadratic(errors),
                geometry.units**-2 @ errors**2,
                np.einsum("ji,ji->i", errors, pushes) / proxy.noise,
            ]
        )
        return np.maximum(fields.reshape(3, 2, -1).mean(axis=1), 0)

    def _minimise(self, noise: float, thresholds: Array, ridges: Array) -> Array:
        """The minimisers e, by Peaceman–Rachford splitting."""
        geometry, pushes, shift = self._geometry, self._batch.pushes, self._geometry.shift
        points = self._warm_start(noise)
        errors, reflected, targets = (np.empty_like(points) for _ in range(3))
        thresholds, ridges = thresholds / shift, ridges / shift
        for _ in range(_MOST_STEPS):
            splitting.shrink(points, self._delta, thresholds, ridges, geometry.group_size, errors)
            splitting.reflect(points, errors, pushes, noise / shift, reflected)
            geometry.damp(reflected, targets)
            if splitting.advance(points, errors, targets, geometry.tolerance):
                return errors
        raise NoFixedPoint("the fixed point did not converge: the covariance is nearly singular")

    def _warm_start(self, noise: float) -> Array:
        """One gradient step, at this noise level, from the last minimiser or from the centre."""
        shift = self._geometry.shift
        if self._points is None or not 0.1 < noise / self._noise < 10:
            self._points, self._noise = (self._slope / shift - self._delta)[:, None], 0.0
        self._points = self._points + (noise - self._noise) / shift * self._batch.pushes
        self._noise = noise
        return self._points
