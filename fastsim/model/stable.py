"""The symmetric stable law, by inverting its characteristic function exp(−|u|ᵅ).

On the real axis the inversion integrals oscillate. Along the ray arg u = π/(4α) they decay
exponentially, and the trapezoidal rule in log u then converges geometrically. For t > 1 the
integrals are written with exp(−uᵅ) − 1, which keeps their relative accuracy however far out t is.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# In log uᵅ the integrands are analytic within π/4 of the ray, so the error is exp(−π²/(2·STEP)).
STEP = 0.15
POINTS_AT_ONCE = 512


def survival(alpha: float, size: Array) -> Array:
    """P(|w| > size), for sizes from 0 up."""
    powers, nodes = _ray(alpha)
    weight = 2 * STEP / (np.pi * alpha)

    def near(t: Array) -> Array:
        return 1 - weight * (np.expm1(1j * t * nodes) * np.exp(-powers)).imag.sum(axis=1)

    def far(t: Array) -> Array:
        return -weight * (np.expm1(-powers * t**-alpha) * np.exp(1j * nodes)).imag.sum(axis=1)

    return _piecewise(size, near, far)


def density(alpha: float, size: Array) -> Array:
    """The density of w at ±size."""
    powers, nodes = _ray(alpha)
    weights = STEP / (np.pi * alpha) * nodes

    def near(t: Array) -> Array:
        return (np.exp(1j * t * nodes - powers) * weights).real.sum(axis=1)

    def far(t: Array) -> Array:
        terms = np.expm1(-powers * t**-alpha) * (np.exp(1j * nodes) * weights)
        return terms.real.sum(axis=1) / t[:, 0]

    return _piecewise(size, near, far)


def _ray(alpha: float) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
    """uᵅ and u at the quadrature's nodes."""
    start, stop = -33 * max(alpha, 1), 5 * max(alpha, 1)
    logs = start + STEP * np.arange((stop - start) // STEP) + 0.25j * np.pi
    return np.exp(logs), np.exp(logs / alpha)


def _piecewise(size: Array, near: Callable[[Array], Array], far: Callable[[Array], Array]) -> Array:
    """`near` up to 1 and `far` beyond, each given columns short enough to bound the memory."""
    flat = size.reshape(-1)
    result = np.empty_like(flat)
    for formula, applies in ((near, flat <= 1), (far, ~(flat <= 1))):
        places = np.flatnonzero(applies)
        for start in range(0, len(places), POINTS_AT_ONCE):
            chunk = places[start : start + POINTS_AT_ONCE]
            result[chunk] = formula(flat[chunk, None])
    return result.reshape(size.shape)
