import math

from fastsim.errors import InputError
from fastsim.losses.base import Loss
from fastsim.losses.functions import signed_power


class Power(Loss):
    """|t|ʳ/r for an exponent r in (1, 2], between the absolute and squared losses."""

    exponent: float

    def value(self, residual: float) -> float:
        return residual * self.score(residual) / self.exponent

    def score(self, residual: float) -> float:
        return signed_power(residual, self.exponent - 1)

    def curvature(self, residual: float) -> float:
        size = max(abs(residual), 1e-100)  # unbounded at zero
        return (self.exponent - 1) * self.score(size) / size

    def prox(self, point: float, step: float) -> float:
        """Newton's method in log x, where the equation is convex and nearly linear."""
        if point == 0 or step == 0:
            return point
        power, target, weight = self.exponent - 1, math.log(abs(point)), math.log(step)
        size = min(target, (target - weight) / power)
        for _ in range(100):
            own, pulled = math.exp(size - target), math.exp(weight + power * size - target)
            move = math.log(own + pulled) * (own + pulled) / (own + power * pulled)
            size -= move
            if not abs(move) > 1e-8:
                break
        return math.copysign(math.exp(size), point)

    def check(self) -> None:
        if not 1 < self.exponent <= 2:
            raise InputError(
                f"exponent = {self.exponent:g} is not allowed; it must be above 1 and at most 2"
            )
