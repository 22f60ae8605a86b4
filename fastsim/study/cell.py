"""One estimator at one point of its grid."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim.losses import Loss
from fastsim.model.covariance import Covariance
from fastsim.model.entries import Entries
from fastsim.model.noise import NoiseLaw
from fastsim.penalties import Penalty, Shrinkage, shrinkage_of
from fastsim.study.values import Scalar


@dataclass(frozen=True, eq=False)
class Cell:
    """Everything needed to simulate or predict one cell. Its arrays are shared and read-only.

    `point` holds the swept keys and `settings` every key, as a study file names them. `delta` is
    β* − center, `clip` is τₙ where draws are clipped and otherwise infinite, `variance` is σₙ², and
    `lam` is the λ in force, which is 0 without a penalty.
    """

    estimator: str
    point: dict[str, Scalar]
    settings: dict[str, Any] = field(repr=False)
    model_keys: frozenset[str] = field(repr=False)
    n: int
    p: int
    entries: Entries
    entries_df: float | None
    covariance: Covariance
    beta: NDArray[np.float64] = field(repr=False)
    prior: NDArray[np.float64] = field(repr=False)
    center: NDArray[np.float64] = field(repr=False)
    delta: NDArray[np.float64] = field(repr=False)
    centered_at: str
    law: NoiseLaw
    clip: float
    scale: float
    variance: float
    loss: Loss
    penalty: Penalty | None
    lam: float
    solver: str
    intercept: bool

    @property
    def shrinkage(self) -> Shrinkage:
        """λR as a member of the family of penalties."""
        return shrinkage_of(self.penalty, self.lam)

    @property
    def model_point(self) -> tuple[Any, ...]:
        """The swept values of the design, the signal and the noise."""
        return tuple(value for key, value in self.point.items() if key in self.model_keys)

    def describe(self) -> dict[str, Any]:
        """The cell in plain scalars, enough to analyse its results without its classes.

        A key that does not apply is None. `tail_index` and `variance` may be infinite.
        """
        shrinkage = self.shrinkage
        return {
            "estimator": self.estimator,
            "n": self.n,
            "p": self.p,
            "gamma": self.settings.get("gamma", self.p / self.n),
            "covariance": self.settings["covariance"],
            "rho": self.settings.get("rho"),
            "entries": self.entries.name,
            "entries_df": self.entries_df,
            **{key: self.settings[key] for key in ("density", "norm", "values", "prior_distance")},
            "law": self.law.name,
            **self.law.parameters,
            "tail_index": self.law.tail_index,
            "winsorized": math.isfinite(self.clip),
            "scale": self.scale,
            "variance": self.variance,
            "loss": self.loss.name,
            **self.loss.parameters,
            "growth": self.loss.growth,
            "penalty": self.penalty.name if self.penalty else "none",
            **(self.penalty.parameters if self.penalty else {}),
            "l1": shrinkage.l1,
            "l2": shrinkage.l2,
            "lam": self.lam,
            "lam_tilde": self.settings.get("lam_tilde"),
            "center": self.centered_at,
            "solver": self.solver,
            "intercept": self.intercept,
        }
