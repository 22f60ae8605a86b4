"""The penalty side in closed form: a ridge under any Σ, or a separable one under a diagonal Σ."""

import functools
import math

import numpy as np

from fastsim.model.covariance import AR1, Covariance, Diagonal
from fastsim.theory import autoregression
from fastsim.theory.budget import Budget
from fastsim.theory.fixed_point import Outcome, PenaltySide, Proxy
from fastsim.theory.quadrature import Array, Indices
from fastsim.theory.spectrum import Directions, eigenvalues_of
from fastsim.theory.taper import LEVEL, Taper

_POINTS = 4096
MOST_CONCAVITY = 0.99
"""Beyond this a separable side answers for a flatter penalty than its own."""
# Seconds for a call, and for one piece of one coordinate.
_CALL_WORK, _PIECE_WORK = 1e-4, 1.5e-7


class RidgeSide:
    """e = (Σ + l2)⁻¹(noise·Σ^½ζ − l2·Δ), whose moments are sums over the spectrum."""

    def __init__(self, covariance: Covariance, delta: Array) -> None:
        self._covariance, self._eigenvalues = covariance, eigenvalues_of(covariance)
        # AR(1) has a tridiagonal inverse, so its eigenvectors are never formed.
        self._delta = delta if isinstance(covariance, AR1) else covariance.to_eigenbasis(delta)

    def __call__(self, proxy: Proxy) -> Outcome:
        eigenvalues = self._eigenvalues
        inverse = 1 / (eigenvalues + proxy.l2)
        kept = eigenvalues * inverse
        bias_error, bias_l2 = self._bias(proxy.l2)
        return Outcome(
            bias_error + proxy.noise**2 * float(kept @ kept),
            bias_l2 + proxy.noise**2 * float(kept @ inverse),
            float(kept.sum()),
        )

    def without(self, directions: Directions, delta: Array) -> PenaltySide:
        """The part of this side that lies along the other eigenvectors."""
        theirs = RidgeSide(Diagonal(directions.values), delta @ directions.vectors)
        return lambda proxy: Outcome(*np.maximum(np.subtract(self(proxy), theirs(proxy)), 0))

    def _bias(self, l2: float) -> tuple[float, float]:
        """The squared norms of l2·(Σ + l2)⁻¹Δ, under Σ and plain."""
        if isinstance(self._covariance, AR1):
            rho, bias = self._covariance.rho, np.empty((len(self._delta), 1))
            autoregression.damp(rho, l2, self._delta[:, None].copy(), bias)
            return autoregression.quadratic(rho, bias).item(), float(np.vdot(bias, bias))
        eigenvalues = self._eigenvalues
        squares = (l2 * self._delta / (eigenvalues + l2)) ** 2
        return float(eigenvalues @ squares), float(squares.sum())


