"""AR(1) algebra in O(p), along the first axis so that many vectors run side by side.

Σ⁻¹ is T/(1 − ρ²), where T has −ρ beside a diagonal of 1 + ρ², less ρ² at each end.
"""

import math

import numpy as np

from fastsim.jit.compiler import kernel
from fastsim.theory.quadrature import Array


@kernel
def damp(rho: float, shift: float, columns: Array, out: Array) -> None:
    """Set `out` to shift·(Σ + shift)⁻¹·columns, that is (I + A)⁻¹A·columns, A = shift·Σ⁻¹."""
    p, count = columns.shape
    weight = shift / (1 - rho * rho)
    side = -rho * weight
    pivots = np.empty(p)
    for j in range(p):
        before, after = max(j - 1, 0), min(j + 1, p - 1)
        left, right = side * (j > 0), side * (j < p - 1)
        middle = weight * (1 - rho * rho) - rho * (left + right)
        carried = left * pivots[before] if j else 0.0
        pivots[j] = 1 / (1 + middle - carried * left)
        for i in range(count):
            out[j, i] = (
                left * columns[before, i] + middle * columns[j, i] + right * columns[after, i]
            )
        if j:
            for i in range(count):
                out[j, i] -= carried * out[before, i]
    for i in range(count):
        out[p - 1, i] *= pivots[p - 1]
    for j in range(p - 2, -1, -1):
        for i in range(count):
            out[j, i] = (out[j, i] - side * out[j + 1, i]) * pivots[j]


@kernel
def quadratic(rho: float, columns: Array) -> Array:
    """xᵀΣx for each column x, as a sum of squares."""
    p, count = columns.shape
    totals, tails = np.zeros(count), np.zeros(count)
    for j in range(p - 1, -1, -1):
        weight = 1 - rho * rho if j else 1.0
        for i in range(count):
            tails[i] = columns[j, i] + rho * tails[i]
            totals[i] += weight * tails[i] ** 2
    return totals


@kernel
def correlate(rho: float, columns: Array) -> None:
    """Turn standard normal columns into N(0, Σ) ones, in place."""
    fresh = math.sqrt(1 - rho * rho)
    for j in range(1, len(columns)):
        for i in range(columns.shape[1]):
            columns[j, i] = rho * columns[j - 1, i] + fresh * columns[j, i]
