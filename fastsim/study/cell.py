"""One estimator at one point of its grid."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.losses import Loss
from fastsim.model.covariance import Covariance, Diagonal, Equicorrelated
from fastsim.model.entries import Entries
from fastsim.model.noise import NoiseLaw
from fastsim.model.signal import origin
from fastsim.penalties import ConcavePenalty, Penalty, Shrinkage, shrinkage_of
from fastsim.study.estimator import Estimator
from fastsim.study.functions import Data, Procedure
from fastsim.study.parts import at_point
from fastsim.study.values import Scalar

# Every description has these keys, which are None where they do not apply, and any parameters of
# its law, loss and penalty.
_MODEL_KEYS = (
    "n p gamma covariance rho entries entries_df rows_df density norm values prior_distance "
    "true_intercept noise law tail_index winsorized scale variance snr data"
)
_METHOD_KEYS = "loss growth penalty l1 l2 lam lam_tilde center solver intercept select procedure"
DESCRIBED = ["estimator", *_MODEL_KEYS.split(), *_METHOD_KEYS.split()]
LARGEST_CHEAP_ROTATION = 500
_AS_SET = ("covariance", "rho", "density", "norm", "values", "prior_distance", "noise", "snr")


@dataclass(frozen=True, eq=False)
class Place:
    """`point` holds a cell's swept keys and `settings` every key, by their names in a file."""

    estimator: str
    point: dict[str, Scalar]
    settings: dict[str, Any] = field(repr=False)
    model_keys: frozenset[str] = field(repr=False)

    @property
    def model_point(self) -> tuple[Any, ...]:
        """The swept keys that bear on the data, with their values."""
        return tuple(item for item in self.point.items() if item[0] in self.model_keys)


