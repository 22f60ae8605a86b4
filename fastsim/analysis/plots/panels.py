"""Sorting a study's cells into the panels and series of one figure."""

import math
import textwrap
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastsim.analysis.escaping import plot_text
from fastsim.analysis.measures import Measure, measure_of
from fastsim.analysis.plots.style import new_figure
from fastsim.analysis.selection import Sweep, is_categorical, model_point, point_label, swept_values
from fastsim.analysis.summary import summary_rows
from fastsim.analysis.tables import Row, display
from fastsim.errors import InputError
from fastsim.store.reader import Store, StoredCell

# What a figure shows by itself of a large study, and the most that it shows when told to.
USUAL_PANELS, MAX_PANELS = 6, 36
USUAL_SERIES, MAX_SERIES = 7, 56

_LABEL_LENGTH = 60
_TITLE_LENGTH = 40
_NAMED_IN_A_NOTE = 4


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
    """What to draw: a metric of some cells. The user picked the values of the `chosen` keys.

    `notes` gathers, as Matplotlib text, what the figure leaves out. Derived charts share it.
    """

    store: Store
    metric: str
    cells: list[int]
    chosen: Collection[str] = ()
    x: str | None = None
    y: str | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def measure(self) -> Measure:
        """What is known of the metric."""
        return measure_of(self.metric)

    @property
    def along(self) -> list[str]:
        """The keys on the axes."""
        return [key for key in (self.x, self.y) if key]

    @cached_property
    def sweep(self) -> Sweep:
        """The values that the cells give each swept key."""
        return swept_values(self.store, self.cells)

    @cached_property
    def model_keys(self) -> set[str]:
        """The swept keys that bear on the data."""
        return {key for index in self.cells for key, _ in model_point(self.store, index)}

    @cached_property
    def noise_keys(self) -> list[str]:
        """The keys that only some of the named noises sweep."""
        points = [self.store.cells[index].point for index in self.cells]
        keys = (key for key in self.sweep if key in self.model_keys)
        return [key for key in keys if not all(key in point for point in points)]

    def without(self, why: Callable[[int], str]) -> Chart:
        """The chart less the cells for which there is a reason, which goes into the notes."""
        reasons = {index: why(index) for index in self.cells}
        kept = [index for index, reason in reasons.items() if not reason]
        notes = self.note_left_out(reasons)
        if not kept:
            raise InputError(f"there is nothing to plot. {' '.join(notes)}")
        return replace(self, cells=kept)

    def sweeping(self, key: str) -> Chart:
        """The chart of the cells that sweep the key."""
        cells = self.store.cells
        return self.without(lambda index: f"{key} is not swept" * (key not in cells[index].point))

    def note_left_out(self, reasons: dict[int, str]) -> list[str]:
        """Add a note for each reason that some cells have, and return those notes."""
        notes, cells = [], self.store.cells
        for reason in dict.fromkeys(filter(None, reasons.values())):
            gone = [index for index, own in reasons.items() if own == reason]
            notes.append(f"Left out, as {reason}: {self._named([cells[i] for i in gone])}.")
        self.notes.extend(map(plot_text, notes))
        return notes

    def rows(self, series: Series) -> list[Row]:
        """The summary of a series, with a note if some of it cannot be drawn."""
        rows = summary_rows(self.store, self.metric, series.cells)
        if any(row["mean"] is None and row["median"] is None for row in rows):
            self.notes.append(f"Left out where most fits failed or are not finite: {series.label}.")
        return rows

    def longest_keys(self) -> list[str]:
        """The swept keys that vary first, then those with numbers, then those with more values."""

        def rank(key: str) -> tuple[bool, bool, int]:
            grid = self.sweep[key]
            return len(grid) == 1, is_categorical(grid), -len(grid)

        return sorted(self.sweep, key=rank)

    def panels(self, along: Collection[str | None] = ()) -> list[Panel]:
        """A panel for each setting of the model, holding a series for each of an estimator's.

        The keys `along` the axes vary within a series. A lone estimator with no grid of its own
        gets a series, rather than a panel, for each value of one key of the model.
        """
        by_estimator = self._grouped(self.cells, ["estimator"])
        others = [key for key in self.sweep if key not in along]
        outer = [key for key in others if key in self.model_keys]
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

    def model_panels(self, along: Collection[str]) -> dict[str, list[int]]:
        """By title, every cell at each setting of the model's keys that are not `along` an axis."""
        outer = [key for key in self.sweep if key in self.model_keys and key not in along]
        groups = self._grouped(self._thinned(self.cells, outer, USUAL_PANELS), outer)
        _check_size(len(groups), 1)
        return {label_of(place): cells for place, cells in groups.items()}

    def by_estimator(self, panel: Panel) -> list[Panel]:
        """One panel split into one for each estimator."""
        by_name = defaultdict(list)
        for series in panel.series:
            by_name[self.store.cells[series.cells[0]].estimator].append(series)
        return [Panel(value_label(name), own) for name, own in by_name.items()]

    def _arranged(self, cells: list[int], outer: list[str], inner: list[str]) -> list[Panel]:
        looks = {place: look for look, place in enumerate(self._grouped(cells, inner))}
        panels = [
            Panel(
                label_of(place),
                [
                    Series(label_of(at), looks[at], own)
                    for at, own in self._grouped(part, inner).items()
                ],
            )
            for place, part in self._grouped(cells, outer).items()
        ]
        _check_size(len(panels), len(looks))
        return panels

    def _named(self, gone: list[StoredCell]) -> str:
        """Whole estimators or whole noises by name, and otherwise how much of each estimator."""
        shown = [self.store.cells[index] for index in self.cells]
        noises, every_noise = (Counter(c.point.get("noise") for c in own) for own in (gone, shown))
        counts, totals = (Counter(cell.estimator for cell in own) for own in (gone, shown))
        if len(gone) < len(shown) and all(
            count == every_noise[name] for name, count in noises.items()
        ):
            names = [f"the noise {name}" for name in noises]
        else:
            names = [
                name if count == totals[name] else f"{count} of the {totals[name]} cells of {name}"
                for name, count in counts.items()
            ]
        rest = len(names) - _NAMED_IN_A_NOTE
        return ", ".join(names[:_NAMED_IN_A_NOTE]) + f" and {rest} more" * (rest > 0)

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
        points = [self.store.cells[index].point for index in cells]
        places = {tuple(point.get(key) for key in counts) for point in points}
        if len(places) <= budget:
            return cells
        while math.prod(counts.values()) > budget:
            counts[max(counts, key=counts.__getitem__)] -= 1
        kept = {key: _spread(sweep[key], count) for key, count in counts.items()}
        self.notes.extend(
            plot_text(f"Shows {count} of the {len(sweep[key])} values of {key}; --at picks others.")
            for key, count in counts.items()
            if count < len(sweep[key])
        )
        return [
            index
            for index, point in zip(cells, points, strict=True)
            if all(point[key] in values for key, values in kept.items() if key in point)
        ]


