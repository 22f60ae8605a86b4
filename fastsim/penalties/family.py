"""The convex penalties, each a member of one family that solvers and theory treat once."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from fastsim.errors import InputError


class Shrinkage(NamedTuple):
    """λR(b) = l1·Σ_g √m_g ‖b_g‖ + l2·‖b‖²/2, over consecutive groups of `group_size`.

    m_g is the size of group g; the last is smaller when `group_size` does not divide p.
    """

    l1: float
    l2: float
    group_size: int = 1

    @property
    def selects(self) -> bool:
        """Whether it has corners, and so sets coefficients to zero."""
        return self.l1 > 0

    @property
    def is_curved(self) -> bool:
        """Whether it has a ridge term."""
        return self.l2 > 0

    @property
    def is_absent(self) -> bool:
        """Whether there is no penalty at all."""
        return self.l1 == self.l2 == 0


@dataclass(frozen=True)
class Penalty:
    """A penalty R on the distance of the coefficients from their centre."""

    name: ClassVar[str]

    def shrinkage(self, lam: float) -> Shrinkage:
        """lam·R as a member of the family."""
        raise NotImplementedError

    def check(self) -> None:
        """Raise `InputError` if a parameter is out of range; each is one finite number by now."""

    @property
    def parameters(self) -> dict[str, Any]:
        """The fields by name; in a study each may be a grid."""
        return dict(vars(self))

    @classmethod
    def is_built_in(cls) -> bool:
        """Whether the class ships with fastsim."""
        return cls.__module__.startswith("fastsim.penalties.")


@dataclass(frozen=True)
class Ridge(Penalty):
    """‖b‖²/2."""

    name = "ridge"

    def shrinkage(self, lam: float) -> Shrinkage:
        return Shrinkage(l1=0.0, l2=float(lam))


@dataclass(frozen=True)
class Lasso(Penalty):
    """‖b‖₁."""

    name = "lasso"

    def shrinkage(self, lam: float) -> Shrinkage:
        return Shrinkage(l1=float(lam), l2=0.0)


@dataclass(frozen=True)
class ElasticNet(Penalty):
    """a‖b‖₁ + (1 − a)‖b‖²/2, with a the `l1_ratio`."""

    name = "elastic_net"
    l1_ratio: float

    def shrinkage(self, lam: float) -> Shrinkage:
        return Shrinkage(l1=float(lam * self.l1_ratio), l2=float(lam * (1 - self.l1_ratio)))

    def check(self) -> None:
        if not 0 <= self.l1_ratio <= 1:
            raise InputError(f"l1_ratio = {self.l1_ratio:g} is not allowed; it must be from 0 to 1")


@dataclass(frozen=True)
class GroupLasso(Penalty):
    """Σ_g √m_g ‖b_g‖ over consecutive groups of `group_size` coefficients."""

    name = "group_lasso"
    group_size: int

    def shrinkage(self, lam: float) -> Shrinkage:
        return Shrinkage(l1=float(lam), l2=0.0, group_size=int(self.group_size))

    def check(self) -> None:
        if self.group_size < 1 or self.group_size != int(self.group_size):
            raise InputError(
                f"group_size = {self.group_size:g} is not allowed; it must be a whole number from 1"
            )


PENALTIES: dict[str, type[Penalty]] = {
    penalty.name: penalty for penalty in (Ridge, Lasso, ElasticNet, GroupLasso)
}


def shrinkage_of(penalty: Penalty | None, lam: float) -> Shrinkage:
    """lam·R, where no penalty is the family's zero."""
    return Shrinkage(0.0, 0.0) if penalty is None else penalty.shrinkage(lam)
