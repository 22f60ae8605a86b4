"""Compiled arithmetic on a piecewise polynomial density, held as its two half-lines."""

import math

import numpy as np

from fastsim.jit.compiler import helper, kernel, ordered
from fastsim.jit.elementary import exp64
from fastsim.theory.quadrature import Array, panel_rule

ORDER = 12
"""Coefficients a panel, highest power first, in the variable that runs from −1 to 1 across it."""
REACH = 7.5
"""Standard deviations beyond which a normal density is dropped."""
RESOLUTION = 1e-6
"""The narrowest blur relative to its position, so that rounding cannot erase it."""

# The normal density's reach is integrated in at most three pieces, each of unit length here.
_PIECE = 2.001 * REACH / 3
_NODES, _WEIGHTS = (part.ravel() for part in panel_rule(np.arange(4.0), ORDER))


@ordered
def _polynomial(edges: Array, coefficients: Array, panel: int, point: float) -> float:
    low, high = edges[panel], edges[panel + 1]
    position = (2 * point - low - high) * (1 / (high - low))
    total = 0.0
    for power in range(ORDER):
        total = total * position + coefficients[panel, power]
    return total


@kernel
def evaluate(edges: Array, right: Array, left: Array, points: Array) -> Array:
    """The density at `points`, which lie within ±edges[-1]; quickest when they are sorted."""
    values = np.empty(len(points))
    panel = 0
    for i in range(len(points)):
        size = abs(points[i])
        while panel < len(right) - 1 and size > edges[panel + 1]:
            panel += 1
        while size < edges[panel]:
            panel -= 1
        if points[i] < 0:
            values[i] = _polynomial(edges, left, panel, size)
        else:
            values[i] = _polynomial(edges, right, panel, size)
    return values


@ordered
def _normal(distance: float, width: float) -> float:
    rate = 1 / width
    return exp64(-0.5 * (distance * rate) ** 2) * (rate / math.sqrt(2 * math.pi))


@helper
def _blur_panel(edges: Array, coefficients: Array, panel: int, at: float, width: float) -> float:
    low = max(edges[panel], at - REACH * width)
    high = min(edges[panel + 1], at + REACH * width)
    if high <= low:
        return 0.0
    pieces = 1 + int((high - low) / (_PIECE * width))
    length = (high - low) / pieces
    total = 0.0
    for node in range(pieces * ORDER):
        point = low + length * _NODES[node]
        density = _polynomial(edges, coefficients, panel, point)
        total += _WEIGHTS[node] * density * _normal(point - at, width)
    return total * length


@kernel
def blur(
    edges: Array, coefficients: Array, atom: float, atom_mass: float, points: Array, width: float
) -> Array:
    """The density of |w| + width·G at `points` ≥ 0 and at their negatives, as [side, point].

    w has the even density given, and `atom_mass` split between ±atom.
    """
    values = np.empty((2, len(points)))
    atom_width = max(width, RESOLUTION * atom)
    for i in range(len(points)):
        local_width = max(width, RESOLUTION * points[i])
        for side in range(2):
            at = -points[i] if side else points[i]
            total = atom_mass * _normal(at - atom, atom_width)
            for panel in range(len(coefficients)):
                total += 2 * _blur_panel(edges, coefficients, panel, at, local_width)
            values[side, i] = total
    return values
