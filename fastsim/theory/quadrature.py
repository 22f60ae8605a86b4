"""Gauss–Legendre rules on panels, which carry every integral in the theory."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]

gauss_legendre = functools.cache(np.polynomial.legendre.leggauss)


def panel_rule(edges: Array, order: int) -> tuple[Array, Array]:
    """Nodes and weights, both [panel, order], for the panels between consecutive `edges`."""
    nodes, weights = gauss_legendre(order)
    half_widths = (edges[1:] - edges[:-1])[:, None] / 2
    return edges[:-1, None] + half_widths * (nodes + 1), half_widths * weights


def refine(
    edges: Array,
    derivative: Callable[[Array], Array],
    function: Callable[[Array], Array],
    tolerance: Callable[[Array], Array | float],
) -> Array:
    """Halve panels until a low-order integral of `derivative` gives the change in `function`.

    `tolerance` maps the function's size on each panel to the error allowed there. This finds the
    narrow peaks and the corners that nobody declared.
    """
    for _ in range(30):
        nodes, weights = panel_rule(edges, 6)
        values = function(edges)
        errors = np.abs(np.sum(weights * derivative(nodes), axis=1) - np.diff(values))
        rough = errors > tolerance(np.maximum(np.abs(values[1:]), np.abs(values[:-1])))
        if not rough.any() or len(edges) > 1000:
            break
        edges = np.union1d(edges, (edges[1:] + edges[:-1])[rough] / 2)
    return edges


def gauss_rule(points: Array, masses: Array, order: int) -> tuple[Array, Array]:
    """The Gauss rule of a discrete measure: exact for polynomials of degree below 2·order."""
    total = masses.sum()
    powers = np.vander(points - masses @ points / total, order, increasing=True)
    orthonormal, _ = np.linalg.qr(np.sqrt(masses)[:, None] * powers)
    nodes, vectors = np.linalg.eigh(orthonormal.T @ (points[:, None] * orthonormal))
    return nodes, total * vectors[0] ** 2
