from fastsim.errors import InputError
from fastsim.losses.base import Loss


class Quantile(Loss):
    """t·(level − 1{t < 0}), which fits the conditional quantile at that level."""

    level: float

    def value(self, residual: float) -> float:
        return residual * self.score(residual)

    def score(self, residual: float) -> float:
        return self.level if residual > 0 else self.level - 1 if residual < 0 else 0.0

    def curvature(self, residual: float) -> float:
        return 0.0

    def prox(self, point: float, step: float) -> float:
        return point - min(max(point, step * (self.level - 1)), step * self.level)

    def check(self) -> None:
        if not 0 < self.level < 1:
            raise InputError(f"level = {self.level:g} is not allowed; it must be between 0 and 1")
