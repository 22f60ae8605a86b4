"""Runs the studies behind the paper's four figures, and draws them."""

import sys
from pathlib import Path

from fastsim import api
from fastsim.analysis.plots.style import save_figure, styled
from fastsim.analysis.tables import Row, render
from fastsim.files import make_directory, replacing
from fastsim.paper.comparison import compare_with_paper
from fastsim.paper.figures import FIGURES
from fastsim.paper.sweep import Sweep
from fastsim.study import Study

STUDIES = Path(__file__).with_name("studies")


def reproduce(
    directory: Path, replications: int | None = None, threads: int | None = None
) -> list[Row]:
    """Write each figure and its store, and return the paper's numbers beside the measured ones.

    Stores already in `directory` are resumed or extended.
    """
    studies = {name: Study.from_toml(STUDIES / f"{name}.toml") for name in FIGURES}
    if replications is not None:
        studies = {name: study.with_replications(replications) for name, study in studies.items()}
    make_directory(directory)
    sweeps = []
    for name, study in studies.items():
        print(f"{name}: {', '.join(study.estimators)}", file=sys.stderr)
        results = api.run(study, directory / f"{name}.h5", threads=threads, progress=True)
        sweeps.append(Sweep(study, results.summary_rows("risk")))
        _draw(name, sweeps[-1], directory)
    table = compare_with_paper(*sweeps)
    with replacing(directory / "comparison.csv") as file:
        file.write(f"{render(table, 'csv')}\n".encode())
    return table


def _draw(name: str, sweep: Sweep, directory: Path) -> None:
    with styled():
        figure = FIGURES[name](sweep)
    save_figure(figure, directory / f"{name}.png")
    # The PDF reuses the layout that the PNG has just solved for.
    figure.set_layout_engine("none")
    save_figure(figure, directory / f"{name}.pdf")
