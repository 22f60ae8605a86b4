"""The kinds of figure that a store can be drawn as."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from matplotlib.figure import Figure

from fastsim.analysis.plots.panels import Chart
from fastsim.analysis.plots.replications import distribution_figure, trace_figure
from fastsim.analysis.plots.style import styled
from fastsim.analysis.plots.sweeps import heatmap_figure, ratio_figure, risk_figure
from fastsim.analysis.selection import select, swept_key, swept_values
from fastsim.errors import InputError
from fastsim.store.reader import Store
from fastsim.study.values import choice

# Each kind's drawing, and the axes that it lays along swept keys.
KINDS: dict[str, tuple[Callable[[Chart], Figure], str]] = {
    "risk": (risk_figure, "x"),
    "ratio": (ratio_figure, "x"),
    "distribution": (distribution_figure, ""),
    "heatmap": (heatmap_figure, "xy"),
    "trace": (trace_figure, ""),
}


def draw(
    store: Store,
    kind: str,
    metric: str,
    *,
    x: str | None = None,
    y: str | None = None,
    estimators: str | Iterable[str] | None = None,
    at: Mapping[str, Any] | None = None,
) -> Figure:
    """One figure of the store; `Results.plot` describes the arguments."""
    figure_of, free_axes = KINDS[choice("kind", kind, KINDS)]
    if not store.completed:
        raise InputError(f"{store.path} holds no replications yet, so there is nothing to plot")
    cells = select(store, estimators, at or {})
    sweep = swept_values(store, cells)
    along = {name: word for name, word in (("x", x), ("y", y)) if word is not None}
    if unused := along.keys() - {*free_axes}:
        raise InputError(f"{min(unused)} does not apply to a {kind} plot")
    keys = {name: swept_key(name, word, sweep) for name, word in along.items()}
    chosen = {swept_key("at", word, sweep) for word in at or {}}
    with styled():
        return figure_of(Chart(store, metric, cells, chosen, **keys))