@dataclass(frozen=True, eq=False)
class Model:
    """One point of a built-in model, y = true_intercept + Xβ* + noise. Its arrays are read-only.

    `clip` is τₙ where draws are clipped and otherwise infinite, and `variance` is σₙ².
    """

    n: int
    p: int
    entries: Entries
    entries_df: float | None
    rows_df: float | None
    covariance: Covariance
    beta: NDArray[np.float64] = field(repr=False)
    prior: NDArray[np.float64] = field(repr=False)
    prior_error: NDArray[np.float64] = field(repr=False)
    true_intercept: float
    law: NoiseLaw
    clip: float
    scale: float
    variance: float

    def describe_model(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Its part of a cell's description."""
        return {
            **{key: settings.get(key) for key in _AS_SET},
            "n": self.n,
            "p": self.p,
            "gamma": settings.get("gamma", self.p / self.n),
            "entries": self.entries.name,
            "entries_df": self.entries_df,
            "rows_df": self.rows_df,
            "true_intercept": self.true_intercept,
            "law": self.law.name,
            **self.law.parameters,
            "tail_index": self.law.tail_index,
            "winsorized": math.isfinite(self.clip),
            "scale": self.scale,
            "variance": self.variance,
        }


class DataPoint(NamedTuple):
    """The user's data at one point of its grid, with the shape of its first draw."""

    data: Data
    n: int
    p: int

    def describe_model(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Its part of a cell's description."""
        return {"n": self.n, "p": self.p, "gamma": self.p / self.n, "data": self.data.name}


@dataclass(frozen=True, eq=False)
class Cell(Model, Place):
    """A built-in estimator with all its values fixed, in a built-in model: what theory predicts.

    `method` is the estimator with its grids, and `chosen` the values that theory picked from them.
    `delta` is β* − center, and `lam` is the λ in force, which is 0 without a penalty.
    """

    method: Estimator = field(repr=False)
    chosen: dict[str, float]
    center: NDArray[np.float64] = field(repr=False)
    delta: NDArray[np.float64] = field(repr=False)
    centered_at: str
    loss: Loss
    penalty: Penalty | None
    lam: float
    solver: str
    intercept: bool

    @classmethod
    def of(cls, place: Place, model: Model, method: Estimator, chosen: Mapping[str, float]) -> Cell:
        """The estimator at this place, with the `chosen` values for any candidates."""
        settings: dict[str, Any] = place.settings | dict(chosen)
        adaptive, transfer = "lam_tilde" in settings, method.center == "prior"
        return cls(
            **_fields(Place, replace(place, settings=settings)),
            **_fields(Model, model),
            method=method,
            chosen=dict(chosen),
            center=model.prior if transfer else origin(model.p),
            delta=model.prior_error if transfer else model.beta,
            centered_at=method.center,
            loss=at_point(method.loss, settings),
            penalty=at_point(method.penalty, settings) if method.penalty else None,
            lam=settings["lam_tilde"] * model.variance if adaptive else settings.get("lam", 0.0),
            solver=settings["solver"],
            intercept=method.intercept,
        )

    @property
    def model(self) -> Model:
        """Where its data come from."""
        return self

    @property
    def shrinkage(self) -> Shrinkage:
        """λR as a member of the family of penalties; for a concave one, its first lasso."""
        return shrinkage_of(self.penalty, self.lam)

    @property
    def selects(self) -> bool:
        """Whether its fits may set coefficients to zero."""
        return self.shrinkage.selects

    @property
    def has_cheap_coordinates(self) -> bool:
        """Whether a fit in Σ's eigenbasis can be rotated back in a small share of its own time."""
        return self.p <= LARGEST_CHEAP_ROTATION or isinstance(
            self.covariance, Diagonal | Equicorrelated
        )

    @property
    def is_concave(self) -> bool:
        """Whether a concave penalty is in force."""
        return isinstance(self.penalty, ConcavePenalty) and self.lam > 0

    def describe(self) -> dict[str, Any]:
        """The cell in plain scalars, enough to analyse its results without its classes.

        `tail_index` and `variance` may be infinite.
        """
        return {
            **dict.fromkeys(DESCRIBED),
            "estimator": self.estimator,
            **self.describe_model(self.settings),
            "loss": self.loss.name,
            **self.loss.parameters,
            "growth": self.loss.growth,
            "penalty": self.penalty.name if self.penalty else "none",
            **(self.penalty.parameters if self.penalty else {}),
            "l1": self.shrinkage.l1,
            "l2": self.shrinkage.l2,
            "lam": self.lam,
            "lam_tilde": self.settings.get("lam_tilde"),
            "center": self.centered_at,
            "solver": self.solver,
            "intercept": self.intercept,
            "select": self.method.select,
        }


@dataclass(frozen=True, eq=False)
class CustomCell(Place):
    """Any other cell: with the user's own estimator or data, or a rule that chooses its values."""

    model: Model | DataPoint
    method: Estimator | Procedure = field(repr=False)
    has_cheap_coordinates: ClassVar[bool] = True

    @property
    def n(self) -> int:
        """The rows of X."""
        return self.model.n

    @property
    def p(self) -> int:
        """The columns of X."""
        return self.model.p

    @property
    def intercept(self) -> bool:
        """Whether its fits may have one."""
        return (
            self.method.is_object if isinstance(self.method, Procedure) else self.method.intercept
        )

    @cached_property
    def selects(self) -> bool:
        """Whether its fits may set coefficients to zero."""
        if isinstance(self.method, Procedure):
            return True
        families = self.method.at(self.point).families()
        return any(shrinkage_of(penalty, 1.0).selects for _, _, penalty in families)

    @cached_property
    def center(self) -> NDArray[np.float64]:
        """Where its penalty is centred."""
        transfer = isinstance(self.method, Estimator) and self.method.center == "prior"
        return self.model.prior if transfer and isinstance(self.model, Model) else origin(self.p)

    def describe(self) -> dict[str, Any]:
        """As `Cell.describe`. A key that a rule chooses is None, and `growth` is the greatest.

        Where λ is left to the rule, `l1` and `l2` are those of λ = 1, and otherwise the least.
        """
        common = {**dict.fromkeys(DESCRIBED), "estimator": self.estimator}
        common |= self.model.describe_model(self.settings) | {"intercept": self.intercept}
        if isinstance(self.method, Procedure):
            return common | {"procedure": self.method.name}
        method = self.method.at(self.point)
        _, losses, penalties = zip(*method.families(), strict=True)
        lam = min(self.lams or [1.0])
        l1, l2, _ = zip(*(shrinkage_of(penalty, lam) for penalty in penalties), strict=True)
        common |= {"penalty": "none", "lam": lam} | method.settings()
        common |= {"growth": max(loss.growth for loss in losses), "l1": min(l1), "l2": min(l2)}
        return common | dict.fromkeys(method.chosen_keys) | {"default_lams": method.finds_lams}

    @property
    def lams(self) -> list[float] | None:
        """The values of λ that it may take, or None if a rule is to find them."""
        if isinstance(self.method, Procedure) or self.method.finds_lams:
            return None
        if "lam_tilde" in self.settings and isinstance(self.model, Model):
            return (np.atleast_1d(self.settings["lam_tilde"]) * self.model.variance).tolist()
        return np.atleast_1d(self.settings.get("lam", 0.0)).tolist()


AnyCell = Cell | CustomCell


def _fields(kind: Any, part: Any) -> dict[str, Any]:
    return {spec.name: getattr(part, spec.name) for spec in fields(kind)}
