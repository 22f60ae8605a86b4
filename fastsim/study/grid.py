"""Crosses a study's grids into cells."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from fastsim.errors import InputError
from fastsim.study import limits
from fastsim.study.cell import AnyCell, Cell, CustomCell, DataPoint, Model, Place
from fastsim.study.estimator import Estimator
from fastsim.study.functions import Procedure
from fastsim.study.models import ModelMaker, check_model_size
from fastsim.study.requirements import check_fits
from fastsim.study.samples import borrowed_generators, draw_data_set
from fastsim.study.values import located, show, swept

if TYPE_CHECKING:
    from fastsim.study.study import Study


def cells_of(study: Study) -> tuple[AnyCell, ...]:
    """Every cell: estimators by name, and each one's points in C order over its axes."""
    count = sum(
        math.prod(map(len, _axes(settings, method).values()))
        for method in study.methods.values()
        for settings in _settings(study, method)
    )
    if count > limits.CELLS:
        raise InputError(f"the grids cross into {count:,} cells; the limit is {limits.CELLS:,}")
    if study.design and study.signal:
        check_model_size(study.design, study.signal)
    maker = _CellMaker(study)
    return tuple(cell for name in study.methods for cell in maker.cells(name))


def axes_of(study: Study, estimator: str) -> dict[str, tuple[Any, ...]]:
    """The keys that any of the estimator's cells sweeps, with their sorted values."""
    method, values = study.methods[estimator], dict[str, set[Any]]()
    for settings in _settings(study, method):
        for key, grid in _axes(settings, method).items():
            values.setdefault(key, set()).update(grid)
    keys = sorted(values, key=lambda key: key in method.settings())
    return {key: tuple(sorted(values[key])) for key in keys}


def _settings(study: Study, method: Estimator | Procedure) -> list[dict[str, Any]]:
    """Every key that bears on an estimator's cells, under each of the noises."""
    return [model | method.settings() for model in study.model_settings()]


def _axes(settings: Mapping[str, Any], method: Estimator | Procedure) -> dict[str, tuple[Any, ...]]:
    candidates = method.candidate_grids if isinstance(method, Estimator) else {}
    return {key: grid for key, grid in swept(settings).items() if key not in candidates}


class _CellMaker:
    """Makes cells that share their models."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.model_keys = frozenset().union(*study.model_settings())
        self.models = ModelMaker(study)
        self.data_point = functools.cache(self._data_point)

    def cells(self, name: str) -> Iterator[AnyCell]:
        method = self.study.methods[name]
        for settings in _settings(self.study, method):
            axes = _axes(settings, method)
            for values in itertools.product(*axes.values()):
                point = dict(zip(axes, values, strict=True))
                place = Place(name, point, settings | point, self.model_keys)
                model = self.data_point(place.model_point) or self.models.at(place)
                with located(f"estimator {show(name)}"):
                    yield _cell(place, model, method)

    def _data_point(self, point: tuple[Any, ...]) -> DataPoint | None:
        if self.study.data is None:
            return None
        with borrowed_generators():
            first = draw_data_set(self.study.data, dict(point), self.study.seed, 0)
        return DataPoint(self.study.data, *first.X.shape)


def _cell(place: Place, model: Model | DataPoint, method: Estimator | Procedure) -> AnyCell:
    cell: AnyCell
    if isinstance(model, Model) and isinstance(method, Estimator) and not method.select:
        cell = Cell.of(place, model, method, {})
    else:
        cell = CustomCell(**vars(place), model=model, method=method)
    check_fits(cell)
    return cell
