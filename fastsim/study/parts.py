"""The typed parts of a study. Each checks its fields and puts them in canonical form."""

import dataclasses
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastsim.errors import InputError
from fastsim.losses import Loss
from fastsim.losses.checks import check_loss
from fastsim.model.entries import ENTRIES
from fastsim.model.noise import LAWS, NoiseLaw
from fastsim.penalties import Penalty, check_penalty
from fastsim.study import limits
from fastsim.study.matrices import checked_covariance, read_covariance
from fastsim.study.values import (
    Fixed,
    Grid,
    Numbers,
    Words,
    choice,
    choices,
    flag,
    is_list,
    points_of,
    refusal,
    show,
)

COVARIANCES = ("identity", "ar1", "equicorrelated", "file")

NUMBERS = {
    "n": Numbers(1, limits.ROWS, whole=True),
    "p": Numbers(1, limits.COLUMNS, whole=True),
    "gamma": Numbers(0, limits.COLUMNS, strict=True),
    "rho": Numbers(-1, 1, strict=True),
    "entries_df": Numbers(2, 1e6, strict=True),
    "rows_df": Numbers(2, 1e6, strict=True),
    "density": Numbers(0, 1),
    "norm": Numbers(0, 1e12),
    "prior_distance": Numbers(0, 1e12),
    "scale": Numbers(1e-12, 1e12),
    "variance": Numbers(1e-24, 1e24),
    "snr": Numbers(1e-24, 1e24),
    "folds": Numbers(2, limits.ROWS, whole=True),
    "lam": Numbers(0, 1e30),
    "lam_tilde": Numbers(0, 1e30),
}

_COEFFICIENT = Numbers(-1e12, 1e12)


class Part:
    """One table of a study. Any number in it may be a grid."""

    def settings(self) -> dict[str, Any]:
        """The table in canonical form: defaults filled in, grids as sorted tuples.

        The order of the keys is the order of the study's axes.
        """
        table: dict[str, Any] = {}
        for key, value in vars(self).items():
            if isinstance(value, NoiseLaw | Loss | Penalty):
                table |= {key: value.name, **value.parameters}
            elif value is not None:
                table[key] = value
        return table

    def _set(self, **fields: Any) -> None:
        vars(self).update(fields)

    def _check_numbers(self) -> None:
        given = {key: value for key, value in vars(self).items() if value is not None}
        self._set(**{key: NUMBERS[key].grid(key, given[key]) for key in given if key in NUMBERS})

    def _require(self, *keys: str, when: bool = True, reason: str = "") -> None:
        """Exactly one of the keys must be given when the condition holds, and none otherwise."""
        given = [key for key in keys if getattr(self, key) is not None]
        if given and not when:
            raise InputError(f"{given[0]} applies only with {reason}")
        if len(given) > 1:
            raise InputError(f"give {' or '.join(given[:2])}, not both")
        if when and not given:
            raise InputError(f"{' or '.join(keys)} is needed{reason and ' with ' + reason}")


@dataclass(frozen=True, eq=False)
class Design(Part):
    """The n × p matrix X = ZΣ^½. Give `p`, or `gamma` for p = round(gamma·n).

    `covariance` is "identity", "ar1" or "equicorrelated" with `rho`, "file" with `path`, or an
    array: a matrix, or a vector of eigenvalues. `entries` is the law of Z, always with unit
    variance: "gaussian", "rademacher", "uniform", or "student_t" with `entries_df`. `rows_df` makes
    each row multivariate t, with the same covariance.
    """

    n: Grid
    p: Grid | None = None
    gamma: Grid | None = None
    covariance: str | ArrayLike = "identity"
    rho: Grid | None = None
    path: str | PathLike[str] | None = None
    entries: Words = "gaussian"
    entries_df: Grid | None = None
    rows_df: Grid | None = None

    def __post_init__(self) -> None:
        self._require("n")
        self._require("p", "gamma")
        self._check_numbers()
        self._set(entries=choices("entries", self.entries, tuple(ENTRIES)))
        heavy = any(ENTRIES[name].heavy_tailed for name in points_of(self.entries))
        self._require("entries_df", when=heavy, reason='entries = "student_t"')
        if self.rows_df is not None and points_of(self.entries) != ("gaussian",):
            raise InputError('rows_df makes multivariate-t rows, which need entries = "gaussian"')
        self._check_covariance()

    @property
    def array(self) -> np.ndarray | None:
        """The covariance that was given as a file or an array, if one was."""
        return self.covariance if isinstance(self.covariance, np.ndarray) else None

    def settings(self) -> dict[str, Any]:
        return super().settings() | ({} if self.array is None else {"covariance": "file"})

    def _check_covariance(self) -> None:
        named = not hasattr(self.covariance, "__len__") or isinstance(self.covariance, str)
        kind = choice("covariance", self.covariance, COVARIANCES) if named else None
        needs_rho = kind in ("ar1", "equicorrelated")
        owners = show(kind) if needs_rho else '"ar1" or "equicorrelated"'
        self._require("rho", when=needs_rho, reason=f"covariance = {owners}")
        self._require("path", when=kind == "file", reason='covariance = "file"')
        if self.path is not None:
            # The contents identify a study, not the place that they came from.
            self._set(covariance=read_covariance(self.path), path=None)
        else:
            self._set(covariance=kind or checked_covariance(self.covariance))


