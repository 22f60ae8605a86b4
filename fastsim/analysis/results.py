"""A stored run, and everything that can be made from it."""

# Some types are imported only for checkers, and `inspect.signature` must not look for them.
from __future__ import annotations

# pandas, xarray, Matplotlib, Jinja and Arrow are each slower to import than a small study is to
# run, so every method imports what it needs.
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastsim.analysis.compare import compare_rows, compare_table
from fastsim.analysis.failures import passed_on
from fastsim.analysis.measures import metric_names, stored_metric
from fastsim.analysis.paper_layout import paper_text
from fastsim.analysis.paper_table import default_metrics, table_rows
from fastsim.analysis.prose import progress, store_warnings
from fastsim.analysis.selection import estimator_name, estimator_names, listed
from fastsim.analysis.summary import summary_rows, summary_table
from fastsim.analysis.tables import Layout, Row, Table, as_frame, render
from fastsim.errors import InputError
from fastsim.store.reader import Store

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

_PREVIEW_CELLS = 12


class Results:
    """The replications that a store held when it was opened, read from disk as they are needed.

    `metric` is always one of `metrics`, such as "risk" (eᵀΣe/p) or "prediction_error" (eᵀΣe).
    """

    def __init__(self, store: Store) -> None:
        self.store = store

    @property
    def estimators(self) -> list[str]:
        """The estimators' names."""
        return estimator_names(self.store)

    @property
    def metrics(self) -> list[str]:
        """The metrics that this store can give."""
        return metric_names(self.store)

    @property
    def warnings(self) -> list[str]:
        """Missing replications, and the first traceback and warning of each user's estimator."""
        return [*store_warnings(self.store), *passed_on(self.store)]

    def summary(self, metric: str = "risk") -> pd.DataFrame:
        """One row for each cell: mean, quantiles and their intervals, prediction and verdict."""
        return as_frame(self.summary_rows(metric))

    def summary_rows(self, metric: str = "risk") -> list[Row]:
        """`summary` as dictionaries, with None for a missing value."""
        return summary_rows(
            self.store, stored_metric(self.store, metric), range(len(self.store.cells))
        )

    def summary_text(self, metric: str = "risk", format: str = "table") -> str:
        """`summary` as a "table" or "latex" of its main columns, or "csv" or "json" of all."""
        return render(self.summary_rows(metric), format, self._titled(summary_table, metric))

    def table(self, metrics: str | Iterable[str] | None = None) -> pd.DataFrame:
        """The entries of a paper's table, in a row for each cell and metric.

        `statistic` says whether `estimate` and `standard_error` are the mean's or, where those are
        withheld, the median's. `table_text` lays them out.
        """
        return as_frame(self.table_rows(metrics))

    def table_rows(self, metrics: str | Iterable[str] | None = None) -> list[Row]:
        """`table` as dictionaries, with None for a missing value."""
        return table_rows(self.store, self._metrics(metrics))

    def table_text(self, metrics: str | Iterable[str] | None = None, format: str = "table") -> str:
        """Estimators down and model points across, as "table" or "latex"; or "csv" or "json"."""
        return paper_text(self.store, self._metrics(metrics), format)

    def compare(self, a: str, b: str, metric: str = "risk") -> pd.DataFrame:
        """The differences a − b and ratios a/b of two estimators, paired by replication."""
        return as_frame(self.compare_rows(a, b, metric))

    def compare_rows(self, a: str, b: str, metric: str = "risk") -> list[Row]:
        """`compare` as dictionaries, with None for a missing value."""
        a, b = (estimator_name(self.store, name) for name in (a, b))
        return compare_rows(self.store, a, b, stored_metric(self.store, metric))

    def compare_text(self, a: str, b: str, metric: str = "risk", format: str = "table") -> str:
        """`compare` in one of the formats of `summary_text`."""
        return render(self.compare_rows(a, b, metric), format, self._titled(compare_table, metric))

    def to_frame(self) -> pd.DataFrame:
        """One row for each fit. `export` writes the same rows without holding them in memory."""
        from fastsim.analysis.fits import to_frame

        return to_frame(self.store)

    def to_xarray(self, name: str | None = None) -> xr.Dataset:
        """One estimator's fits, with an axis for each swept key and one for the replication.

        Recorded traces come with `trace_cut`, and coefficients are NaN beyond a cell's p. The name
        may be left out if the study has one estimator.
        """
        from fastsim.analysis.arrays import to_xarray

        if name is None and len(self.estimators) > 1:
            raise InputError(f"name one of the estimators: {', '.join(self.estimators)}")
        return to_xarray(self.store, estimator_name(self.store, name or self.estimators[0]))

    def plot(
        self,
        kind: str = "risk",
        *,
        x: str | None = None,
        y: str | None = None,
        metric: str | None = None,
        estimators: str | Iterable[str] | None = None,
        at: Mapping[str, Any] | None = None,
        path: str | PathLike[str] | None = None,
    ) -> Figure:
        """A Matplotlib figure, also saved to `path` (PNG, PDF or SVG) if one is given.

        `kind` is "risk" or "ratio" (simulation over theory) against the swept key `x`, "heatmap"
        or "winner" over `x` and `y`, "distribution", "trace" or "timing". By default the keys with
        most values go along the axes, and a few evenly spread values of each other key are shown;
        `at` picks the value or values of a key instead, as in `at={"scale": [1, 100]}`. The default
        `metric` is "risk", or "prediction_error" if p varies along an axis.
        """
        from fastsim.analysis.plots.kinds import draw
        from fastsim.analysis.plots.style import save_figure

        named = None if metric is None else stored_metric(self.store, metric)
        figure = draw(self.store, kind, named, x=x, y=y, estimators=estimators, at=at)
        if path is not None:
            save_figure(figure, self._destination(path))
        return figure

    def report(self, path: str | PathLike[str], metric: str | None = None) -> None:
        """Write one self-contained HTML page: the model, warnings, plots, table and provenance."""
        from fastsim.analysis.report import write_report

        named = None if metric is None else stored_metric(self.store, metric)
        write_report(self.store, self._destination(path), named)

    def export(self, path: str | PathLike[str]) -> None:
        """Write one row for each fit to a .csv or .parquet file, in bounded memory."""
        from fastsim.analysis.fits import export

        export(self.store, self._destination(path))

    def __repr__(self) -> str:
        return f"<Results {self._heading()}; estimators {', '.join(self.estimators)}>"

    def _repr_html_(self) -> str:
        from fastsim.analysis.report import fill_template

        return fill_template("notebook.html", heading=self._heading(), table=self._preview())

    def _metrics(self, words: str | Iterable[str] | None) -> list[str]:
        named = [stored_metric(self.store, word) for word in listed(() if words is None else words)]
        return list(dict.fromkeys(named)) or default_metrics(self.store)

    def _titled(self, layout: Layout, metric: str) -> Layout:
        """The layout, with a caption that first says what is measured."""
        name = stored_metric(self.store, metric)

        def titled(rows: Sequence[Row]) -> Table:
            table = layout(rows)
            return table._replace(caption=f"metric = {name}, {table.caption}".removesuffix(", "))

        return titled

    def _heading(self) -> str:
        return f"{self.store.path.name}: {progress(self.store)}"

    def _preview(self) -> Table:
        """The summary of a few cells from across the study, so that it stays quick."""
        cells = range(len(self.store.cells))
        shown = cells[:: -(-len(cells) // _PREVIEW_CELLS)]
        table = summary_table(summary_rows(self.store, "risk", shown))
        rest = [f"This shows {len(shown)} of the cells; summary() has them all."] * (shown != cells)
        return table._replace(notes=[*table.notes, *self.warnings, *rest])

    def _destination(self, path: str | PathLike[str]) -> Path:
        if Path(path).resolve() == self.store.path.resolve():
            raise InputError(f"cannot write {path}: it is the store itself")
        return Path(path)
