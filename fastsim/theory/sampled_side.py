"""The penalty side where it does not separate: the proxy problem solved for seeded draws of ζ."""

import math

import numpy as np

from fastsim.model.covariance import AR1, Equicorrelated
from fastsim.theory import autoregression, descent, equicorrelation, splitting
from fastsim.theory.budget import Budget
from fastsim.theory.coordinates import Draw, Problem
from fastsim.theory.draws import Basis, Batch
from fastsim.theory.fixed_point import Outcome, Proxy
from fastsim.theory.quadrature import Array, Indices
from fastsim.theory.roots import NoFixedPoint

_MOST_STEPS = 20_000
_SINGULAR = "the fixed point did not converge: the covariance is nearly singular"
# Seconds for a call from Python, for one entry in a step of the splitting, and for one in a pass
# under equicorrelation, alone and in a group.
_CALL_WORK, _STEP_WORK, _PASS_WORK, _GROUP_PASS_WORK = 2e-5, 2e-9, 1e-9, 4e-9


class SampledSide:
    """The proxy's minimiser for each draw of one batch, warm-started from the last proxy.

    `delta` is in the basis's coordinates. Draw i and draw i + pairs are a pair.
    """

    errors: Array
    """The latest minimisers e, as [draw, coordinate]."""

    def __init__(self, basis: Basis, batch: Batch, delta: Array, budget: Budget) -> None:
        budget.charge(5 * _CALL_WORK + basis.pair_work * len(batch.pushes))
        self.every = np.arange(2 * len(batch.pushes))
        self._basis, self._delta, self._budget = basis, delta, budget
        self._begin(np.ascontiguousarray(np.concatenate([batch.pushes, -batch.pushes])))

    def __call__(self, proxy: Proxy) -> Outcome:
        return Outcome(*self.by_pair(proxy).mean(axis=1).tolist())

    def by_pair(self, proxy: Proxy) -> Array:
        """The fields of `Outcome` for each pair of draws, as [field, pair]."""
        return np.maximum(paired(self.by_draw(proxy, self.every)), 0)

    def departures(self) -> int:
        """How many of the latest minimisers have left the centre."""
        return int(np.any(self.errors != -self._delta, axis=1).sum())

    def by_draw(self, proxy: Proxy, chosen: Indices) -> Array:
        """The fields of `Outcome` for the chosen draws, as [field, draw]."""
        raise NotImplementedError

    def _begin(self, pushes: Array) -> None:
        raise NotImplementedError


def sampled_side(basis: Basis, batch: Batch, delta: Array, budget: Budget) -> SampledSide:
    """The side whose method suits the covariance."""
    methods: dict[type, type[SampledSide]] = {AR1: _Splitting, Equicorrelated: _Coupling}
    return methods.get(type(basis.covariance), _Descent)(basis, batch, delta, budget)


def paired(fields: Array) -> Array:
    """The mean over each pair, from [field, draw] to [field, pair]."""
    return fields.reshape(len(fields), 2, -1).mean(axis=1)


class _Descent(SampledSide):
    """Coordinate descent, for a matrix or a diagonal Σ."""

    def _begin(self, pushes: Array) -> None:
        self.errors = np.empty_like(pushes)
        self._draws = Draw(pushes, self.errors, np.empty_like(pushes))
        self._scratch = descent.scratch_for(self._basis.rows, self._basis.group_size)
        self._loudest = math.inf

    def _restart(self) -> None:
        rows, support = self._basis.rows, np.flatnonzero(self._delta)
        self.errors[:] = -self._delta
        self._draws.coupling[:] = -self._delta[support] @ rows[support] if rows.size else 0
        self._loudest = 0.0

    def by_draw(self, proxy: Proxy, chosen: Indices) -> Array:
        # The running sums keep the rounding errors of the largest problem that they have seen.
        if proxy.noise < 1e-4 * self._loudest:
            self._restart()
        self._loudest = max(self._loudest, proxy.noise)
        basis, budget, fields = self._basis, self._budget, np.empty((3, len(chosen)))
        problem = Problem(
            basis.rows, basis.variances, self._delta, basis.group_size, *map(float, proxy)
        )
        left = budget.limit - budget.spent
        work = descent.descend(problem, self._draws, chosen, self._scratch, fields, left)
        if math.isinf(work):
            raise NoFixedPoint(_SINGULAR)
        budget.charge(2 * _CALL_WORK + work)
        return fields


