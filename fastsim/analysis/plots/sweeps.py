"""Figures of the summary along one swept key: risk curves and ratios to theory."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastsim.analysis.plots.curves import (
    axis_label,
    draw_legend,
    draw_ratio_curve,
    draw_risk_curve,
    metric_label,
    name_positions,
    suits_log_scale,
)
from fastsim.analysis.plots.panels import Chart, Panel, figure_for, label_of, value_label
from fastsim.analysis.plots.style import GUIDE_COLOUR
from fastsim.analysis.samples import CellSample
from fastsim.analysis.selection import is_categorical
from fastsim.analysis.tables import Row
from fastsim.analysis.verdict import why_unpredicted
from fastsim.errors import InputError
from fastsim.theory.metrics import METRICS

# A key that only some cells sweep is the last choice for the axis, unless it has more values.
_SHORT_GRID = 5
# A column that no study key can clash with, since those are identifiers.
_POSITION = "x position"

DrawCurve = Callable[[Axes, Sequence[Row], str, str, int], None]


def on_line(chart: Chart) -> Chart:
    """The chart with the key along its axis settled, if it sweeps any."""
    sweep = chart.sweep
    points = [chart.store.cells[index].point for index in chart.cells]

    def drawbacks(key: str) -> tuple[bool, bool]:
        partial = len(sweep[key]) <= _SHORT_GRID and not all(key in point for point in points)
        return len(sweep[key]) == 1, partial

    x = chart.x or min(chart.longest_keys(), key=drawbacks, default=None)
    chart = replace(chart, x=x)
    return chart.sweeping(x) if x in chart.noise_keys else chart


def risk_figure(chart: Chart) -> Figure:
    """The metric against a swept key, with theory as lines."""
    panels = chart.panels(along=_place_keys(chart))
    figure = _curves(chart, panels, draw_risk_curve, metric_label(chart.metric))
    heights = [np.ravel(line.get_ydata()) for axes in figure.axes for line in axes.lines]
    if suits_log_scale(np.concatenate(heights)):
        figure.axes[0].set_yscale("log")
    return figure


def ratio_figure(chart: Chart) -> Figure:
    """Simulation over theory against a swept key."""
    if chart.metric not in METRICS:
        raise InputError(f"theory predicts {', '.join(METRICS)}, so {chart.metric} has no ratio")
    whole = chart
    chart = chart.without(lambda index: _why_no_ratio(CellSample(chart.store, index, chart.metric)))
    if chart.x and len(chart.sweep.get(chart.x, ())) < min(2, len(whole.sweep[chart.x])):
        chart = on_line(replace(chart, x=None))  # What is left does not vary along that key.
    panels = chart.panels(along=_place_keys(chart))
    if chart.x and len(panels) == 1 and not is_categorical(chart.sweep[chart.x]):
        # Every band lies near 1, so they would hide one another.
        panels = chart.by_estimator(panels[0])
    figure = _curves(chart, panels, draw_ratio_curve, "mean / predicted, 95% interval")
    for axes in figure.axes:
        axes.axhline(1, color=GUIDE_COLOUR, linewidth=0.8, zorder=1)
    return figure


def _why_no_ratio(sample: CellSample) -> str:
    if not sample.theory["predicted"]:
        return why_unpredicted(sample) or "there is no prediction above zero"
    return "" if sample.mean else "there is no mean"


def _place_keys(chart: Chart) -> list[str]:
    """The keys that give a cell its place on the axis: a noise brings its own grids with it."""
    return [*chart.along, *chart.noise_keys] if chart.x == "noise" else chart.along


def _curves(chart: Chart, panels: list[Panel], draw: DrawCurve, y_label: str) -> Figure:
    figure, every_axes = figure_for(panels, share=True)
    for axes, panel in zip(every_axes, panels, strict=True):
        if chart.x is None:
            _draw_estimators(axes, chart, panel, draw)
        elif is_categorical(chart.sweep[chart.x]):
            _draw_categories(axes, chart, panel, draw, chart.x)
        else:
            _draw_along(axes, chart, panel, draw, chart.x)
        if (place := axes.get_subplotspec()) and place.is_first_col():
            axes.set_ylabel(y_label)
    draw_legend(figure)
    return figure


def _draw_estimators(axes: Axes, chart: Chart, panel: Panel, draw: DrawCurve) -> None:
    """With nothing swept, the estimators stand side by side."""
    for series in panel.series:
        rows = [row | {_POSITION: series.look} for row in chart.rows(series)]
        draw(axes, rows, _POSITION, "_named on the axis", series.look)
    name_positions(axes.xaxis, [series.label for series in panel.series])


def _draw_categories(axes: Axes, chart: Chart, panel: Panel, draw: DrawCurve, x: str) -> None:
    """Words have no order to join by a line, and series must not hide each other."""
    keys = _place_keys(chart)

    def place(index: int) -> tuple:
        point = chart.store.cells[index].point
        return tuple((key, point[key]) for key in keys if key in point)

    places = list(dict.fromkeys(filter(None, map(place, chart.cells))))
    names = ["\n".join([value_label(at[0][1]), *(label_of([i]) for i in at[1:])]) for at in places]
    name_positions(axes.xaxis, names)
    axes.set_xlabel(axis_label(x))
    axes.grid(False, axis="x")
    count = 1 + max(series.look for series in panel.series)
    for series in panel.series:
        shift = 0.7 * ((series.look + 0.5) / count - 0.5)
        for own, row in zip(map(place, series.cells), chart.rows(series), strict=True):
            for position in [places.index(own)] if own else range(len(places)):
                placed = row | {_POSITION: position + shift}
                draw(axes, [placed], _POSITION, series.label, series.look)


def _draw_along(axes: Axes, chart: Chart, panel: Panel, draw: DrawCurve, x: str) -> None:
    grid = chart.sweep[x]
    axes.set(xlabel=axis_label(x), xscale="log" if _is_geometric(grid) else "linear")
    if len(grid) <= _SHORT_GRID:
        axes.set_xticks(grid, [value_label(value) for value in grid])
        axes.set_xticks([], minor=True)
    for series in panel.series:
        rows = chart.rows(series)
        level = [rows[0] | {x: end} for end in (grid[0], grid[-1])]
        draw(axes, rows if x in rows[0] else level, x, series.label, series.look)


def _is_geometric(grid: list[Any]) -> bool:
    """Whether the grid is more evenly spread on a logarithmic scale."""
    if not suits_log_scale(grid):
        return False
    steps, log_steps = np.diff(grid), np.diff(np.log(grid))
    return bool(log_steps.max() / log_steps.sum() <= steps.max() / steps.sum())
