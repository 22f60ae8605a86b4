from fastsim.losses.base import Loss


class Squared(Loss):
    """t²/2, whose conjugate's domain is the whole line."""

    def value(self, residual: float) -> float:
        return residual * residual / 2

    def score(self, residual: float) -> float:
        return residual

    def curvature(self, residual: float) -> float:
        return 1.0

    def prox(self, point: float, step: float) -> float:
        return point / (1 + step)

    @property
    def quadratic(self) -> bool:
        return True
