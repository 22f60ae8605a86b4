"""Crosses a study's grids into cells."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsim.errors import InputError
from fastsim.model.covariance import AR1, Covariance, Diagonal, Matrix, read_only
from fastsim.model.entries import ENTRIES
from fastsim.model.noise import NoiseLaw
from fastsim.model.signal import draw_coefficients
from fastsim.study import limits
from fastsim.study.cell import Cell
from fastsim.study.parts import at_point
from fastsim.study.values import located, points_of, show

if TYPE_CHECKING:
    from fastsim.study.study import Study

SIGNAL_KEYS = ("density", "norm", "values", "prior_distance")


def swept(settings: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
    """The keys that hold grids."""
    return {key: value for key, value in settings.items() if isinstance(value, tuple)}


def cells_of(study: "Study") -> tuple[Cell, ...]:
    """Every cell: estimators by name, and each one's points in C order over its axes."""
    _check_size(study)
    maker = _CellMaker(study)
    return tuple(cell for name in study.estimators for cell in maker.cells(name))


class _CellMaker:
    """Makes cells that share their covariances and signals."""

    def __init__(self, study: "Study") -> None:
        self.study = study
        self.model_keys = frozenset(study.model_settings())
        self.covariance = functools.cache(self._covariance)
        self.coefficients = functools.cache(functools.partial(draw_coefficients, study.seed))
        self.origin = functools.cache(lambda p: read_only(np.zeros(p)))

    def cells(self, name: str) -> Iterator[Cell]:
        settings = self.study.settings(name)
        axes = swept(settings)
        with located(f"estimator {show(name)}"):
            for values in itertools.product(*axes.values()):
                point = dict(zip(axes, values, strict=True))
                yield _identified(self._cell(name, point, settings | point))

    def _cell(self, name: str, point: dict[str, Any], settings: dict[str, Any]) -> Cell:
        estimator = self.study.estimators[name]
        n, p = settings["n"], _columns(settings)
        signal = self.coefficients(p, *(settings[key] for key in SIGNAL_KEYS))
        transfer = estimator.center == "prior"
        law = at_point(self.study.noise.law, settings)
        entries = ENTRIES[settings["entries"]]
        scale, variance = _noise_level(law, settings)
        return Cell(
            estimator=name,
            point=point,
            settings=settings,
            model_keys=self.model_keys,
            n=n,
            p=p,
            entries=entries,
            entries_df=settings["entries_df"] if entries.heavy_tailed else None,
            covariance=self.covariance(p, settings.get("rho")),
            beta=signal.beta,
            prior=signal.prior,
            center=signal.prior if transfer else self.origin(p),
            delta=signal.prior_error if transfer else signal.beta,
            centered_at=estimator.center,
            law=law,
            clip=law.clip_level(n) if settings["winsorize"] else math.inf,
            scale=scale,
            variance=variance,
            loss=at_point(estimator.loss, settings),
            penalty=at_point(estimator.penalty, settings) if estimator.penalty else None,
            lam=settings["lam_tilde"] * variance
            if "lam_tilde" in settings
            else settings.get("lam", 0.0),
            solver=settings["solver"],
            intercept=estimator.intercept,
        )

    def _covariance(self, p: int, rho: float | None) -> Covariance:
        array = self.study.design.array
        if array is None:
            return AR1(p, rho) if rho else Diagonal(np.ones(p))
        return Diagonal(array) if array.ndim == 1 else Matrix(array)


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


def _noise_level(law: NoiseLaw, settings: Mapping[str, Any]) -> tuple[float, float]:
    """The scale s and the variance σₙ², whichever of them was given."""
    unit_variance = law.effective_variance(settings["n"])
    for key, instead in (("variance", "scale"), ("lam_tilde", "lam")):
        if key in settings and math.isinf(unit_variance):
            raise InputError(
                f"{key} needs a finite σₙ², which {law.name} noise of tail index 2 does not have; "
                f"use {instead}"
            )
    if "variance" in settings:
        return math.sqrt(settings["variance"] / unit_variance), settings["variance"]
    return settings["scale"], settings["scale"] ** 2 * unit_variance


def _identified(cell: Cell) -> Cell:
    """The cell, unless its coefficients would depend on which solver found them."""
    covariance, shrinkage = cell.covariance, cell.shrinkage
    if shrinkage.l2 > 0:
        return cell
    if shrinkage.l1 == 0 and covariance.rank < cell.p:
        raise InputError(
            f"the covariance is singular (rank {covariance.rank} at p = {cell.p}), so there is no "
            'unique fit without a penalty; use penalty = "ridge" with lam above 0, or drop the '
            "redundant columns"
        )
    if shrinkage.l1 > 0 and covariance.has_ties(shrinkage.group_size):
        tied = "columns" if shrinkage.group_size == 1 else "groups"
        raise InputError(
            f"the covariance is singular, with {tied} that repeat or average others, so this "
            'penalty has no unique fit; use penalty = "ridge", or "elastic_net" with l1_ratio '
            f"below 1, or drop the redundant {tied}"
        )
    if cell.p + cell.intercept > cell.n and cell.lam == 0 and not cell.loss.quadratic:
        raise InputError(
            f"{cell.loss.name} loss has no unique fit at p = {cell.p}"
            f"{' and an intercept' * cell.intercept} > n = {cell.n} without a penalty; add one "
            "with lam above 0, or use squared loss for the minimum-norm fit"
        )
    return cell


def _check_size(study: "Study") -> None:
    """Refuse a grid past the limits, or a covariance that does not fit it, before making either."""
    count = sum(math.prod(map(len, study.axes(name).values())) for name in study.estimators)
    if count > limits.CELLS:
        raise InputError(f"the grids cross into {count:,} cells; the limit is {limits.CELLS:,}")
    design = study.design.settings()
    key = "p" if "p" in design else "gamma"
    shapes = itertools.product(points_of(design["n"]), points_of(design[key]))
    widths = {_columns({"n": n, key: value}) for n, value in shapes}
    array = study.design.array
    if array is not None and (wrong := widths - {len(array)}):
        raise InputError(
            f"the covariance is for p = {len(array)}, but the design has p = {min(wrong)}"
        )
    signals = math.prod(map(len, swept(study.signal.settings()).values()))
    held = sum(widths) * max(signals, len(points_of(study.design.rho)))
    if held > limits.COLUMNS_IN_ALL:
        raise InputError(
            f"p adds up to {held:,} over the sweep's signals and covariances; the limit is "
            f"{limits.COLUMNS_IN_ALL:,}, so split the study"
        )
