"""The length of a standard normal vector, without drawing the vector."""

import math

from fastsim.jit.compiler import helper
from fastsim.jit.elementary import log64
from fastsim.jit.vectors import Vector
from fastsim.sampling.noise import gaussian
from fastsim.sampling.streams import next_words, uniform, word


@helper
def sample_chi(stream: Vector, dimension: int) -> float:
    """By Marsaglia and Tsang's rejection method for the gamma law, which is exact."""
    mode = dimension / 2 - 1 / 3
    while True:
        next_words(stream, 3)
        normal = gaussian(word(stream, 0), word(stream, 1), 0.0, 0.0)
        if dimension == 1:
            return abs(normal)
        root = 1 + normal / math.sqrt(9 * mode)
        cube, chance, square = root * root * root, uniform(word(stream, 2)), normal * normal
        if cube > 0 and (
            chance < 1 - 0.0331 * square * square
            or log64(chance) < square / 2 + mode * (1 - cube + log64(cube))
        ):
            return math.sqrt(2 * mode * cube)
