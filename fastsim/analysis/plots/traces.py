"""Figures of the solvers' progress, against iterations and against time."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fastsim.analysis.plots.curves import (
    add_legend_entry,
    draw_legend,
    metric_label,
    suits_log_scale,
)
from fastsim.analysis.plots.panels import Chart, Series, figure_for
from fastsim.analysis.plots.style import GUIDE_COLOUR, series_look
from fastsim.errors import InputError

TRACES_SHOWN = 10
TRACED_METRICS = ("risk", "prediction_error")
# A distance below this share of `tol` is drawn at that level, as the last one is exactly zero.
LEAST_DISTANCE = 0.01

_CUT = {"marker": ">", "linestyle": "none", "color": "black", "label": "cut at trace_length"}


def trace_figure(chart: Chart) -> Figure:
    """The risk after each solver iteration, in the first few replications of each cell."""
    panels = _traced(chart).panels()
    figure, every_axes = figure_for(panels)
    for axes, panel in zip(every_axes, panels, strict=True):
        drawn = []
        for series in panel.series:
            (index,) = series.cells
            traces = chart.store.read("trace", index, TRACES_SHOWN)
            if chart.metric == "prediction_error":
                traces = traces * chart.store.cells[index].description["p"]
            _draw_lines(axes, chart, series, np.ones_like(traces).cumsum(axis=1), traces)
            drawn.append(traces)
        axes.set(xlabel="solver iteration", ylabel=metric_label(chart.metric))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if suits_log_scale(np.concatenate(drawn)):
            axes.set_yscale("log")
    draw_legend(figure)
    return figure


def timing_figure(chart: Chart) -> Figure:
    """The risk's relative distance from its final value against seconds, for each solver."""
    store, chart = chart.store, _traced(chart)
    if "trace_seconds" not in store.layout.fields:
        raise InputError("these traces record no times; run the study again into a new store")
    panels, tol = replace(chart, chosen={*chart.chosen, "solver"}).panels(), store.study_data["tol"]
    figure, every_axes = figure_for(panels, share=True)
    for axes, panel in zip(every_axes, panels, strict=True):
        for series in panel.series:
            (index,) = series.cells
            traces, seconds, final = (
                store.read(field, index, TRACES_SHOWN)
                for field in ("trace", "trace_seconds", "risk")
            )
            distances = np.abs(traces - final[:, None]) / np.where(final > 0, final, 1)[:, None]
            cell = store.cells[index]
            solver = "" if "solver" in cell.point else f" ({cell.route['solver']})"
            named = series._replace(label=series.label + solver)
            _draw_lines(axes, chart, named, seconds, np.maximum(distances, LEAST_DISTANCE * tol))
        axes.axhline(tol, color=GUIDE_COLOUR, linewidth=0.8, linestyle="--", label="tol")
        axes.set(xscale="log", yscale="log", xlabel="seconds since the fit began")
        if (place := axes.get_subplotspec()) and place.is_first_col():
            axes.set_ylabel("relative distance from the final risk")
    draw_legend(figure)
    return figure


def has_trace(chart: Chart, index: int) -> bool:
    """Whether any of a cell's first fits recorded an iteration."""
    return bool(np.isfinite(chart.store.read("trace", index, TRACES_SHOWN)).any())


def _traced(chart: Chart) -> Chart:
    if "trace" not in chart.store.fields:
        raise InputError('this store has no traces; run a study that has record = ["trace"]')
    if chart.metric not in TRACED_METRICS:
        raise InputError(f"traces record the risk, so they cannot show {chart.metric}")
    return chart.without(lambda index: "" if has_trace(chart, index) else "no trace was recorded")


def _draw_lines(
    axes: Axes, chart: Chart, series: Series, across: np.ndarray, heights: np.ndarray
) -> None:
    """Draw one cell's replications, each ending in its marker or, if cut short, in an arrow."""
    iterations = chart.store.read("iterations", series.cells[0], TRACES_SHOWN)
    look = series_look(series.look)
    for x, y, count in zip(across, heights, iterations, strict=True):
        if (recorded := np.isfinite(y)).any():
            axes.plot(x[recorded], y[recorded], linewidth=0.8, alpha=0.7, markevery=[-1], **look)
        if count > len(y):
            axes.plot(x[-1], y[-1], **_CUT)  # type: ignore[arg-type]
    add_legend_entry(axes, series.label, **look)
