"""The figure of how each cell's replications are spread."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fastsim.analysis.measures import Kind
from fastsim.analysis.plots.curves import draw_legend, metric_label, suits_log_scale
from fastsim.analysis.plots.panels import Chart, Panel, figure_for
from fastsim.analysis.plots.style import series_look
from fastsim.analysis.samples import CellSample

_ASIDE: dict[str, Any] = {"ha": "right", "size": 7, "bbox": {"color": "white", "pad": 0.5}}


def distribution_figure(chart: Chart) -> Figure:
    """A histogram for each cell, one above the other, with its quartiles and its prediction."""
    panels = chart.panels()
    figure, every_axes = figure_for(panels, share=True)
    for axes, panel in zip(every_axes, panels, strict=True):
        counts = chart.measure.kind is Kind.COUNT
        logarithmic = not counts and suits_log_scale(_extremes(chart, panel))
        axes.set(xscale="log" if logarithmic else "linear", xlabel=metric_label(chart.metric))
        if counts:
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
        for series in panel.series:
            sample = CellSample(chart.store, series.cells[0], chart.metric)
            _draw_distribution(axes, sample, series.look, logarithmic)
    shown = panels[0].series
    every_axes[0].set_yticks([-series.look for series in shown], [series.label for series in shown])
    every_axes[0].set_ylim(0.7 - len(shown), 0.9)
    figure.set_figheight(figure.get_figheight() * max(1, len(shown) / 10))
    draw_legend(figure)
    return figure


def _extremes(chart: Chart, panel: Panel) -> list[float]:
    samples = (CellSample(chart.store, series.cells[0], chart.metric) for series in panel.series)
    return [bound.reduce(sample.values) for sample in samples for bound in (np.fmin, np.fmax)]


def _draw_distribution(axes: Axes, sample: CellSample, look: int, logarithmic: bool) -> None:
    values = sample.ordered[np.isfinite(sample.ordered)]
    base, colour = -look, series_look(look)["color"]
    if missing := len(sample.values) - values.size:
        words = f"{missing:,} {'failed' if sample.failed.any() else 'not finite'}, not drawn"
        axes.text(1, base + 0.4, words, transform=axes.get_yaxis_transform(), **_ASIDE)
    if not values.size:
        return
    least, lower, median, upper, most = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
    if most - least > 1e-9 * abs(most):
        bins = int(np.clip(2 * np.cbrt(values.size), 5, 80))
        edges = (np.geomspace if logarithmic else np.linspace)(least, most, bins + 1)
        if sample.measure.kind is Kind.COUNT:
            width = np.ceil((most - least) / bins / 2)
            edges = np.arange(least, most + width + 1, width) - 0.5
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
