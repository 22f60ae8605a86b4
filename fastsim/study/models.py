"""The built-in model at each point of a study's grids."""

import functools
import itertools
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsim.errors import InputError
from fastsim.model.covariance import AR1, Covariance, Diagonal, Equicorrelated, Matrix
from fastsim.model.entries import ENTRIES
from fastsim.model.noise import NoiseLaw
from fastsim.model.signal import draw_coefficients
from fastsim.study import limits
from fastsim.study.cell import Model, Place
from fastsim.study.parts import NUMBERS, Design, Signal, at_point
from fastsim.study.values import points_of, swept

if TYPE_CHECKING:
    from fastsim.study.study import Study

_SIGNAL_KEYS = ("density", "norm", "values", "prior_distance", "beta")


class ModelMaker:
    """Makes models that share their covariances and signals."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._made: dict[Any, Model] = {}
        self._covariance = functools.cache(self._new_covariance)
        self._coefficients = functools.cache(functools.partial(draw_coefficients, study.seed))

    def at(self, place: Place) -> Model:
        """The model of the cell at this place."""
        if place.model_point not in self._made:
            own = {key: value for key, value in place.settings.items() if key in place.model_keys}
            self._made[place.model_point] = self._new_model(own)
        return self._made[place.model_point]

    def _new_model(self, settings: Mapping[str, Any]) -> Model:
        n, p = settings["n"], _columns(settings)
        signal = self._coefficients(p, *map(settings.get, _SIGNAL_KEYS))
        covariance = self._covariance(settings["covariance"], p, settings.get("rho"))
        law = at_point(self._study.noises[settings.get("noise")].law, settings)
        entries = ENTRIES[settings["entries"]]
        strength = float(covariance.quadratic(signal.beta)) if "snr" in settings else math.nan
        scale, variance = _noise_level(law, settings, strength)
        return Model(
            n=n,
            p=p,
            entries=entries,
            entries_df=settings["entries_df"] if entries.heavy_tailed else None,
            rows_df=settings.get("rows_df"),
            covariance=covariance,
            **signal._asdict(),
            true_intercept=settings.get("true_intercept", 0.0),
            law=law,
            clip=law.clip_level(n) if settings["winsorize"] else math.inf,
            scale=scale,
            variance=variance,
        )

    def _new_covariance(self, kind: str, p: int, rho: float | None) -> Covariance:
        if (array := self._study.covariance_array) is not None:
            return Diagonal(array) if array.ndim == 1 else Matrix(array)
        if not rho or (kind == "equicorrelated" and p == 1):
            return Diagonal(np.ones(p))
        if kind == "equicorrelated" and rho * (p - 1) <= -1:
            raise InputError(
                f"rho = {rho:g} is not allowed; {p} columns can all have one correlation only if "
                f"it is above {-1 / (p - 1):.3g}"
            )
        return AR1(p, rho) if kind == "ar1" else Equicorrelated(p, rho)


def check_model_size(design: Design, signal: Signal) -> None:
    """Refuse sizes past the limits, or a covariance or β that does not fit, before making any."""
    sizes = design.settings()
    key = "p" if "p" in sizes else "gamma"
    shapes = itertools.product(points_of(sizes["n"]), points_of(sizes[key]))
    widths = {_columns({"n": n, key: value}) for n, value in shapes}
    if design.array is not None and (wrong := widths - {len(design.array)}):
        raise InputError(
            f"the covariance is for p = {len(design.array)}, but the design has p = {min(wrong)}"
        )
    if (given := len(signal.settings().get("beta", ()))) > min(widths):
        raise InputError(f"beta lists {given:,} coefficients, but the design has p = {min(widths)}")
    signals = math.prod(map(len, swept(signal.settings()).values()))
    held = sum(widths) * max(signals, len(points_of(design.rho)))
    if held > limits.COLUMNS_IN_ALL:
        raise InputError(
            f"p adds up to {held:,} over the sweep's signals and covariances; the limit is "
            f"{limits.COLUMNS_IN_ALL:,}, so split the study"
        )


def _columns(settings: Mapping[str, Any]) -> int:
    if "p" in settings:
        return settings["p"]
    n, gamma = settings["n"], settings["gamma"]
    p = round(gamma * n)
    if not 1 <= p <= limits.COLUMNS:
        raise InputError(
            f"gamma = {gamma:g} with n = {n} gives p = {p}; it must be from 1 to {limits.COLUMNS:,}"
        )
    return p


def _noise_level(law: NoiseLaw, settings: Mapping[str, Any], signal: float) -> tuple[float, float]:
    """The scale s and the variance σₙ², from whichever key was given. `signal` is β*ᵀΣβ*."""
    unit_variance = law.effective_variance(settings["n"])
    if "scale" in settings:
        return settings["scale"], settings["scale"] ** 2 * unit_variance
    key = "snr" if "snr" in settings else "variance"
    if math.isinf(unit_variance):
        raise InputError(
            f"{key} needs a finite σₙ², which {law.name} noise of tail index 2 does not have; "
            "use scale"
        )
    variance = signal / settings["snr"] if key == "snr" else settings["variance"]
    if not NUMBERS["variance"].low <= variance <= NUMBERS["variance"].high:
        raise InputError(
            f"snr = {settings['snr']:g} with β*ᵀΣβ* = {signal:.3g} gives the noise a variance of "
            f"{variance:.3g}, which must be {NUMBERS['variance']}; use scale"
        )
    return math.sqrt(variance / unit_variance), variance
