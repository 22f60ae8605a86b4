from fastsim.losses.base import Loss


class Absolute(Loss):
    """|t|, which fits the conditional median."""

    def value(self, residual: float) -> float:
        return abs(residual)

    def score(self, residual: float) -> float:
        return 1.0 if residual > 0 else -1.0 if residual < 0 else 0.0

    def curvature(self, residual: float) -> float:
        return 0.0

    def prox(self, point: float, step: float) -> float:
        return point - min(max(point, -step), step)
