"""Functions that the built-in losses call for every residual.

Compiled code gets the polynomial forms in `compiled_functions`, which vectorise where the C
library's do not.
"""

import math


def tanh(x: float) -> float:
    """The hyperbolic tangent."""
    return math.tanh(x)


def signed_power(x: float, exponent: float) -> float:
    """|x| to an exponent in (0, 1], with the sign of x."""
    return math.copysign(abs(x) ** exponent, x)
