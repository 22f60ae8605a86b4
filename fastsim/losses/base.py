"""What every loss provides, in plain Python that the solvers compile."""

import dataclasses
import math
import re
from typing import Any, ClassVar, dataclass_transform

from fastsim.errors import InputError

LOSSES: dict[str, type[Loss]] = {}


@dataclass_transform(frozen_default=True)
class Loss:
    """A convex function L of the residual, least at zero and differentiable elsewhere.

    A subclass lists its parameters as annotated fields and defines `value` and `score` for one
    residual, in the Python that Numba compiles. `curvature` and `prox` are derived from `score`
    unless the subclass has closed forms. Defining the class registers it under its `name`, which
    defaults to the class name in snake case.
    """

    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True)(cls)
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        if "score" in vars(cls):  # A parent's closed forms belong to another function.
            for derived in {"curvature", "prox", "corners", "quadratic"} - vars(cls).keys():
                setattr(cls, derived, vars(Loss)[derived])
        if cls.name in LOSSES and LOSSES[cls.name].is_built_in():
            raise InputError(f"{cls.name!r} is a built-in loss; give your class another name")
        LOSSES[cls.name] = cls

    def value(self, residual: float) -> float:
        """L(residual)."""
        raise NotImplementedError

    def score(self, residual: float) -> float:
        """L′(residual); at a kink at zero, any slope between the two sides."""
        raise NotImplementedError

    def curvature(self, residual: float) -> float:
        """L″(residual), here by a central difference that never straddles zero."""
        centre = residual if abs(residual) > 1e-100 else 1e-100
        step = 1e-5 * centre
        return (self.score(centre + step) - self.score(centre - step)) / (2 * step)

    def prox(self, point: float, step: float) -> float:
        """The x that minimises step·L(x) + (x − point)²/2, here by bracketed Newton steps."""
        if abs(point) <= step * abs(self.score(math.copysign(1e-300, point))):
            return 0.0
        low, high = min(point, 0.0), max(point, 0.0)
        x = point * point / (point + step * self.score(point))
        last_move = math.inf
        for _ in range(200):
            excess = x + step * self.score(x) - point
            if abs(excess) <= 1e-15 * abs(point):
                break
            low, high = (low, x) if excess > 0 else (x, high)
            move = excess / (1 + step * self.curvature(x))
            if not (low < x - move < high and abs(move) < 0.7 * last_move):
                move = x - (low + high) / 2
            x -= move
            last_move = abs(move)
            if last_move <= 1e-15 * abs(x):
                break
        return x

    def check(self) -> None:
        """Raise `InputError` if a parameter is out of range; each is one finite number by now."""

    @property
    def corners(self) -> tuple[float, ...]:
        """The residuals at which the score is not smooth, where quadrature splits its panels."""
        return (0.0,)

    @property
    def kinked(self) -> bool:
        """Whether the score jumps at zero."""
        near, nearer = (self.score(t) - self.score(-t) for t in (1e-100, 1e-300))
        return nearer > 0 and nearer >= near * (1 - 1e-9)

    @property
    def quadratic(self) -> bool:
        """Whether L is exactly t²/2."""
        return False

    @property
    def growth(self) -> float:
        """The r for which L grows like |t|ʳ: 1 for a Lipschitz loss, 2 for the squared loss."""
        far, farther = (self.score(t) - self.score(-t) for t in (1e30, 1e60))
        return round(1 + math.log10(farther / far) / 30, 9)

    @property
    def parameters(self) -> dict[str, Any]:
        """The fields by name; in a study each may be a grid."""
        return dict(vars(self))

    @classmethod
    def is_built_in(cls) -> bool:
        """Whether the class ships with fastsim."""
        return cls.__module__.startswith("fastsim.losses.")

    def fingerprint(self) -> list[str]:
        """The score at fixed residuals, which changes when a user edits the mathematics."""
        probes = (sign * 1.37**power for power in range(-30, 45) for sign in (-1, 1))
        return [f"{self.score(residual):.10g}" for residual in probes]
