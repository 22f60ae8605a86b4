"""Penalties that shrink a large coefficient less than a small one: SCAD, MCP and users' own."""

import dataclasses
import itertools
import re
from typing import dataclass_transform

from fastsim.errors import InputError
from fastsim.penalties.family import PENALTIES, Penalty, Shrinkage

_LAMS = (0.003, 1.0, 70.0)
_SIZES = [0.0, *(1.3**power for power in range(-26, 40))]


@dataclass_transform(frozen_default=True)
class ConcavePenalty(Penalty):
    """The sum, over the coefficients, of a concave and rising function of their sizes.

    A subclass lists its parameters as annotated fields and defines `value` and `slope` for one
    size, in the Python that Numba compiles. The slope must start at `lam`, as the lasso's does.
    Defining the class registers it under its `name`, which defaults to its own in snake case.
    """

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True)(cls)
        if "name" not in vars(cls):
            cls.name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        if cls.name == "none" or (cls.name in PENALTIES and PENALTIES[cls.name].is_built_in()):
            raise InputError(f"{cls.name!r} is a built-in penalty; give your class another name")
        PENALTIES[cls.name] = cls

    def value(self, size: float, lam: float) -> float:
        """The penalty on a coefficient of this size."""
        raise NotImplementedError

    def slope(self, size: float, lam: float) -> float:
        """The derivative of `value` in the size."""
        raise NotImplementedError

    def shrinkage(self, lam: float) -> Shrinkage:
        """The lasso from which a fit starts."""
        return Shrinkage(l1=float(lam), l2=0.0)

    def fingerprint(self) -> list[str]:
        """The slope at fixed sizes, which changes when a user edits the mathematics."""
        return [f"{self.slope(lam * size, lam):.10g}" for lam in _LAMS for size in _SIZES]


class SCAD(ConcavePenalty):
    """Fan and Li's: the slope is lam up to lam, and falls to zero at `concavity`·lam."""

    concavity: float = 3.7

    def value(self, size: float, lam: float) -> float:
        held = min(size, self.concavity * lam)
        return lam * held - max(held - lam, 0.0) ** 2 / (2 * (self.concavity - 1))

    def slope(self, size: float, lam: float) -> float:
        return min(lam, max(self.concavity * lam - size, 0.0) / (self.concavity - 1))

    def check(self) -> None:
        _require_concavity(self.concavity, 2)


class MCP(ConcavePenalty):
    """Zhang's: the slope falls from lam at zero to zero at `concavity`·lam."""

    concavity: float = 3.0

    def value(self, size: float, lam: float) -> float:
        held = min(size, self.concavity * lam)
        return lam * held - held * held / (2 * self.concavity)

    def slope(self, size: float, lam: float) -> float:
        return max(lam - size / self.concavity, 0.0)

    def check(self) -> None:
        _require_concavity(self.concavity, 1)


def check_penalty(penalty: Penalty) -> None:
    """Raise `InputError` unless the parameters are in range and a user's penalty is concave."""
    penalty.check()
    if isinstance(penalty, ConcavePenalty) and not penalty.is_built_in():
        try:
            flaw = next(filter(None, (_flaw(penalty, lam) for lam in _LAMS)), "")
        except NotImplementedError:
            flaw = "it must define both value and slope"
        except (ArithmeticError, TypeError, ValueError) as error:
            flaw = f"value and slope must take any size from 0 and lam, but raised {error!r}"
        if flaw:
            raise InputError(f"the penalty {penalty!r} cannot be used: {flaw}")


def _require_concavity(concavity: float, least: float) -> None:
    if not least < concavity <= 1e12:
        raise InputError(
            f"concavity = {concavity:g} is not allowed; it must be above {least} and at most 1e12"
        )


def _flaw(penalty: ConcavePenalty, lam: float) -> str:
    if not (abs(penalty.slope(0.0, lam) - lam) <= 1e-9 * lam and penalty.value(0.0, lam) == 0):
        return "at size 0 its value must be 0 and its slope must be lam"
    for low, high in itertools.pairwise(lam * size for size in _SIZES):
        most, least, slack = penalty.slope(low, lam), penalty.slope(high, lam), 1e-7 * lam
        if not 0 <= least <= most + slack:
            return f"it must be concave and never fall, but is not so from {low:.3g} to {high:.3g}"
        chord = (penalty.value(high, lam) - penalty.value(low, lam)) / (high - low)
        if not least - slack <= chord <= most + slack:
            return f"its slope is not that of its value between {low:.3g} and {high:.3g}"
    return ""
