"""Compiled arithmetic on an even, piecewise polynomial density."""

import math

import numpy as np

from fastsim.jit.compiler import inline, kernel
from fastsim.theory.quadrature import Array, gauss_legendre

ORDER = 12
"""Coefficients a panel, highest power first, in the variable that runs from −1 to 1 across it."""
REACH = 7.5
"""Standard deviations beyond which a normal density is dropped."""
RESOLUTION = 1e-6
"""The narrowest blur relative to its position, so that rounding cannot erase it."""

_NODES, _WEIGHTS = gauss_legendre(ORDER)


@inline
def _polynomial(edges: Array, coefficients: Array, panel: int, point: float) -> float:
    low, high = edges[panel], edges[panel + 1]
    position = (2 * point - low - high) / (high - low)
    total = 0.0
    for power in range(ORDER):
        total = total * position + coefficients[panel, power]
    return total


@kernel
def evaluate(edges: Array, coefficients: Array, points: Array) -> Array:
    """The density at `points`, which lie within ±edges[-1]; quickest when they are sorted."""
    values = np.empty(len(points))
    panel = 0
    for i in range(len(points)):
        size = abs(points[i])
        while panel < len(coefficients) - 1 and size > edges[panel + 1]:
            panel += 1
        while size < edges[panel]:
            panel -= 1
        values[i] = _polynomial(edges, coefficients, panel, size)
    return values


@inline
def _normal(distance: float, width: float) -> float:
    return math.exp(-0.5 * (distance / width) ** 2) / (width * math.sqrt(2 * math.pi))


@inline
def _blur_panel(edges: Array, coefficients: Array, panel: int, at: float, width: float) -> float:
    low = max(edges[panel], at - REACH * width)
    high = min(edges[panel + 1], at + REACH * width)
    if high <= low:
        return 0.0
    pieces = 1 + int((high - low) / (5.01 * width))
    half = (high - low) / (2 * pieces)
    total = 0.0
    for piece in range(pieces):
        for node in range(ORDER):
            point = low + half * (2 * piece + 1 + _NODES[node])
            density = _polynomial(edges, coefficients, panel, point)
            total += _WEIGHTS[node] * density * _normal(point - at, width)
    return total * half


@kernel
def blur(
    edges: Array, coefficients: Array, atom: float, atom_mass: float, points: Array, width: float
) -> Array:
    """The density at `points` ≥ 0 of w + width·G, where w also has `atom_mass` split at ±atom."""
    values = np.empty(len(points))
    atom_width = max(width, RESOLUTION * atom)
    for i in range(len(points)):
        local_width = max(width, RESOLUTION * points[i])
        total = 0.0
        for at in (points[i], -points[i]):
            total += atom_mass / 2 * _normal(at - atom, atom_width)
            for panel in range(len(coefficients)):
                total += _blur_panel(edges, coefficients, panel, at, local_width)
        values[i] = total
    return values
