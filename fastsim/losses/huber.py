from fastsim.errors import InputError
from fastsim.losses.base import Loss


class Huber(Loss):
    """t²/2 within ±k and linear beyond, so the conjugate's domain is [-k, k]."""

    k: float

    def value(self, residual: float) -> float:
        slope = self.score(residual)
        return slope * (residual - slope / 2)

    def score(self, residual: float) -> float:
        return min(max(residual, -self.k), self.k)

    def curvature(self, residual: float) -> float:
        return 1.0 if abs(residual) < self.k else 0.0

    def prox(self, point: float, step: float) -> float:
        inside = point / (1 + step)
        return inside if abs(inside) < self.k else point - step * self.score(point)

    def check(self) -> None:
        if self.k <= 0:
            raise InputError(f"k = {self.k:g} is not allowed; it must be above 0")

    @property
    def corners(self) -> tuple[float, ...]:
        return (-self.k, self.k)
