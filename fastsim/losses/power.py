import math

from fastsim.errors import InputError
from fastsim.losses.base import Loss


class Power(Loss):
    """|t|ʳ/r for an exponent r in (1, 2], between the absolute and squared losses."""

    exponent: float

    def value(self, residual: float) -> float:
        return residual * self.score(residual) / self.exponent

    def score(self, residual: float) -> float:
        return math.copysign(abs(residual) ** (self.exponent - 1), residual)

    def curvature(self, residual: float) -> float:
        size = max(abs(residual), 1e-100)  # unbounded at zero
        return (self.exponent - 1) * self.score(size) / size

    def check(self) -> None:
        if not 1 < self.exponent <= 2:
            raise InputError(
                f"exponent = {self.exponent:g} is not allowed; it must be above 1 and at most 2"
            )
