"""The place where the audit's studies run and its figures go."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib.axes import Axes

from fastsim import api
from fastsim.analysis.plots import curves
from fastsim.analysis.plots.style import new_figure, save_figure, styled
from fastsim.analysis.tables import Row, with_best_mean
from fastsim.study import Study

Curves = dict[str, list[Row]]
"""Summary rows of the prediction error, by estimator."""


class Lab:
    """Runs studies into one directory, and counts the fits that did not converge."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.unconverged = 0

    def run(self, name: str, study: Study) -> Curves:
        """Simulate the study into `name`.h5, or resume it there."""
        print(f"{name}: {', '.join(study.estimators)}", file=sys.stderr)
        results = api.run(study, self.directory / f"{name}.h5", progress=True)
        rows = list(map(with_best_mean, results.summary_rows("prediction_error")))
        self.unconverged += sum(row["unconverged"] for row in rows)
        return {key: [row for row in rows if row["estimator"] == key] for key in study.estimators}

    @contextmanager
    def figure(self, name: str, panels: int = 1) -> Iterator[list[Axes]]:
        """Axes to draw on, saved with a legend as `name`.png when the block ends."""
        with styled():
            figure, axes = new_figure(panels, size=(6.4, 4.2) if panels == 1 else (4.4, 3.8))
            yield axes
            curves.draw_legend(figure)
        save_figure(figure, self.directory / f"{name}.png")


def draw_errors(axes: Axes, found: Curves, x: str, title: str, first_colour: int = 0) -> None:
    """Each estimator's simulated and predicted error against `x`, on log axes."""
    for index, (name, rows) in enumerate(found.items(), start=first_colour):
        curves.draw_risk_curve(axes, rows, x, name, index)
    axes.set(xscale="log", yscale="log", title=title)
    axes.set(xlabel=curves.axis_label(x), ylabel=curves.METRIC_LABELS["prediction_error"])
