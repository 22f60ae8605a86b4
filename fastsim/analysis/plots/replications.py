"""Figures of single replications: the distribution of the risk, and solvers' traces."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fastsim.analysis.plots.curves import (
    METRIC_LABELS,
    add_legend_entry,
    draw_legend,
    suits_log_scale,
)
from fastsim.analysis.plots.panels import Chart, Panel, Series, figure_for
from fastsim.analysis.plots.style import series_look
from fastsim.analysis.samples import CellSample
from fastsim.errors import InputError

TRACES_SHOWN = 10


def distribution_figure(chart: Chart) -> Figure:
    """A histogram for each cell, one above the other, with its quartiles and its prediction."""
    panels = chart.panels()
    figure, every_axes = figure_for(panels, share=True)
    for axes, panel in zip(every_axes, panels, strict=True):
        logarithmic = suits_log_scale(_extremes(chart, panel))
        axes.set(xscale="log" if logarithmic else "linear", xlabel=METRIC_LABELS[chart.metric])
        for series in panel.series:
            sample = CellSample(chart.store, series.cells[0], chart.metric)
            _draw_distribution(axes, sample, series.look, logarithmic)
    shown = panels[0].series
    every_axes[0].set_yticks([-series.look for series in shown], [series.label for series in shown])
    every_axes[0].set_ylim(0.7 - len(shown), 0.9)
    figure.set_figheight(figure.get_figheight() * max(1, len(shown) / 10))
    draw_legend(figure)
    return figure


def trace_figure(chart: Chart) -> Figure:
    """The risk after each solver iteration, in the first few replications of each cell."""
    if "trace" not in chart.store.fields:
        raise InputError('this store has no traces; run a study that has record = ["trace"]')
    if chart.metric == "l2_error":
        raise InputError("traces record the risk, so they cannot show l2_error")
    panels = chart.panels()
    figure, every_axes = figure_for(panels)
    for axes, panel in zip(every_axes, panels, strict=True):
        traces = [_draw_traces(axes, chart, series) for series in panel.series]
        axes.set(xlabel="solver iteration", ylabel=METRIC_LABELS[chart.metric])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if suits_log_scale(np.concatenate(traces)):
            axes.set_yscale("log")
    draw_legend(figure)
    return figure


def _extremes(chart: Chart, panel: Panel) -> list[float]:
    samples = (CellSample(chart.store, series.cells[0], chart.metric) for series in panel.series)
    return [bound.reduce(sample.values) for sample in samples for bound in (np.fmin, np.fmax)]


def _draw_distribution(axes: Axes, sample: CellSample, look: int, logarithmic: bool) -> None:
    values = sample.ordered[np.isfinite(sample.ordered)]
    if not values.size:
        return
    base, colour = -look, series_look(look)["color"]
    least, lower, median, upper, most = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
    if most - least > 1e-9 * most:
        bins = int(np.clip(2 * np.cbrt(values.size), 5, 80))
        edges = (np.geomspace if logarithmic else np.linspace)(least, most, bins + 1)
        counts = np.histogram(values, edges)[0]
        heights = base + 0.75 * counts / counts.max()
        axes.stairs(heights, edges, baseline=base, fill=True, color=colour, alpha=0.45)
    axes.plot([least, most], [base] * 2, color=colour, linewidth=0.8)
    axes.plot([lower, upper], [base] * 2, color=colour, linewidth=3.5, solid_capstyle="butt")
    axes.plot(median, base, "o", color="black", mfc="white", label="median, within quartiles")
    if (predicted := sample.theory["predicted"]) is not None:
        axes.plot(predicted, base + 0.2, "|", color="black", ms=12, label="predicted mean")
    if sample.unconverged.any():
        failed = sample.values[sample.unconverged][:100]
        axes.plot(failed, np.full(len(failed), base), "x", color="black", label="unconverged fit")


def _draw_traces(axes: Axes, chart: Chart, series: Series) -> np.ndarray:
    """Draw one cell's traces, each ending in a dot or, if cut short, an arrow; return them."""
    (index,) = series.cells
    traces = chart.store.read("trace", index, TRACES_SHOWN)
    if chart.metric == "prediction_error":
        traces = traces * chart.store.cells[index].description["p"]
    cut = chart.store.read("iterations", index, TRACES_SHOWN) > traces.shape[1]
    look = series_look(series.look)
    for trace, is_cut in zip(traces, cut, strict=True):
        recorded = np.flatnonzero(np.isfinite(trace))
        axes.plot(recorded + 1, trace[recorded], linewidth=0.8, alpha=0.7, markevery=[-1], **look)
        if is_cut:
            axes.plot(len(trace), trace[-1], ">", color="black", label="cut at trace_length")
    add_legend_entry(axes, series.label, **look)
    return traces