class SeparableSide:
    """Each coordinate is thresholded alone, so its moments are those of truncated normals.

    Its estimate is linear in ζ on each piece of the penalty's `taper`.
    """

    def __init__(
        self, variances: Array, delta: Array, taper: Taper = LEVEL, budget: Budget | None = None
    ) -> None:
        self._budget = budget
        self._diagonal, self._taper, self._falls = variances, taper, taper.falls
        # A column of zeros leaves its coefficient at the centre.
        seen = variances > 0
        self._unseen = float(np.sum(delta[~seen] ** 2))
        variances, delta = variances[seen], delta[seen]
        # Coordinates with the same variance and the same Δ, such as zero, need one calculation.
        pairs, self._counts = np.unique(variances + 1j * np.abs(delta), return_counts=True)
        self._variances, self._delta = pairs.real, pairs.imag

    def __call__(self, proxy: Proxy) -> Outcome:
        squares, slopes, _ = self._moments(proxy)
        return Outcome(
            float(self._counts @ (self._variances * squares)),
            float(self._counts @ squares) + self._unseen,
            float(self._counts @ slopes),
        )

    def concavity(self, proxy: Proxy) -> float:
        """The most that the penalty bends, over the least variance; below 1 the proxy is convex."""
        return float(proxy.l1 * self._falls.max() / self._variances.min(initial=math.inf))

    def sensitivity(self, proxy: Proxy) -> float:
        """Σⱼ E ηⱼ′², where ηⱼ takes a coefficient's unpenalised estimate to its penalised one."""
        return float(self._counts @ self._moments(proxy)[2])

    def without(self, directions: Directions, delta: Array) -> PenaltySide:
        """The other coordinates' side. Their part may be far too small to find by subtraction."""
        others = ~directions.vectors.any(axis=1)
        return SeparableSide(self._diagonal[others], delta[others])

    def _moments(self, proxy: Proxy) -> tuple[Array, Array, Array]:
        """E e², E η′ and E η′² for each distinct coordinate."""
        from scipy.special import ndtr

        if self._budget:
            self._budget.charge(_CALL_WORK + _PIECE_WORK * len(self._falls) * len(self._delta))
        # A search may stray where the proxy is not convex. A flatter penalty there leads it back.
        stretch = max(self.concavity(proxy) / MOST_CONCAVITY, 1)
        # The axes are [piece, sign of the estimate, coordinate].
        sizes, weights, falls = (each[:, None, None] for each in (*self._taper, self._falls))
        sizes, slopes, bends = stretch * sizes, proxy.l1 * weights, proxy.l1 / stretch * falls
        variances, delta = self._variances, np.array([[1], [-1]]) * self._delta
        deviation, curvature = proxy.noise * np.sqrt(variances), variances + proxy.l2 - bends
        starts = slopes + (variances + proxy.l2) * sizes
        cut = np.clip((starts - variances * delta) / deviation, -40, 40)
        beyond, peak = ndtr(-cut), np.exp(-(cut**2) / 2) / math.sqrt(2 * math.pi)
        at_zero = ndtr(cut[0, 0]) - beyond[0, 1]
        tails = np.stack([beyond, peak, beyond + cut * peak])
        tails[:, :-1] -= tails[:, 1:]
        mass, first, second = tails
        pull = slopes + proxy.l2 * delta - bends * (delta - sizes)
        moved = (
            deviation**2 * second - 2 * deviation * pull * first + pull**2 * mass
        ) / curvature**2
        gain = variances / curvature
        return (
            np.maximum(moved.sum(axis=(0, 1)) + at_zero * self._delta**2, 0),
            np.sum(mass * gain, axis=(0, 1)),
            np.sum(mass * gain**2, axis=(0, 1)),
        )


class DominantDraws:
    """A closed-form side for fixed values of ζ along Σ's dominant eigenvectors.

    The values are evenly spread points, so their average is an integral. The other directions stay
    at their means.
    """

    every = np.arange(_POINTS)

    def __init__(
        self, side: RidgeSide | SeparableSide, directions: Directions, delta: Array
    ) -> None:
        self._variances, self._delta = directions.values, delta @ directions.vectors
        self._others = side.without(directions, delta)

    def by_draw(self, proxy: Proxy, chosen: Indices) -> Array:
        """The prediction error and the l2 error at the chosen points, as [field, point]."""
        variances, delta = self._variances, self._delta
        pushes = _normal_points(len(variances))[chosen] * (proxy.noise * np.sqrt(variances))
        pulls = np.clip(pushes + variances * delta, -proxy.l1, proxy.l1)
        squares = ((pushes - pulls - proxy.l2 * delta) / (variances + proxy.l2)) ** 2
        rest = np.array(self._others(proxy)[:2])
        return np.stack([squares @ variances, squares.sum(axis=1)]) + rest[:, None]


@functools.lru_cache(maxsize=4)
def _normal_points(dimension: int) -> Array:
    """Standard normal points in pairs ±ζ, as [point, dimension].

    Each dimension holds the same quantiles, in the order of the multiples of √prime modulo 1.
    """
    from scipy.special import ndtri

    primes = [m for m in range(2, 8 * dimension) if all(m % d for d in range(2, m))][:dimension]
    count = _POINTS // 2
    fractions = np.outer(np.arange(1, count + 1), np.sqrt(primes)) % 1
    # A point and its mirror image share a size, so each size needs its own sign only once.
    signs, sizes = np.sign(fractions - 0.5), np.abs(fractions - 0.5)
    quantiles = ndtri(0.5 + (np.arange(count) + 0.5) / _POINTS)
    half = signs * quantiles[sizes.argsort(axis=0).argsort(axis=0)] / np.sqrt(np.mean(quantiles**2))
    return np.stack([half, -half], axis=1).reshape(_POINTS, dimension)
