"""The paper's model, and the place where the audit's studies run and its figures go."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from fastsim import api
from fastsim.analysis.plots import curves
from fastsim.analysis.plots.style import new_figure, save_figure, styled
from fastsim.analysis.tables import Row, with_best_mean
from fastsim.losses import Huber
from fastsim.model.noise import StudentT
from fastsim.penalties import Ridge
from fastsim.study import Design, Estimator, Noise, Signal, Study

Curves = dict[str, list[Row]]
"""Summary rows of the prediction error, by estimator."""

TAIL_INDEX = 1.5
LAW = StudentT(TAIL_INDEX)
SIZES = [200, 2_000, 20_000, 100_000]
HUBER = Estimator(Huber(1.5), Ridge(), lam=0.1)
TRANSFER = Estimator(penalty=Ridge(), lam_tilde=1, center="prior")


def design(n: Any, gamma: Any = 0.5, **entries: Any) -> Design:
    """The paper's design, with AR(1) correlation 0.5."""
    return Design(n=n, gamma=gamma, covariance="ar1", rho=0.5, **entries)


def noise(df: Any = TAIL_INDEX, **size: Any) -> Noise:
    """The paper's noise: winsorised Student-t."""
    return Noise(StudentT(df), winsorize=True, **size)


def study(
    design: Design,
    noise: Noise,
    estimators: Mapping[str, Estimator],
    replications: int = 1,
    prior_distance: Any = 1.0,
) -> Study:
    """A study with the audit's seed."""
    return Study(
        design=design,
        signal=Signal(prior_distance=prior_distance),
        noise=noise,
        estimators=estimators,
        replications=replications,
        seed=1,
    )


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
