"""A quadrature rule for τ, the factor that makes a Gaussian row multivariate t.

τ² = (df − 2)/χ²(df). The rule is the trapezoid's in log τ, which is as accurate wherever its
lattice starts.
"""

import functools
import math

import numpy as np

from fastsim.theory.quadrature import Array

# Rows that are rarer than this appear in no simulation.
_LEAST_LOG_DENSITY = math.log(1e-10)


def row_sizes(df: float, width: float) -> tuple[Array, Array, Array]:
    """The values of τ, their masses, and the products τ·`width`.

    Those products lie on one lattice whatever the width, so what is computed at them can be kept.
    """
    spacing, low, high = _lattice(df)
    first, last = (math.ceil((end + math.log(width)) / spacing) for end in (low, high))
    widths = np.exp(spacing * np.arange(first, last))
    masses = np.exp(_log_density(df, np.log(widths / width)))
    return widths / width, masses / masses.sum(), widths


@functools.lru_cache(maxsize=64)
def _lattice(df: float) -> tuple[float, float, float]:
    """The spacing in log τ, and the two ends."""
    spacing = min(0.4, 0.8 / math.sqrt(df))
    logs = spacing * np.arange(-100, 400) / 4
    kept = logs[_log_density(df, logs) > _LEAST_LOG_DENSITY]
    return spacing, float(kept[0]), float(kept[-1])


def _log_density(df: float, logs: Array) -> Array:
    """Of log τ, less its greatest value."""
    exponent = math.log(1 - 2 / df) - 2 * logs
    return df / 2 * (exponent - np.expm1(exponent))
