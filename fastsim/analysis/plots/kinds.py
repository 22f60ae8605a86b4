"""The kinds of figure that a store can be drawn as."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from matplotlib.figure import Figure

from fastsim.analysis.plots.distributions import distribution_figure
from fastsim.analysis.plots.maps import heatmap_figure, on_model_plane, on_plane, winner_figure
from fastsim.analysis.plots.panels import Chart
from fastsim.analysis.plots.style import GUIDE_COLOUR, styled
from fastsim.analysis.plots.sweeps import on_line, ratio_figure, risk_figure
from fastsim.analysis.plots.traces import timing_figure, trace_figure
from fastsim.analysis.samples import CellSample
from fastsim.analysis.selection import select, swept_key, swept_values
from fastsim.errors import InputError
from fastsim.store.reader import Store
from fastsim.study.values import choice

# Each kind's drawing, the axes that it lays along swept keys, and how it picks those keys.
KINDS: dict[str, tuple[Callable[[Chart], Figure], str, Callable[[Chart], Chart]]] = {
    "risk": (risk_figure, "x", on_line),
    "ratio": (ratio_figure, "x", on_line),
    "distribution": (distribution_figure, "", replace),
    "heatmap": (heatmap_figure, "xy", on_plane),
    "winner": (winner_figure, "xy", on_model_plane),
    "trace": (trace_figure, "", replace),
    "timing": (timing_figure, "", replace),
}

_NOTE_CHARACTERS_PER_INCH = 15


def draw(
    store: Store,
    kind: str,
    metric: str | None,
    *,
    x: str | None = None,
    y: str | None = None,
    estimators: str | Iterable[str] | None = None,
    at: Mapping[str, Any] | None = None,
) -> Figure:
    """One figure of the store; `Results.plot` describes the arguments."""
    figure_of, free_axes, with_axes = KINDS[choice("kind", kind, KINDS)]
    if not store.completed:
        raise InputError(f"{store.path} holds no replications yet, so there is nothing to plot")
    cells = select(store, estimators, at or {})
    sweep = swept_values(store, cells)
    along = {name: word for name, word in (("x", x), ("y", y)) if word is not None}
    if unused := along.keys() - {*free_axes}:
        raise InputError(f"{min(unused)} does not apply to a {kind} plot")
    keys = {name: swept_key(name, word, sweep) for name, word in along.items()}
    chosen = {swept_key("at", word, sweep) for word in at or {}}
    chart = Chart(store, metric or "risk", cells, chosen, keys.get("x"), keys.get("y"))
    if not chart.measure.sign:
        absent = f"there is no {chart.measure.words}"
        chart = chart.without(lambda i: absent * (not CellSample(store, i, chart.metric).applies))
        if stray := [key for key in chart.along if key not in chart.sweep]:
            raise InputError(f"no estimator that sweeps {stray[0]} has the metric {chart.metric}")
    chart = with_axes(chart)
    if metric is None and _p_varies(chart):
        # Dividing by a growing p would make the risk seem to improve.
        chart = replace(chart, metric="prediction_error")
    with styled():
        figure = figure_of(chart)
        _add_notes(figure, chart.notes)
    return figure


def _p_varies(chart: Chart) -> bool:
    """Whether p changes along the chart's axes."""
    sizes = defaultdict(set)
    for cell in (chart.store.cells[index] for index in chart.cells):
        rest = tuple(item for item in cell.point.items() if item[0] not in chart.along)
        sizes[rest].add(cell.description["p"])
    return any(len(found) > 1 for found in sizes.values())


def _add_notes(figure: Figure, notes: list[str]) -> None:
    width = int(figure.get_figwidth() * _NOTE_CHARACTERS_PER_INCH)
    wrapped = (textwrap.wrap(note, width, break_long_words=False) for note in dict.fromkeys(notes))
    if lines := [line for note in wrapped for line in note]:
        figure.set_figheight(figure.get_figheight() + 0.15 * len(lines))
        figure.suptitle("\n".join(lines), x=0.01, ha="left", size=8, color=GUIDE_COLOUR)
