"""The length of a standard normal vector, without drawing the vector."""

import math

from numba.core import types

from fastsim.jit.compiler import VECTOR, Interface, helper
from fastsim.jit.elementary import log64
from fastsim.jit.vectors import Vector
from fastsim.sampling.noise import normal
from fastsim.sampling.streams import BATCH, STREAM, next_words, uniform, word

_SCALES = Interface(types.int64, STREAM, types.float64, VECTOR)
sample_scales = _SCALES.call
_WORDS = 3


@helper
def _attempt(stream: Vector, first: int, df: float) -> float:
    """A χ² draw with df ≥ 2, from the words at `first`, or 0 if it is rejected.

    This is Marsaglia and Tsang's method for the gamma law, which is exact.
    """
    mode, draw = df / 2 - 1 / 3, normal(word(stream, first), word(stream, first + 1))
    root = 1 + draw / math.sqrt(9 * mode)
    cube, chance, square = root * root * root, uniform(word(stream, first + 2)), draw * draw
    accepted = cube > 0 and (
        chance < 1 - 0.0331 * square * square
        or log64(chance) < square / 2 + mode * (1 - cube + log64(cube))
    )
    return 2 * mode * cube if accepted else 0.0


@helper
def sample_chi(stream: Vector, dimension: int) -> float:
    """One draw."""
    while True:
        next_words(stream, _WORDS)
        if dimension == 1:
            return abs(normal(word(stream, 0), word(stream, 1)))
        square = _attempt(stream, 0, float(dimension))
        if square > 0:
            return math.sqrt(square)


@_SCALES.routine
def student_scales(stream: Vector, df: float, out: Vector) -> int:
    """Fill with τ = √((df − 2)/χ²), which makes a normal row multivariate t of equal variance."""
    count = 0
    while count < out.size:
        words = min(_WORDS * (out.size - count), BATCH - BATCH % _WORDS)
        next_words(stream, words)
        for first in range(0, words, _WORDS):
            square = _attempt(stream, first, df)
            if square > 0:
                out[count] = math.sqrt((df - 2) / square)
                count += 1
    return count
