"""Sorting a study's cells into the panels and series of one figure."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastsim.analysis.escaping import plot_text
from fastsim.analysis.plots.style import new_figure
from fastsim.analysis.selection import Sweep, swept_values
from fastsim.analysis.summary import summary_rows
from fastsim.analysis.tables import Row, display
from fastsim.errors import InputError
from fastsim.store.reader import Store

# What a figure shows by itself of a large study, and the most that it shows when told to.
USUAL_PANELS, MAX_PANELS = 6, 36
USUAL_SERIES, MAX_SERIES = 7, 56

_LABEL_LENGTH = 60


class Series(NamedTuple):
    """Cells that are drawn alike; `look` is the same in every panel."""

    label: str
    look: int
    cells: list[int]


class Panel(NamedTuple):
    """One pair of axes."""

    title: str
    series: list[Series]


@dataclass(frozen=True)
class Chart:
    """What to draw: a metric of some cells. The user picked the values of the `chosen` keys."""

    store: Store
    metric: str
    cells: list[int]
    chosen: Collection[str] = ()
    x: str | None = None
    y: str | None = None

    @property
    def sweep(self) -> Sweep:
        """The values that the cells give each swept key."""
        return swept_values(self.store, self.cells)

    def rows(self, series: Series) -> list[Row]:
        """The summary of a series."""
        return summary_rows(self.store, self.metric, series.cells)

    def longest_keys(self) -> list[str]:
        """The swept keys, those with numbers and then with more values first."""
        sweep = self.sweep
        return sorted(sweep, key=lambda key: (isinstance(sweep[key][0], str), -len(sweep[key])))

    def panels(self, along: Collection[str | None] = ()) -> list[Panel]:
        """A panel for each setting of the model, holding a series for each of an estimator's.

        The keys `along` the axes vary within a series. A lone estimator with no grid of its own
        gets a series, rather than a panel, for each value of one key of the model.
        """
        by_estimator = self._grouped(self.cells, ["estimator"])
        others = [key for key in self.sweep if key not in along]
        tables = self.store.study_data["estimators"].values()
        outer = [key for key in others if not any(key in table for table in tables)]
        if len(by_estimator) == 1 and outer == others:
            outer = outer[:-1]
        inner = [key for key in others if key not in outer]
        budget = max(3, USUAL_SERIES // len(by_estimator))
        cells = [
            index
            for own in by_estimator.values()
            for index in self._thinned(self._thinned(own, outer, USUAL_PANELS), inner, budget)
        ]
        return self._arranged(cells, outer, ["estimator", *inner])

    def by_estimator(self, panel: Panel) -> list[Panel]:
        """One panel split into one for each estimator."""
        by_name = defaultdict(list)
        for series in panel.series:
            by_name[self.store.cells[series.cells[0]].estimator].append(series)
        return [Panel(_label((("estimator", name),)), own) for name, own in by_name.items()]

    def _arranged(self, cells: list[int], outer: list[str], inner: list[str]) -> list[Panel]:
        looks = {place: look for look, place in enumerate(self._grouped(cells, inner))}
        panels = [
            Panel(
                _label(place),
                [
                    Series(_label(at), looks[at], own)
                    for at, own in self._grouped(part, inner).items()
                ],
            )
            for place, part in self._grouped(cells, outer).items()
        ]
        if len(panels) > MAX_PANELS or len(looks) > MAX_SERIES:
            raise InputError(
                f"that is {len(panels)} panels of {len(looks)} series, and a figure holds at most "
                f"{MAX_PANELS} of {MAX_SERIES}; pick fewer estimators or values"
            )
        return panels

    def _grouped(self, cells: Iterable[int], keys: Sequence[str]) -> dict[tuple, list[int]]:
        groups = defaultdict(list)
        for index in cells:
            cell = self.store.cells[index]
            settings = {"estimator": cell.estimator, **cell.point}
            groups[tuple((key, settings[key]) for key in keys if key in settings)].append(index)
        return groups

    def _thinned(self, cells: list[int], keys: list[str], budget: int) -> list[int]:
        """The cells at evenly spread values of the keys, in at most `budget` combinations."""
        sweep = swept_values(self.store, cells)
        counts = {key: min(len(sweep[key]), budget) for key in keys if key in sweep}
        counts = {key: count for key, count in counts.items() if key not in self.chosen}
        while math.prod(counts.values()) > budget:
            counts[max(counts, key=counts.__getitem__)] -= 1
        kept = {key: _spread(sweep[key], count) for key, count in counts.items()}
        points = (self.store.cells[index].point for index in cells)
        return [
            index
            for index, point in zip(cells, points, strict=True)
            if all(point[key] in values for key, values in kept.items())
        ]


def figure_for(panels: Sequence[Panel], share: bool = False) -> tuple[Figure, list[Axes]]:
    """A figure of a page's width or so, with titled axes for each panel."""
    size = (6.4, 4.0) if len(panels) == 1 else (3.4, 2.9)
    columns = 2 if len(panels) == 4 else max(3, math.isqrt(len(panels)))
    figure, every_axes = new_figure(len(panels), columns=columns, size=size, share=share)
    for axes, panel in zip(every_axes, panels, strict=True):
        axes.set_title(panel.title)
    return figure, every_axes


def _spread(values: list, count: int) -> list:
    positions = np.linspace(0, len(values) - 1, count) if count > 1 else [len(values) // 2]
    return [values[round(position)] for position in positions]


def _label(place: tuple) -> str:
    def words(key: str, value: object) -> str:
        if key != "estimator":
            return f"{key} = {display(value)}"
        name = str(value)
        return name if len(name) <= _LABEL_LENGTH else f"{name[:30]}…{name[-29:]}"

    return plot_text(", ".join(words(*setting) for setting in place))
