"""Runs the studies behind the paper's four figures, and has them drawn."""

import sys
from pathlib import Path

from fastsim import api
from fastsim.analysis.tables import Row, render
from fastsim.files import make_directory, replacing
from fastsim.paper.comparison import compare_with_paper
from fastsim.paper.drawing import draw, drawing_process
from fastsim.paper.sweep import Sweep
from fastsim.study import Study

STUDIES = Path(__file__).with_name("studies")


def reproduce(
    directory: Path, replications: int | None = None, threads: int | None = None
) -> list[Row]:
    """Write each figure and its store, and return the paper's numbers beside the measured ones.

    Stores already in `directory` are resumed or extended.
    """
    studies = {path.stem: Study.from_toml(path) for path in sorted(STUDIES.glob("figure*.toml"))}
    if replications is not None:
        studies = {name: study.with_replications(replications) for name, study in studies.items()}
    make_directory(directory)
    sweeps, drawings = [], []
    with drawing_process() as executor:
        for name, study in studies.items():
            print(f"{name}: {', '.join(study.estimators)}", file=sys.stderr)
            results = api.run(study, directory / f"{name}.h5", threads=threads)
            sweeps.append(Sweep(study, results.summary_rows("risk")))
            drawings.append(executor.submit(draw, name, sweeps[-1], directory))
        table = compare_with_paper(*sweeps)
        for drawing in drawings:
            drawing.result()
    with replacing(directory / "comparison.csv") as file:
        file.write(f"{render(table, 'csv')}\n".encode())
    return table
