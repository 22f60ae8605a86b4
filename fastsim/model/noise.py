"""The laws of the unscaled noise w."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastsim.errors import InputError
from fastsim.model import stable

Array = NDArray[np.float64]

SMALLEST_TAIL_INDEX = 0.5


class Component(NamedTuple):
    """With probability `mass`, location + scale·w for a symmetric w, or for |w| if `folded`."""

    law: NoiseLaw
    mass: float = 1.0
    location: float = 0.0
    scale: float = 1.0
    folded: bool = False


@dataclass(frozen=True)
class NoiseLaw:
    """A law for the noise, before it is winsorised and scaled."""

    name: ClassVar[str]

    @property
    def parameters(self) -> dict[str, Any]:
        """The fields by name; in a study each may be a grid."""
        return dict(vars(self))

    @property
    def symmetric(self) -> bool:
        """Whether w and −w have the same law."""
        return True

    @property
    def components(self) -> list[Component]:
        """The law as a mixture, each part of which has its fine detail near its own location."""
        return [Component(self)]

    @property
    def mean(self) -> float:
        """E w, or the centre of symmetry where that does not exist."""
        return 0.0

    @property
    def tail_index(self) -> float:
        """The α for which P(|w| > t) falls like t^−α; infinite for light tails."""
        return math.inf

    @property
    def tail_constant(self) -> float:
        """The limit of tᵅ·P(|w| > t); zero for light tails."""
        return 0.0

    @property
    def variance(self) -> float:
        """E w², which may be infinite."""
        raise NotImplementedError

    def survival(self, t: ArrayLike) -> Array:
        """P(|w| > t), for t from 0 up."""
        raise NotImplementedError

    def density(self, t: ArrayLike) -> Array:
        """The density of w at t."""
        raise NotImplementedError

    def check(self) -> None:
        """Raise `InputError` if a parameter is out of range; each is one finite number by now."""

    def clip_level(self, n: int) -> float:
        """τₙ = n^(1/α), where winsorising clips; infinite from α = 2 up, where it does not."""
        return float(n) ** (1 / self.tail_index) if self.tail_index < 2 else math.inf

    def effective_variance(self, n: int) -> float:
        """σₙ²/s²: E min(w², τₙ²), which is the variance from α = 2 up."""
        return _clipped_variance(self, self.clip_level(n)) if self.tail_index < 2 else self.variance


@dataclass(frozen=True)
class StudentT(NoiseLaw):
    """Student's t with `df` degrees of freedom, which is its tail index; `df` = 1 is Cauchy."""

    name = "student_t"
    df: float

    @property
    def tail_index(self) -> float:
        return self.df

    @property
    def tail_constant(self) -> float:
        with np.errstate(over="ignore"):
            return float(2 * np.exp(self._log_peak + (self.df - 1) / 2 * math.log(self.df)))

    @property
    def variance(self) -> float:
        return _power_law_variance(self.df)

    @property
    def _log_peak(self) -> float:
        ratio = math.lgamma((self.df + 1) / 2) - math.lgamma(self.df / 2)
        return ratio - math.log(self.df * math.pi) / 2

    def survival(self, t: ArrayLike) -> Array:
        from scipy.special import stdtr

        return 2 * stdtr(self.df, -_size(t))

    def density(self, t: ArrayLike) -> Array:
        return np.exp(self._log_peak - (self.df + 1) / 2 * np.log1p(_size(t) ** 2 / self.df))

    def check(self) -> None:
        _require_between("df", self.df, SMALLEST_TAIL_INDEX, 1e6)


@dataclass(frozen=True)
class Pareto(NoiseLaw):
    """A random sign times a size with P(|w| > t) = t^−alpha from t = 1 up."""

    name = "pareto"
    alpha: float

    @property
    def tail_index(self) -> float:
        return self.alpha

    @property
    def tail_constant(self) -> float:
        return 1.0

    @property
    def variance(self) -> float:
        return _power_law_variance(self.alpha)

    def survival(self, t: ArrayLike) -> Array:
        return np.maximum(_size(t), 1) ** -self.alpha

    def density(self, t: ArrayLike) -> Array:
        size = _size(t)
        return np.where(size < 1, 0, self.alpha / 2 * np.maximum(size, 1) ** (-self.alpha - 1))

    def check(self) -> None:
        _require_between("alpha", self.alpha, SMALLEST_TAIL_INDEX, 1e3)


