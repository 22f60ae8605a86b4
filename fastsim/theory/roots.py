"""Searches for roots: a quick one, and bracketed ones that cannot lose their root."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastsim.theory.quadrature import Array

_FARTHEST = 300
_LONGEST_MOVE = 3.0


class NoFixedPoint(ArithmeticError):
    """The theory's equations could not be solved; the message says where they failed."""


class Root(NamedTuple):
    """A position and the function's slope there, which start the next search as well."""

    position: float
    slope: float = -1.0


def find_root(function: Callable[[float], float], start: Root, tolerance: float) -> Root:
    """Where `function`, positive on the left and negative on the right, crosses zero.

    Positions are logarithms, so `tolerance` is relative. The last call is at the root returned.
    """
    position, slope = start
    low, high = -math.inf, math.inf
    reach, earlier_moves = 4.0, [math.inf, math.inf]
    value = function(position)
    for _ in range(200):
        low, high = (position, high) if value > 0 else (low, position)
        move = -value / slope
        if abs(value) <= tolerance and min(abs(move), high - low) <= tolerance:
            return Root(position, slope)
        if high - low < 1e-13 and abs(value) < max(1e-5, 10 * tolerance):
            return Root(position)
        if math.isinf(high - low):
            move, reach = math.copysign(min(abs(move), reach), move), min(2 * reach, 32)
        elif not low < position + move < high or abs(move) > earlier_moves[-2] / 2:
            move = (low + high) / 2 - position
        if not (abs(position + move) < _FARTHEST and move != 0):
            break
        position, previous = position + move, value
        value = function(position)
        secant = (value - previous) / move
        slope = secant if secant < 0 else slope / 4
        earlier_moves.append(abs(move))
    raise NoFixedPoint("the fixed point did not converge")


def find_nested_roots(function: Callable[[Array], Array], start: Array, tolerance: float) -> Array:
    """A root in two unknowns: `find_root` for the second at each value that the first takes."""
    inner, values = Root(float(start[1])), np.zeros(2)
    path: list[tuple[float, float]] = []

    def first_value(first: float) -> float:
        nonlocal inner

        def second_value(second: float) -> float:
            values[:] = function(np.array([first, second]))
            return float(values[1])

        guess = _extrapolated(path, first) if len(path) > 1 else inner.position
        inner = find_root(second_value, Root(guess, inner.slope), tolerance / 2)
        path.append((first, inner.position))
        return float(values[0])

    find_root(first_value, Root(float(start[0])), tolerance)
    return np.array(path[-1])


def _extrapolated(path: list[tuple[float, float]], x: float) -> float:
    (x0, y0), (x1, y1) = path[-2:]
    trend = min(max((y1 - y0) / (x1 - x0), -2), 2) if x1 != x0 else 0
    return y1 + trend * (x - x1)


def broyden(
    function: Callable[[Array], Array], position: Array, inverse: Array, tolerance: float
) -> Array | None:
    """A root near `position` by Broyden's method, or None if a few steps do not reach one.

    `inverse` estimates the inverse Jacobian and is improved in place. The last call is at the root.
    """
    values = function(position)
    for _ in range(20):
        move = -inverse @ values
        length = max(map(abs, move.tolist()))
        if length <= tolerance and max(map(abs, values.tolist())) <= tolerance:
            return position
        if not (0 < length < math.inf and max(map(abs, position.tolist())) < _FARTHEST):
            break
        move *= min(1, _LONGEST_MOVE / length)
        position, previous = position + move, values
        values = function(position)
        expected = inverse @ (values - previous)
        if not abs(alignment := move @ expected) > 1e-6 * (move @ move):
            break
        inverse += (move - expected)[:, None] * (move @ inverse / alignment)
    return None