@dataclass(frozen=True)
class Signal(Part):
    """β* and the prior β₀, drawn once per p from the study's seed, and an `intercept` added to y.

    A share `density` (0.1) of β* is non-zero, at least one coefficient, with "gaussian" or
    "constant" `values` and Euclidean `norm` (1). In place of those three, `beta` gives the leading
    coefficients, and the rest are zero. β₀ lies `prior_distance` away in a random direction.
    """

    density: Grid | None = None
    norm: Grid | None = None
    values: str | None = None
    prior_distance: Grid = 1.0
    beta: ArrayLike | None = None
    intercept: Grid = 0.0

    def __post_init__(self) -> None:
        for key, default in {"density": 0.1, "norm": 1.0, "values": "gaussian"}.items():
            if self.beta is None and getattr(self, key) is None:
                self._set(**{key: default})
            self._require("beta", key)
        self._require("prior_distance")
        self._check_numbers()
        self._set(intercept=_COEFFICIENT.grid("intercept", self.intercept))
        if self.beta is None:
            self._set(values=choice("values", self.values, ("gaussian", "constant")))
        else:
            self._set(beta=_leading_coefficients(self.beta))

    def settings(self) -> dict[str, Any]:
        """`intercept` is a key of estimators and a metric too, so here it is `true_intercept`."""
        table = super().settings()
        offset = table.pop("intercept")
        return table | ({"true_intercept": offset} if offset else {})


def _leading_coefficients(beta: Any) -> Fixed:
    if not is_list(beta) or not 0 < len(beta) <= limits.COLUMNS or any(map(is_list, beta)):
        raise refusal("beta", beta, "one list of coefficients, such as [3, 1.5, 0, 0, 2]")
    return Fixed(_COEFFICIENT.one("a coefficient of beta", value) for value in beta)


@dataclass(frozen=True)
class Noise(Part):
    """The noise s·w. Give the `scale` s (1 by default), the `variance` σₙ², or the `snr`.

    That is β*ᵀΣβ*/σₙ². `winsorize` clips w at ±n^(1/α) when the law's tail index α is below 2.
    """

    law: NoiseLaw
    winsorize: bool = False
    scale: Grid | None = None
    variance: Grid | None = None
    snr: Grid | None = None

    def __post_init__(self) -> None:
        if self.scale is None and self.variance is None and self.snr is None:
            self._set(scale=1.0)
        self._require("scale", "variance", "snr")
        self._check_numbers()
        self._set(law=checked_component("law", self.law, NoiseLaw, LAWS))
        self._set(winsorize=flag("winsorize", self.winsorize))


def at_point[Component: (NoiseLaw, Loss, Penalty)](
    component: Component, point: Mapping[str, Any]
) -> Component:
    """The law, loss or penalty with each of its parameters at one value."""
    return type(component)(**{key: point[key] for key in component.parameters})


def checked_component(key: str, component: Any, base: type, known: Mapping[str, type]) -> Any:
    """The law, loss or penalty with canonical grids, once it has passed at every point of them."""
    if not isinstance(component, base) or type(component) is base:
        examples = ", ".join(f"{kind.__name__}(…)" for kind in known.values())
        raise refusal(key, component, f"an object such as {examples}")
    grids = {
        spec.name: Numbers(whole=spec.type in (int, "int")).grid(
            spec.name, getattr(component, spec.name)
        )
        for spec in dataclasses.fields(component)  # type: ignore[arg-type]
    }
    axes = [points_of(grid) for grid in grids.values()]
    if math.prod(map(len, axes)) > limits.CELLS:
        raise InputError(f"the grids of {show(list(grids))} make over {limits.CELLS:,} cells")
    kind: Any = type(component)
    check: Any = check_loss if base is Loss else check_penalty if base is Penalty else kind.check
    for values in itertools.product(*axes):
        check(kind(*values))
    return kind(**grids)