def figure_for(panels: Sequence[Panel], share: bool = False) -> tuple[Figure, list[Axes]]:
    """A figure of a page's width or so, with titled axes for each panel."""
    size = (6.4, 4.0) if len(panels) == 1 else (3.4, 2.9)
    columns = 2 if len(panels) == 4 else max(3, math.isqrt(len(panels)))
    figure, every_axes = new_figure(len(panels), columns=columns, size=size, share=share)
    for axes, panel in zip(every_axes, panels, strict=True):
        width = _TITLE_LENGTH * (2 if len(panels) == 1 else 1)
        axes.set_title(textwrap.fill(panel.title, width, break_long_words=False))
    return figure, every_axes


def _spread(values: list, count: int) -> list:
    positions = np.linspace(0, len(values) - 1, count) if count > 1 else [len(values) // 2]
    return [values[round(position)] for position in positions]


def _check_size(panels: int, series: int) -> None:
    if panels > MAX_PANELS or series > MAX_SERIES:
        raise InputError(
            f"that is {panels} panels of {series} series, and a figure holds at most "
            f"{MAX_PANELS} of {MAX_SERIES}; pick fewer estimators or values"
        )


def label_of(place: Iterable[tuple[str, Any]]) -> str:
    """Keys and their values as Matplotlib text."""
    return plot_text(point_label((key, _shortened(value)) for key, value in place))


def value_label(value: Any) -> str:
    """One value of a grid as Matplotlib text."""
    return plot_text(display(_shortened(value)))


def _shortened(value: Any) -> Any:
    long = isinstance(value, str) and len(value) > _LABEL_LENGTH
    return f"{value[:30]}…{value[-29:]}" if long else value
