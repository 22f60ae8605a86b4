import math

from fastsim.losses.base import Loss
from fastsim.losses.functions import tanh


class LogCosh(Loss):
    """log cosh t: quadratic near zero, linear far out, and smooth throughout."""

    name = "logcosh"

    def value(self, residual: float) -> float:
        size = abs(residual)
        # The first form keeps its digits near zero; the second cannot overflow.
        if size < 1:
            return math.log1p(2 * math.sinh(size / 2) ** 2)
        return size + math.log1p(math.exp(-2 * size)) - math.log(2)

    def score(self, residual: float) -> float:
        return tanh(residual)

    def curvature(self, residual: float) -> float:
        return 1 - self.score(residual) ** 2

    @property
    def corners(self) -> tuple[float, ...]:
        return ()
