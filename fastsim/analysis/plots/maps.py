"""Figures with a tile for each point of two swept keys: heat maps and maps of the winner."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize, to_rgba
from matplotlib.figure import Figure

from fastsim.analysis.contest import Outcome, contest
from fastsim.analysis.escaping import plot_text
from fastsim.analysis.plots.curves import (
    add_legend_entry,
    axis_label,
    cross_unconverged,
    draw_legend,
    metric_label,
    name_positions,
    suits_log_scale,
)
from fastsim.analysis.plots.panels import Chart, Panel, figure_for, label_of, value_label
from fastsim.analysis.plots.style import series_look
from fastsim.analysis.samples import CellSample
from fastsim.analysis.selection import method_point, swept_values
from fastsim.analysis.tables import Row, numbers
from fastsim.errors import InputError

# More values than this along a side are labelled at even steps.
MOST_LABELS = 13

_PALE = 0.2
_SWATCH = {"linewidth": 8, "solid_capstyle": "butt", "mfc": "black", "mec": "black"}


def on_plane(chart: Chart, keys: Sequence[str] = ()) -> Chart:
    """The chart with its two keys settled, preferring those of `keys`."""
    together = {frozenset(chart.store.cells[index].point) for index in chart.cells}
    for pool in (keys, chart.longest_keys()):
        for x, y in itertools.product(*([key] if key else pool for key in (chart.x, chart.y))):
            if x != y and any({x, y} <= swept for swept in together):
                return replace(chart, x=x, y=y)
    raise InputError("this plot needs two different keys that one estimator sweeps")


def on_model_plane(chart: Chart) -> Chart:
    """The same, with keys of the model where there are two."""
    return on_plane(chart, [key for key in chart.longest_keys() if key in chart.model_keys])


def heatmap_figure(chart: Chart) -> Figure:
    """The metric over two swept keys, with a panel for each estimator that sweeps both."""
    assert chart.x and chart.y
    x, y = chart.x, chart.y
    chart = chart.sweeping(x).sweeping(y)
    panels = [
        Panel(", ".join(filter(None, (series.label, panel.title))), [series])
        for panel in chart.panels(along=(x, y))
        for series in panel.series
    ]
    summaries = [chart.rows(panel.series[0]) for panel in panels]
    every_row = [row for rows in summaries for row in rows]
    statistic = "median" if np.isnan(numbers(every_row, "mcse")).any() else "mean"
    values = numbers(every_row, statistic)
    norm = LogNorm() if suits_log_scale(values) else Normalize()
    norm.autoscale(np.ma.masked_invalid(values))
    figure, every_axes = figure_for(panels)
    for axes, panel, rows in zip(every_axes, panels, summaries, strict=True):
        sweep = swept_values(chart.store, panel.series[0].cells)
        across, up = (np.array([sweep[key].index(row[key]) for row in rows]) for key in (x, y))
        tiles = np.full((len(sweep[y]), len(sweep[x])), np.nan)
        tiles[up, across] = numbers(rows, statistic)
        mesh = _draw_tiles(axes, tiles, {key: sweep[key] for key in (x, y)}, norm=norm)
        cross_unconverged(axes, rows, across, up)
    figure.colorbar(mesh, ax=every_axes, label=f"{statistic} {metric_label(chart.metric)}")
    draw_legend(figure)
    return figure


def winner_figure(chart: Chart) -> Figure:
    """The best estimator over two swept keys, each at the best of its other settings."""
    assert chart.x and chart.y
    keys = chart.x, chart.y
    if not chart.measure.sign:
        raise InputError(f"no value of {chart.metric} is better than another, so nothing can win")
    for key in chart.model_keys.intersection(keys):
        chart = chart.sweeping(key)
    teams = _teams(chart)
    looks = {team: series_look(look) for look, team in enumerate(dict.fromkeys(teams.values()))}
    panels = chart.model_panels(along=keys)
    figure, every_axes = figure_for([Panel(title, []) for title in panels])
    for team, look in looks.items():
        add_legend_entry(every_axes[0], team, **look, **_SWATCH)
    for axes, cells in zip(every_axes, panels.values(), strict=True):
        sweep = swept_values(chart.store, cells)
        grids = {key: sweep[key] for key in keys}
        tiles = np.zeros((*(len(sweep[key]) for key in keys[::-1]), 4))
        marks = defaultdict(list)
        for (across, up), entrants in _entrants(chart, cells, grids).items():
            if outcome := _outcome(chart, entrants, teams):
                colour = looks[outcome.team]["color"]
                tiles[up, across] = to_rgba(colour, 0.8 if outcome.decided else _PALE)
                marks[_mark(outcome)].append((across, up, _troubles(outcome.sample)))
        _draw_tiles(axes, tiles, grids, edgecolors="white", linewidth=0.5)
        _draw_marks(axes, marks, looks, size=min(7, 120 / max(tiles.shape[:2])))
    extreme = "least" if chart.measure.sign > 0 else "most"
    chart.notes.insert(0, f"The estimator with the {extreme} {metric_label(chart.metric)}.")
    draw_legend(figure)
    return figure


def _teams(chart: Chart) -> dict[int, str]:
    """Each cell's estimator or, if there is only one, its settings that are on no axis."""
    points = {index: method_point(chart.store, index) for index in chart.cells}
    several = len({point[0] for point in points.values()}) > 1
    teams = {
        index: label_of(point[:1] if several else [at for at in point if at[0] not in chart.along])
        for index, point in points.items()
    }
    if len(set(teams.values())) < 2:
        raise InputError("a winner plot needs two estimators, or two settings of one, to compare")
    free = {key for point in points.values() for key, _ in point[1:]} - {*chart.along}
    if several and free:
        chart.notes.append(f"Each estimator is at its best {plot_text(', '.join(sorted(free)))}.")
    return teams


