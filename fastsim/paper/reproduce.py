"""Runs the studies behind the paper's four figures, and has them drawn."""

import sys
from pathlib import Path

from fastsim import api
from fastsim.analysis.tables import Row, write_csv
from fastsim.files import make_directory
from fastsim.paper.comparison import compare_with_paper
from fastsim.paper.drawing import draw, drawing_process
from fastsim.paper.sweep import FORMULAS, Sweep
from fastsim.study import Study
from fastsim.theory.printed import ridge_as_printed

STUDIES = Path(__file__).with_name("studies")

# The figure that is quickest to draw comes last.
_ORDER = ("figure4", "figure1", "figure3", "figure2")


def reproduce(
    directory: Path, replications: int | None = None, threads: int | None = None
) -> list[Row]:
    """Write each figure and its store, and return the paper's numbers beside the measured ones.

    Stores already in `directory` are resumed or extended.
    """
    studies = {name: Study.from_toml(STUDIES / f"{name}.toml") for name in _ORDER}
    if replications is not None:
        studies = {name: study.with_replications(replications) for name, study in studies.items()}
    make_directory(directory)
    sweeps, drawings = {}, []
    with drawing_process() as executor:
        for name, study in studies.items():
            sweeps[name] = _sweep(name, study, directory, threads)
            drawings.append(executor.submit(draw, name, sweeps[name], directory))
        table = compare_with_paper(sweeps, studies["figure4"].plain_cells[0])
        for drawing in drawings:
            drawing.result()
    write_csv(table, directory / "comparison.csv")
    return table


def _sweep(name: str, study: Study, directory: Path, threads: int | None) -> Sweep:
    print(f"{name}: {', '.join(study.estimators)}", file=sys.stderr)
    rows = api.run(study, directory / f"{name}.h5", threads=threads).summary_rows("risk")
    if name == "figure3":
        for row, cell in zip(rows, study.plain_cells.values(), strict=True):
            row[FORMULAS["as printed"]] = ridge_as_printed(cell) / cell.p
    return Sweep(study.to_data()["estimators"], rows)
