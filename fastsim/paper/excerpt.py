"""The store of a study whose cells have all been simulated in a larger one."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fastsim.analysis.selection import estimator_cells
from fastsim.simulate.job import Job
from fastsim.simulate.plan import DRAWS_VERSION
from fastsim.store.block import Block
from fastsim.store.files import sole_writer
from fastsim.store.header import study_header
from fastsim.store.layout import Layout
from fastsim.store.reader import Store
from fastsim.store.writer import create
from fastsim.study import Study
from fastsim.theory.predict import predict_cells


def copy_fits(study: Study, source: Store, path: Path) -> None:
    """Put at `path` what running `study` would, if there is nothing there or only a shorter run.

    `source` is a finished run of the same study with further estimators. Draws depend on a cell's
    values and not on its neighbours, so its fits are the ones that `study` would compute.
    """
    job = Job(study)
    with sole_writer(path):
        if store := job.existing_store(path):
            store.close()
            if store.replications >= study.replications:
                return
        predictions = predict_cells(study.cells, study.seed)
        header = study_header(study, predictions, job.plan.routes, DRAWS_VERSION)
        layout = job.layout(study.replications)
        cells = [index for name in header.axes for index in estimator_cells(source, name)]
        create(path, header, layout, _blocks(source, cells, layout)).close()


def _blocks(source: Store, cells: list[int], layout: Layout) -> Iterator[Block]:
    fields = {name: np.array([source.read(name, i) for i in cells]) for name in layout.fields}
    seconds_per_fit = source.seconds[cells] / source.completed
    for numbers in map(layout.numbers_of, range(layout.blocks)):
        values = {name: field[:, numbers] for name, field in fields.items()}
        yield Block(numbers.start, seconds=seconds_per_fit * len(numbers), **values)  # type: ignore[arg-type]