class _Coupling(SampledSide):
    """Newton's method on the one number that couples the groups under equicorrelation."""

    def _begin(self, pushes: Array) -> None:
        covariance = self._basis.covariance
        assert isinstance(covariance, Equicorrelated)
        self._rho, self._pushes = covariance.rho, pushes
        self.errors, self._couplings = np.empty_like(pushes), np.zeros(len(pushes))

    def by_draw(self, proxy: Proxy, chosen: Indices) -> Array:
        size, fields = self._basis.group_size, np.empty((3, len(chosen)))
        problem = equicorrelation.Problem(self._rho, self._delta, size, *map(float, proxy))
        passes = equicorrelation.solve(
            problem, self._pushes, self.errors, self._couplings, chosen, fields
        )
        entry_work = _PASS_WORK if size == 1 else _GROUP_PASS_WORK
        self._budget.charge(2 * _CALL_WORK + passes * (entry_work * len(self._delta) + 3e-8))
        return fields


class _Splitting(SampledSide):
    """Peaceman–Rachford splitting for AR(1), in O(p) a step and on all the draws at once."""

    def _begin(self, pushes: Array) -> None:
        covariance, size = self._basis.covariance, self._basis.group_size
        assert isinstance(covariance, AR1)
        self._rho, self._pushes = covariance.rho, pushes.T.copy()
        self._slope = covariance.multiply(self._delta)
        self._starts = np.arange(0, covariance.p, size)
        self._roots = np.sqrt(np.diff(self._starts, append=covariance.p))
        self._largest = self._group_sizes(self._pushes).max()
        least, greatest = covariance.eigenvalues.min(), covariance.eigenvalues.max()
        # This shift makes the splitting contract by (√κ − 1)/(√κ + 1), κ the condition number.
        self._shift = math.sqrt(least * greatest)
        self._tolerance = 1e-4 * (least / greatest) ** 0.25
        self._points, self._noise = np.empty(0), math.inf

    def by_draw(self, proxy: Proxy, chosen: Indices) -> Array:
        self._budget.charge(3 * _CALL_WORK)
        if self._group_sizes(self._slope[:, None]).max() + proxy.noise * self._largest <= proxy.l1:
            self.errors = np.broadcast_to(-self._delta, self._pushes.T.shape)
            at_centre = np.array([self._delta @ self._slope, self._delta @ self._delta, 0.0])
            return np.outer(at_centre, np.ones(len(chosen)))
        errors = self._minimise(proxy)
        self.errors = errors.T
        fields = [
            autoregression.quadratic(self._rho, errors),
            np.einsum("ji,ji->i", errors, errors),
            np.einsum("ji,ji->i", errors, self._pushes) / proxy.noise,
        ]
        return np.stack(fields)[:, chosen]

    def _group_sizes(self, columns: Array) -> Array:
        """Each group's norm over the root of its length, which l1 has to exceed to hold it."""
        if self._basis.group_size == 1:
            return np.abs(columns)
        return np.sqrt(np.add.reduceat(columns**2, self._starts)) / self._roots[:, None]

    def _minimise(self, proxy: Proxy) -> Array:
        points, shift, size = self._warm_start(proxy.noise), self._shift, self._basis.group_size
        errors, reflected, targets = (np.empty_like(points) for _ in range(3))
        thresholds = proxy.l1 / shift * self._roots
        for _ in range(_MOST_STEPS):
            self._budget.charge(_CALL_WORK / 4 + _STEP_WORK * points.size)
            splitting.shrink(points, self._delta, thresholds, proxy.l2 / shift, size, errors)
            splitting.reflect(points, errors, self._pushes, proxy.noise / shift, reflected)
            autoregression.damp(self._rho, shift, reflected, targets)
            if splitting.advance(points, errors, targets, self._tolerance):
                return errors
        raise NoFixedPoint(_SINGULAR)

    def _warm_start(self, noise: float) -> Array:
        """One gradient step, at this noise level, from the last minimiser or from the centre."""
        if not 0.1 < noise / self._noise < 10:
            self._points, self._noise = (self._slope / self._shift - self._delta)[:, None], 0.0
        self._points = self._points + (noise - self._noise) / self._shift * self._pushes
        self._noise = noise
        return self._points
