"""What rounding does to a fit, in plain Python so that plans can foresee it without Numba."""

import math

# The relative error of a product with X. Even float64 loses a fit that goes far away and returns.
DOUBLE_ROUNDING = 2e-16
ROUNDING = {"float32": 1.2e-7, "float64": DOUBLE_ROUNDING}


def is_nearly_square(n: int, p: int) -> bool:
    """Whether X may have one singular value far below the rest."""
    return abs(math.sqrt(n) - math.sqrt(p)) < 2


def krylov_gain(n: int, p: int, ridge: float, floor: float, usual: float, steps: float) -> float:
    """A Krylov solution's rounding error in Σ's norm, per unit of its length and of `ROUNDING`.

    XᵀX/n has no eigenvalue below `floor`, and about `usual` along the first vector. The errors
    point anywhere, so seldom along the softest direction; but a wide X has many of those.
    """
    softest = floor + ridge
    inverse = 1 / math.sqrt(softest * (usual + ridge)) + 2 / (softest * math.sqrt(p))
    return usual * math.sqrt(usual) * (min(steps * inverse, 1 / ridge) if p >= n else inverse)