@dataclass(frozen=True)
class Stable(NoiseLaw):
    """The stable law with characteristic function exp(−|u|^alpha); `alpha` = 2 is N(0, 2)."""

    name = "stable"
    alpha: float

    @property
    def tail_index(self) -> float:
        return self.alpha if self.alpha < 2 else math.inf

    @property
    def tail_constant(self) -> float:
        return 2 / math.pi * math.gamma(self.alpha) * math.sin(math.pi * (2 - self.alpha) / 2)

    @property
    def variance(self) -> float:
        return math.inf if self.alpha < 2 else 2.0

    def survival(self, t: ArrayLike) -> Array:
        if self.alpha == 2:
            return _normal_survival(t, math.sqrt(2))
        return stable.survival(self.alpha, _size(t))

    def density(self, t: ArrayLike) -> Array:
        if self.alpha == 2:
            return _normal_density(t, math.sqrt(2))
        return stable.density(self.alpha, _size(t))

    def check(self) -> None:
        _require_between("alpha", self.alpha, SMALLEST_TAIL_INDEX, 2)


@dataclass(frozen=True)
class Gaussian(NoiseLaw):
    """N(0, 1)."""

    name = "gaussian"

    @property
    def variance(self) -> float:
        return 1.0

    def survival(self, t: ArrayLike) -> Array:
        return _normal_survival(t, 1)

    def density(self, t: ArrayLike) -> Array:
        return _normal_density(t, 1)


@dataclass(frozen=True)
class Laplace(NoiseLaw):
    """The density exp(−|t|)/2, whose variance is 2."""

    name = "laplace"

    @property
    def variance(self) -> float:
        return 2.0

    def survival(self, t: ArrayLike) -> Array:
        return np.exp(-_size(t))

    def density(self, t: ArrayLike) -> Array:
        return self.survival(t) / 2


@dataclass(frozen=True)
class Contaminated(NoiseLaw):
    """N(0, 1), or with probability `fraction` N(`outlier_shift`, `outlier_scale`²)."""

    name = "contaminated"
    fraction: float
    outlier_scale: float
    outlier_shift: float = 0.0

    @property
    def symmetric(self) -> bool:
        return self.mean == 0

    @property
    def components(self) -> list[Component]:
        if self.symmetric:
            return [Component(replace(self, outlier_shift=0.0))]
        outlying = Component(Gaussian(), self.fraction, self.outlier_shift, self.outlier_scale)
        return [Component(Gaussian(), 1 - self.fraction), outlying]

    @property
    def mean(self) -> float:
        return self.fraction * self.outlier_shift

    @property
    def variance(self) -> float:
        return self._mix(1.0, self.outlier_scale**2 + self.outlier_shift**2)

    def survival(self, t: ArrayLike) -> Array:
        from scipy.special import ndtr

        shift, scale = self.outlier_shift, self.outlier_scale
        outlying = ndtr((shift - _size(t)) / scale) + ndtr((-shift - _size(t)) / scale)
        return self._mix(_normal_survival(t, 1), outlying)

    def density(self, t: ArrayLike) -> Array:
        outlying = _normal_density(np.subtract(t, self.outlier_shift), self.outlier_scale)
        return self._mix(_normal_density(t, 1), outlying)

    def check(self) -> None:
        _require_between("fraction", self.fraction, 0, 1)
        _require_between("outlier_scale", self.outlier_scale, 1e-6, 1e12)
        _require_between("outlier_shift", self.outlier_shift, -1e12, 1e12)

    def _mix(self, ordinary: Any, outlying: Any) -> Any:
        return (1 - self.fraction) * ordinary + self.fraction * outlying


