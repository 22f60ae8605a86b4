"""Drawing summary rows against one of their columns. Call these inside `styled()`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray

from fastsim.analysis.escaping import plot_text
from fastsim.analysis.measures import MEASURES, measure_of
from fastsim.analysis.plots.style import GUIDE_COLOUR, series_look
from fastsim.analysis.tables import Row, numbers

METRIC_LABELS = {name: f"{each.words} ${each.tex}$" for name, each in MEASURES.items() if each.tex}

_AXIS_LABELS = {
    "n": "sample size $n$",
    "p": "dimension $p$",
    "gamma": r"aspect ratio $\gamma = p/n$",
    "rho": r"correlation $\rho$",
    "scale": "noise scale $s$",
    "variance": r"noise variance $\sigma_n^2$",
    "snr": "signal-to-noise ratio",
    "df": "degrees of freedom",
    "alpha": r"tail index $\alpha$",
    "k": "threshold $k$",
    "lam": r"penalty $\lambda$",
    "lam_tilde": r"noise-adapted penalty $\tilde\lambda$",
}

_DOT: dict[str, Any] = {"linestyle": "none", "marker": "o", "color": GUIDE_COLOUR}
_HALF_FILLED: dict[str, Any] = {"fillstyle": "left", "markerfacecoloralt": "white"}
_MARKS: dict[str, dict[str, Any]] = {
    "theory": {"color": GUIDE_COLOUR},
    "simulated mean, 95% interval": _DOT,
    "simulated mean, no reliable interval": _DOT | _HALF_FILLED,
    "median (there is no mean)": _DOT | {"markerfacecolor": "white"},
    "has unconverged fits": _DOT | {"marker": "x", "markersize": 8, "color": "black"},
    "has failed fits": _DOT | {"marker": "+", "markersize": 10, "color": "black"},
}
_THEORY, _MEAN, _BARE_MEAN, _MEDIAN, _UNCONVERGED, _FAILED = _MARKS


def axis_label(key: str) -> str:
    """The label of an axis along a swept key."""
    return _AXIS_LABELS.get(key, plot_text(key))


def metric_label(metric: str) -> str:
    """The label of an axis along a metric."""
    return METRIC_LABELS.get(metric) or plot_text(measure_of(metric).words)


def name_positions(axis: Axis, names: Sequence[str], step: int = 1) -> None:
    """Lay an axis over the positions 0, 1, …, and name every `step`-th."""
    axis.set_ticks(range(0, len(names), step), names[::step])
    axis.axes.set(**{f"{axis.axis_name}lim": (-0.5, len(names) - 0.5)})  # type: ignore[attr-defined]


def suits_log_scale(values: ArrayLike) -> bool:
    """Whether the finite values are positive and span more than a factor of five."""
    finite = np.asarray(values, dtype=float)[np.isfinite(values)]
    return finite.size > 0 and 0 < 5 * finite.min() < finite.max()


def draw_risk_curve(
    axes: Axes, rows: Sequence[Row], x: str, label: str, index: int = 0, *, theory: bool = True
) -> None:
    """Draw simulated means with 95% intervals, and the prediction as a line, against column `x`.

    `label` is Matplotlib text: pass a user's through `plot_text`. `index` picks the colour and
    marker. A cell with no mean shows its median, hollow; one with an unconverged fit is crossed.
    A mean with no interval is half filled.
    """
    look = series_look(index)
    positions = numbers(rows, x)
    predicted = numbers(rows, "predicted")
    if theory and np.isfinite(predicted).any():
        # A lone prediction makes no line, so it gets a dash.
        dash = "_" if np.isfinite(predicted).sum() == 1 else ""
        axes.plot(positions, predicted, color=look["color"], marker=dash, ms=18, gid=_THEORY)
    means = numbers(rows, "mean")
    medians = np.where(np.isnan(means), numbers(rows, "median"), np.nan)
    bounds = _interval(rows, "mean")
    _draw_points(axes, positions, _with_interval(means, bounds), bounds, gid=_MEAN, **look)
    _draw_bare_means(axes, positions, means, bounds, look)
    hollow = look | {"markerfacecolor": "white"}
    _draw_points(axes, positions, medians, _interval(rows, "median"), gid=_MEDIAN, **hollow)
    heights = np.fmax(means, medians)
    if theory and len(rows) > 1 and np.isnan(predicted).all():
        # Dotted, so that it guides the eye and is not taken for theory.
        axes.plot(positions, heights, color=look["color"], linestyle=":", linewidth=0.9)
    cross_unconverged(axes, rows, positions, heights)
    add_legend_entry(axes, label, **look)


def draw_ratio_curve(axes: Axes, rows: Sequence[Row], x: str, label: str, index: int = 0) -> None:
    """Draw simulated mean over prediction against column `x`, in a band of its 95% intervals."""
    look = series_look(index)
    positions = numbers(rows, x)
    predicted = numbers(rows, "predicted")
    predicted[predicted <= 0] = np.nan
    ratios = numbers(rows, "mean") / predicted
    bounds = _interval(rows, "mean") / predicted
    if len(rows) > 1:
        axes.fill_between(positions, *bounds, color=look["color"], alpha=0.15, linewidth=0)
        axes.plot(positions, ratios, linewidth=0.9, markersize=3, **look)
    else:
        _draw_points(axes, positions, _with_interval(ratios, bounds), bounds, **look)
    _draw_bare_means(axes, positions, ratios, bounds, look)
    cross_unconverged(axes, rows, positions, ratios)
    add_legend_entry(axes, label, **look)


def add_legend_entry(axes: Axes, label: str, **look: Any) -> None:
    """Name a series that is drawn as several artists."""
    axes.plot([], [], label=label, **look)


def draw_legend(target: Figure | Axes, **options: Any) -> None:
    """Add one legend: each named series once, then the meaning of each kind of mark in use.

    A figure's goes below its axes and an axes' where it hides least, unless `options`, which are
    those of Matplotlib's `legend`, say otherwise.
    """
    every_axes = target.axes if isinstance(target, Figure) else [target]
    entries: dict[str, Any] = {}
    for axes in every_axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= zip(labels, handles, strict=True)
    in_use = {line.get_gid() for axes in every_axes for line in axes.lines}
    entries |= {text: Line2D([], [], **look) for text, look in _MARKS.items() if text in in_use}
    if not entries:
        return
    if isinstance(target, Figure):
        inches_each = 0.6 + 0.065 * max(map(len, entries))
        columns = max(1, math.floor(target.get_figwidth() / inches_each))
        # The legend gets room of its own, rather than squeezing the axes.
        target.set_figheight(target.get_figheight() + 0.2 * math.ceil(len(entries) / columns))
        options = {"loc": "outside lower center", "ncols": columns} | options
    target.legend(list(entries.values()), list(entries), **options)


def _interval(rows: Sequence[Row], statistic: str) -> NDArray[np.float64]:
    return np.array([numbers(rows, f"{statistic}_low"), numbers(rows, f"{statistic}_high")])


def _with_interval(means: NDArray, bounds: NDArray) -> NDArray:
    return np.where(np.isnan(bounds[0]), np.nan, means)


def _draw_bare_means(
    axes: Axes, positions: NDArray, means: NDArray, bounds: NDArray, look: dict[str, Any]
) -> None:
    """Mark the means that have no interval, which would otherwise pass for very precise ones."""
    bare = np.isfinite(means) & np.isnan(bounds[0])
    if bare.any():
        style = look | _HALF_FILLED
        axes.plot(positions[bare], means[bare], linestyle="none", gid=_BARE_MEAN, **style)


def _draw_points(
    axes: Axes, positions: NDArray, values: NDArray, bounds: NDArray, **look: Any
) -> None:
    shown = np.isfinite(values)
    if shown.any():
        lengths = np.abs(bounds - values)[:, shown]
        axes.errorbar(
            positions[shown], values[shown], lengths, linestyle="none", elinewidth=0.9, **look
        )


def cross_unconverged(axes: Axes, rows: Sequence[Row], positions: NDArray, values: NDArray) -> None:
    """Cross the points of the rows that have an unconverged or a failed fit."""
    for column, mark in (("unconverged", _UNCONVERGED), ("failed", _FAILED)):
        if (crossed := numbers(rows, column) > 0).any():
            axes.plot(positions[crossed], values[crossed], gid=mark, **_MARKS[mark])
