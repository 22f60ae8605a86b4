"""A stored run, and everything that can be made from it."""

# pandas, xarray, Matplotlib, Jinja and Arrow are each slower to import than a small study is to
# run, so every method imports what it needs.

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastsim.analysis.compare import compare_rows, compare_table
from fastsim.analysis.prose import progress, store_warnings
from fastsim.analysis.selection import estimator_name, estimator_names
from fastsim.analysis.summary import summary_rows, summary_table
from fastsim.analysis.tables import Row, Table, as_frame, render
from fastsim.errors import InputError
from fastsim.store.reader import Store
from fastsim.theory.metrics import metric_named

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

_PREVIEW_CELLS = 12


class Results:
    """The replications that a store held when it was opened, read from disk as they are needed.

    `metric` is always "risk" (eᵀΣe/p), "prediction_error" (eᵀΣe) or "l2_error" (‖e‖²).
    """

    def __init__(self, store: Store) -> None:
        self.store = store

    @property
    def estimators(self) -> list[str]:
        """The estimators' names."""
        return estimator_names(self.store)

    @property
    def warnings(self) -> list[str]:
        """What is missing from the store: replications not yet run, or damaged."""
        return store_warnings(self.store)

    def summary(self, metric: str = "risk") -> "pd.DataFrame":
        """One row for each cell: mean, quantiles and their intervals, prediction and verdict."""
        return as_frame(self.summary_rows(metric))

    def summary_rows(self, metric: str = "risk") -> list[Row]:
        """`summary` as dictionaries, with None for a missing value."""
        return summary_rows(self.store, metric_named(metric), range(len(self.store.cells)))

    def summary_text(self, metric: str = "risk", format: str = "table") -> str:
        """`summary` as a "table" or "latex" of its main columns, or "csv" or "json" of all."""
        return render(self.summary_rows(metric), format, summary_table)

    def compare(self, a: str, b: str, metric: str = "risk") -> "pd.DataFrame":
        """The differences a − b and ratios a/b of two estimators, paired by replication."""
        return as_frame(self.compare_rows(a, b, metric))

    def compare_rows(self, a: str, b: str, metric: str = "risk") -> list[Row]:
        """`compare` as dictionaries, with None for a missing value."""
        a, b = (estimator_name(self.store, name) for name in (a, b))
        return compare_rows(self.store, a, b, metric_named(metric))

    def compare_text(self, a: str, b: str, metric: str = "risk", format: str = "table") -> str:
        """`compare` in one of the formats of `summary_text`."""
        return render(self.compare_rows(a, b, metric), format, compare_table)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each fit. `export` writes the same rows without holding them in memory."""
        from fastsim.analysis.fits import to_frame

        return to_frame(self.store)

    def to_xarray(self, name: str | None = None) -> "xr.Dataset":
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
        metric: str = "risk",
        estimators: str | Iterable[str] | None = None,
        at: Mapping[str, Any] | None = None,
        path: str | PathLike[str] | None = None,
    ) -> "Figure":
        """A Matplotlib figure, also saved to `path` (PNG, PDF or SVG) if one is given.

        `kind` is "risk" or "ratio" (simulation over theory) against the swept key `x`, "heatmap"
        over `x` and `y`, "distribution" or "trace". By default the keys with most values go along
        the axes, and a few evenly spread values of each other key are shown; `at` picks the value
        or values of a key instead, as in `at={"scale": [1, 100]}`.
        """
        from fastsim.analysis.plots.kinds import draw
        from fastsim.analysis.plots.style import save_figure

        figure = draw(
            self.store, kind, metric_named(metric), x=x, y=y, estimators=estimators, at=at
        )
        if path is not None:
            save_figure(figure, self._destination(path))
        return figure

    def report(self, path: str | PathLike[str], metric: str = "risk") -> None:
        """Write one self-contained HTML page: the model, warnings, plots, table and provenance."""
        from fastsim.analysis.report import write_report

        write_report(self.store, self._destination(path), metric_named(metric))

    def export(self, path: str | PathLike[str]) -> None:
        """Write one row for each fit to a .csv or .parquet file, in bounded memory."""
        from fastsim.analysis.fits import export

        export(self.store, self._destination(path))

    def __repr__(self) -> str:
        return f"<Results {self._heading()}; estimators {', '.join(self.estimators)}>"

    def _repr_html_(self) -> str:
        from fastsim.analysis.report import fill_template

        return fill_template("notebook.html", heading=self._heading(), table=self._preview())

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