@dataclass(frozen=True)
class LogNormal(NoiseLaw):
    """exp(`sigma`·G) less its mean, for a standard normal G."""

    name = "lognormal"
    sigma: float

    @property
    def symmetric(self) -> bool:
        return False

    @property
    def components(self) -> list[Component]:
        return [Component(_SignedLogNormal(self.sigma), location=-self.offset, folded=True)]

    @property
    def offset(self) -> float:
        """The mean that is taken away."""
        return math.exp(self.sigma**2 / 2)

    @property
    def variance(self) -> float:
        return math.expm1(self.sigma**2) * self.offset**2

    def survival(self, t: ArrayLike) -> Array:
        from scipy.special import ndtr

        return ndtr(-self._normal(_size(t))) + ndtr(self._normal(-_size(t)))

    def density(self, t: ArrayLike) -> Array:
        return _lognormal_density(self._normal(t), self.sigma)

    def check(self) -> None:
        _require_between("sigma", self.sigma, 0.001, 4)

    def _normal(self, t: ArrayLike) -> Array:
        """The G that gives w = t."""
        return _log(np.add(t, self.offset)) / self.sigma


@dataclass(frozen=True)
class _SignedLogNormal(NoiseLaw):
    """A random sign times exp(`sigma`·G)."""

    sigma: float

    def survival(self, t: ArrayLike) -> Array:
        from scipy.special import ndtr

        return ndtr(-_log(_size(t)) / self.sigma)

    def density(self, t: ArrayLike) -> Array:
        return _lognormal_density(_log(_size(t)) / self.sigma, self.sigma) / 2


LAWS: dict[str, type[NoiseLaw]] = {
    law.name: law for law in (StudentT, Pareto, Stable, Gaussian, Laplace, Contaminated, LogNormal)
}


def described_law(description: Mapping[str, Any]) -> NoiseLaw | None:
    """The law in a cell's description; None if it names none that is known here."""
    law = LAWS.get(description.get("law", ""))
    if law is None:
        return None
    # An older store lacks the parameters that were added later, which have defaults.
    return law(
        **{each.name: description[each.name] for each in fields(law) if each.name in description}
    )


@functools.lru_cache(maxsize=4096)
def _clipped_variance(law: NoiseLaw, level: float) -> float:
    """∫ 2t·P(|w| > t) dt up to `level`, on Gauss–Legendre panels in log t that meet at t = 1."""
    top = math.log(level)
    edges = np.concatenate([[-19, -14, -10, -7, -5, -3.5], np.arange(-2.5, top, 0.5), [top]])
    nodes, weights = np.polynomial.legendre.leggauss(12)
    half_widths = np.diff(edges)[:, None] / 2
    t = np.exp(edges[:-1, None] + half_widths * (nodes + 1))
    return float(np.sum(2 * t**2 * law.survival(t) * half_widths * weights))


def _power_law_variance(tail_index: float) -> float:
    return tail_index / (tail_index - 2) if tail_index > 2 else math.inf


def _size(t: ArrayLike) -> Array:
    return np.asarray(np.abs(np.asarray(t, dtype=np.float64)))


def _log(t: Array) -> Array:
    return np.log(np.maximum(t, 1e-300))


def _lognormal_density(normal: Array, sigma: float) -> Array:
    """At exp(sigma·normal)."""
    return np.exp(-normal * (normal / 2 + sigma)) / (sigma * math.sqrt(2 * math.pi))


def _normal_survival(t: ArrayLike, deviation: float) -> Array:
    from scipy.special import erfc

    return erfc(_size(t) / (deviation * math.sqrt(2)))


def _normal_density(t: ArrayLike, deviation: float) -> Array:
    return np.exp(-((_size(t) / deviation) ** 2) / 2) / (deviation * math.sqrt(2 * math.pi))


def _require_between(key: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise InputError(f"{key} = {value:g} is not allowed; it must be from {low:g} to {high:g}")
