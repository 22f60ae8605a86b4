"""Figures of the summary along swept keys: risk curves, ratios to theory and heat maps."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from numpy.typing import NDArray

from fastsim.analysis.plots.curves import (
    METRIC_LABELS,
    axis_label,
    cross_unconverged,
    draw_legend,
    draw_ratio_curve,
    draw_risk_curve,
    suits_log_scale,
)
from fastsim.analysis.plots.panels import Chart, Panel, figure_for
from fastsim.analysis.plots.style import GUIDE_COLOUR
from fastsim.analysis.tables import Row, numbers
from fastsim.errors import InputError

# A column that no study key can clash with, since those are identifiers.
_POSITION = "x position"

DrawCurve = Callable[[Axes, Sequence[Row], str, str, int], None]


def risk_figure(chart: Chart) -> Figure:
    """The metric against a swept key, with theory as lines."""
    x = _abscissa(chart)
    panels = chart.panels(along=[x])
    figure = _curves(chart, panels, x, draw_risk_curve, METRIC_LABELS[chart.metric])
    heights = [np.ravel(line.get_ydata()) for axes in figure.axes for line in axes.lines]
    if suits_log_scale(np.concatenate(heights)):
        figure.axes[0].set_yscale("log")
    return figure


def ratio_figure(chart: Chart) -> Figure:
    """Simulation over theory against a swept key."""
    x = _abscissa(chart)
    panels = chart.panels(along=[x])
    if x and len(panels) == 1:
        # Every band lies near 1, so they would hide one another.
        panels = chart.by_estimator(panels[0])
    figure = _curves(chart, panels, x, draw_ratio_curve, "mean / predicted, 95% interval")
    for axes in figure.axes:
        axes.axhline(1, color=GUIDE_COLOUR, linewidth=0.8, zorder=1)
    return figure


def heatmap_figure(chart: Chart) -> Figure:
    """The metric over two swept keys, with a panel for each estimator that sweeps both."""
    chart, x, y = _plane(chart)
    panels = [
        Panel(", ".join(filter(None, (series.label, panel.title))), [series])
        for panel in chart.panels(along=(x, y))
        for series in panel.series
    ]
    summaries = [chart.rows(panel.series[0]) for panel in panels]
    every_row = [row for rows in summaries for row in rows]
    statistic = "median" if np.isnan(numbers(every_row, "mean")).any() else "mean"
    values = numbers(every_row, statistic)
    norm = LogNorm() if suits_log_scale(values) else Normalize()
    norm.autoscale(np.ma.masked_invalid(values))
    figure, every_axes = figure_for(panels)
    for axes, rows in zip(every_axes, summaries, strict=True):
        mesh = _draw_heatmap(axes, rows, (x, y, statistic), norm)
    figure.colorbar(mesh, ax=every_axes, label=f"{statistic} {METRIC_LABELS[chart.metric]}")
    draw_legend(figure)
    return figure


def _abscissa(chart: Chart) -> str | None:
    return chart.x or next(iter(chart.longest_keys()), None)


def _curves(
    chart: Chart, panels: list[Panel], x: str | None, draw: DrawCurve, y_label: str
) -> Figure:
    figure, every_axes = figure_for(panels, share=True)
    for axes, panel in zip(every_axes, panels, strict=True):
        if x is None:
            _draw_estimators(axes, chart, panel, draw)
        else:
            _draw_along(axes, chart, panel, draw, x)
        if (place := axes.get_subplotspec()) and place.is_first_col():
            axes.set_ylabel(y_label)
    draw_legend(figure)
    return figure


def _draw_estimators(axes: Axes, chart: Chart, panel: Panel, draw: DrawCurve) -> None:
    """With nothing swept, the estimators stand side by side."""
    for series in panel.series:
        rows = [row | {_POSITION: series.look} for row in chart.rows(series)]
        draw(axes, rows, _POSITION, "_named on the axis", series.look)
    _name_positions(axes.xaxis, [series.label for series in panel.series])


def _draw_along(axes: Axes, chart: Chart, panel: Panel, draw: DrawCurve, x: str) -> None:
    grid = chart.sweep[x]
    _set_up(axes.xaxis, x, grid)
    for series in panel.series:
        rows = chart.rows(series)
        if isinstance(grid[0], str):
            # Words have no order to join by a line, and series must not hide each other.
            shift = 0.6 * ((series.look + 0.5) / len(panel.series) - 0.5)
            for row in rows if x in rows[0] else [rows[0] | {x: word} for word in grid]:
                placed = row | {_POSITION: grid.index(row[x]) + shift}
                draw(axes, [placed], _POSITION, series.label, series.look)
        else:
            level = [rows[0] | {x: end} for end in (grid[0], grid[-1])]
            draw(axes, rows if x in rows[0] else level, x, series.label, series.look)


def _set_up(axis: Axis, key: str, grid: list[Any]) -> None:
    """Label an axis and give it the scale on which the grid is more evenly spread."""
    axis.set_label_text(axis_label(key))
    if isinstance(grid[0], str):
        _name_positions(axis, grid)
    elif _is_geometric(grid):
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]


def _name_positions(axis: Axis, names: Sequence[str]) -> None:
    crowded = axis is axis.axes.xaxis and len(names) * max(map(len, names)) > 60
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if crowded else {}
    axis.set_ticks(range(len(names)), names, **slant)
    axis.axes.set(**{f"{axis.axis_name}lim": (-0.5, len(names) - 0.5)})  # type: ignore[attr-defined]


def _is_geometric(grid: list[Any]) -> bool:
    if isinstance(grid[0], str) or not suits_log_scale(grid):
        return False
    steps, log_steps = np.diff(grid), np.diff(np.log(grid))
    return bool(log_steps.max() / log_steps.sum() <= steps.max() / steps.sum())


def _plane(chart: Chart) -> tuple[Chart, str, str]:
    """The two keys of a heat map, and the chart of just the cells that sweep both."""
    points = [chart.store.cells[index].point for index in chart.cells]
    swept_together = dict.fromkeys(map(frozenset, points))
    keys = chart.longest_keys()
    for x in [chart.x] if chart.x else keys:
        for y in [chart.y] if chart.y else keys:
            if x != y and any({x, y} <= together for together in swept_together):
                pairs = zip(chart.cells, points, strict=True)
                return replace(chart, cells=[i for i, at in pairs if x in at and y in at]), x, y
    raise InputError("a heat map needs two different keys that one estimator sweeps")


def _draw_heatmap(
    axes: Axes, rows: list[Row], columns: tuple[str, str, str], norm: Normalize
) -> Any:
    x, y, statistic = columns
    rows = sorted(rows, key=lambda row: (row[y], row[x]))
    grids = [sorted({row[key] for row in rows}) for key in (x, y)]
    _set_up(axes.xaxis, x, grids[0])
    _set_up(axes.yaxis, y, grids[1])
    axes.grid(False)
    across, up = np.meshgrid(*map(_centres, grids))
    cross_unconverged(axes, rows, across.ravel(), up.ravel())
    values = numbers(rows, statistic).reshape(across.shape)
    # Rasterised, or PDF viewers show hairlines between the tiles.
    return axes.pcolormesh(*map(_edges, grids), values, norm=norm, cmap="viridis", rasterized=True)


def _centres(grid: list[Any]) -> NDArray:
    return np.arange(len(grid)) if isinstance(grid[0], str) else np.array(grid)


def _edges(grid: list[Any]) -> NDArray:
    """The borders of tiles around the grid's points, halfway between them on the axis's scale."""
    geometric = _is_geometric(grid)
    centres = np.log(grid) if geometric else _centres(grid)
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    padded = np.pad(centres, 1, mode="reflect", reflect_type="odd")
    edges = (padded[1:] + padded[:-1]) / 2
    return np.exp(edges) if geometric else edges