def _entrants(
    chart: Chart, cells: list[int], grids: dict[str, list[Any]]
) -> dict[tuple[int, ...], list[int]]:
    """The cells on each tile. One that does not sweep a key stands at all of its values."""
    tiles = defaultdict(list)
    for index in cells:
        point = chart.store.cells[index].point
        spans = (
            [grid.index(point[key])] if key in point else range(len(grid))
            for key, grid in grids.items()
        )
        for tile in itertools.product(*spans):
            tiles[tile].append(index)
    return tiles


def _outcome(chart: Chart, cells: list[int], teams: dict[int, str]) -> Outcome | None:
    samples = defaultdict(list)
    for index in cells:
        samples[teams[index]].append(CellSample(chart.store, index, chart.metric))
    return contest(samples)


def _mark(outcome: Outcome) -> tuple[str, bool, bool]:
    return outcome.team, outcome.decided, outcome.by_median


def _troubles(sample: CellSample) -> Row:
    return {"unconverged": sample.unconverged.sum(), "failed": sample.failed.sum()}


def _draw_marks(axes: Axes, marks: dict[tuple, list], looks: dict[str, Any], size: float) -> None:
    """The leader's own marker, which tells estimators apart without colour, or a question mark."""
    for (team, decided, by_median), places in marks.items():
        across, up, rows = zip(*places, strict=True)
        marker, face = looks[team]["marker"], "white" if by_median else "black"
        style: dict[str, Any] = {"linestyle": "none", "color": "black", "markersize": size}
        if decided:
            axes.plot(across, up, marker=marker, mfc=face, gid=team, **style)
        else:
            style |= {"markersize": 1.3 * size, "markeredgewidth": 0}
            label = "undecided at 95%; tinted by the leader"
            axes.plot(across, up, marker="$?$", label=label, **style)
        if decided and by_median:
            label = "hollow: judged by medians"
            axes.plot([], [], marker="o", mfc=face, label=label, **style)
        cross_unconverged(axes, rows, np.add(across, 0.3), np.add(up, 0.3))


def _draw_tiles(axes: Axes, tiles: np.ndarray, grids: dict[str, list[Any]], **look: Any) -> Any:
    """Equal tiles at whole-number positions, each side labelled with its grid's values."""
    for axis, (key, grid) in zip((axes.xaxis, axes.yaxis), grids.items(), strict=True):
        axis.set_label_text(axis_label(key))
        step = 1 if isinstance(grid[-1], str) else -(-len(grid) // MOST_LABELS)
        name_positions(axis, [value_label(value) for value in grid], step)
    axes.grid(False)
    edges = (np.arange(len(grid) + 1) - 0.5 for grid in grids.values())
    # Rasterised, or PDF viewers show hairlines between the tiles.
    return axes.pcolormesh(*edges, tiles, rasterized=True, **look)
