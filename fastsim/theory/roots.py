"""A secant search that cannot lose its root."""

import math
from collections.abc import Callable
from typing import NamedTuple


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
        if not (abs(position + move) < 300 and move != 0):
            break
        position, previous = position + move, value
        value = function(position)
        secant = (value - previous) / move
        slope = secant if secant < 0 else slope / 4
        earlier_moves.append(abs(move))
    raise NoFixedPoint("the fixed point did not converge")
