"""The batches that share one form of design, turned into tasks and memory for `replicate`."""

from collections.abc import Iterator
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from fastsim.designs.completion import BLOCK
from fastsim.designs.drawn import DrawnDesigns
from fastsim.designs.rotation import Rotation
from fastsim.jit.vectors import Table, Vector, aligned, padded
from fastsim.losses.compiled import compile_loss
from fastsim.metrics import BY_COORDINATE, METRICS
from fastsim.metrics.compiled import measure_coordinates
from fastsim.sampling.noise import noise_source
from fastsim.sampling.streams import new_stream, stream_key
from fastsim.simulate.chains import NO_TREND, Chain, Trend
from fastsim.simulate.difficulty import allowed_distance
from fastsim.simulate.plan import Batch
from fastsim.simulate.tasks import SOURCE, TASK, Memory, Part, Records, Start, Tasks
from fastsim.solve.driver import RUNG, drive, rung_table
from fastsim.solve.methods.krylov import spaces_size
from fastsim.solve.policy import Rung
from fastsim.solve.workspace import workspace_size
from fastsim.study import Cell, Study


class Task(NamedTuple):
    """A fit of the cell at `place` in the study, or of one part of its linear chain."""

    place: int
    chain: Chain
    start: Start
    part: Part = Part.WHOLE
    trend: Trend = NO_TREND


class Stage:
    """Tasks and memory come in two kinds: with the solvers that rescue a hard fit, and without."""

    def __init__(self, batches: list[Batch], study: Study, wanted: Vector) -> None:
        self.form, self._study, self._wanted = batches[0].form, study, wanted
        self._after_rotation = wanted & BY_COORDINATE & self.form.rotated
        precisions = {self.form.precision, "float64"}
        self._rotations = {each: Rotation(self.form.covariance, each) for each in precisions}
        self._ladders = {
            place: rungs for batch in batches for place, rungs in batch.ladders.items()
        }
        by_batch = [
            [task for chain in batch.chains for task in _tasks_of(chain)] for batch in batches
        ]
        self.fits = [task for tasks in by_batch for task in tasks]
        self._fresh = [number == 0 for tasks in by_batch for number in range(len(tasks))]
        self._designs = DrawnDesigns(self.form)
        self._tasks: dict[tuple[bool, bool], Tasks] = {}

    def tasks(self, rescuers: bool, wanted: bool = True) -> Tasks:
        """Compiles the routines that it names. Without `rescuers`, the loop stops at a fit that
        needs them if they are `wanted`, and otherwise leaves it unfinished.
        """
        if (rescuers, wanted) not in self._tasks:
            length = max(map(len, self._ladders.values()))
            tables = {}
            for place, ladder in self._ladders.items():
                ready = _equipped(ladder, rescuers)
                tables[place] = rung_table(ladder if wanted else ready, len(ready), length)
            ladders = np.array([tables[task.place] for task in self.fits])
            self._tasks[rescuers, wanted] = self.unequipped._replace(
                driver=drive.address, ladders=ladders
            )
        return self._tasks[rescuers, wanted]

    def rungs(self, rescuers: bool) -> list[Rung]:
        """Those of all its ladders that are ready."""
        return [rung for each in self._ladders.values() for rung in _equipped(each, rescuers)]

    def memory(self, rescuers: bool, cancelled: Vector, write_out: bool = False) -> Memory:
        """Fresh memory; pages that a fit never reaches cost nothing."""
        n, p, (written, numbers) = self.form.n, self.form.covariance.p + 1, self._needs[rescuers]
        return Memory(
            design=self._designs.new(written or write_out),
            numbers=aligned(workspace_size(n, p, numbers)),
            spaces=aligned(self._spaces_size),
            noise_stream=new_stream(),
            noise=aligned(n),
            parts=aligned((2, padded(p))),
            part_sizes=np.zeros(2),
            history=aligned((2, padded(p))),
            cancelled=cancelled,
        )

    def records(self, count: int, coefficients: bool, errors: bool = False) -> Records:
        """Room for the results of so many replications."""
        shape, study = (len(self.fits), count), self._study
        coefficients |= self.form.rotated and any(cell.selects for cell in study.cells)
        errors |= bool(self._after_rotation.any())
        return Records(
            metrics=np.full((*shape, len(METRICS)), np.nan),
            traces=np.empty((*shape, 2, study.trace_length * ("trace" in study.record))),
            coefs=np.empty((*shape, self.form.covariance.p * coefficients)),
            errors=np.empty((*shape, self.form.covariance.p * errors)),
            ticks=np.zeros(len(self.fits)),
        )

    @property
    def rescue_bytes(self) -> int:
        """The memory that the rescuers add."""
        (written, numbers), (at_last, most) = self._needs[False], self._needs[True]
        entries = (self.form.n + 2 * BLOCK) * (self.form.covariance.p + BLOCK)
        return 8 * ((at_last - written) * entries + most - numbers)

    def unrotated(self, rows: Table) -> Table:
        """Rows in the study's coordinates."""
        return self._rotations["float64"](rows) if self.form.rotated else rows

    def finish_metrics(self, records: Records) -> None:
        """Add the metrics that could not be measured in Σ's eigenbasis."""
        if not self._after_rotation.any():
            return
        rotate = self._rotations[self.form.precision]
        coefs, errors = (
            rotate(rows.reshape(-1, rows.shape[-1])).reshape(rows.shape) if rows.size else rows
            for rows in (records.coefs, records.errors)
        )
        for number, task in enumerate(self.fits):
            vectors = coefs[number], self._study.plain_cells[task.place].delta, errors[number]
            measure_coordinates(*vectors, self._after_rotation, records.metrics[number])

    @cached_property
    def _needs(self) -> dict[bool, tuple[bool, int]]:
        """Without rescuers and with them: whether X is written out, and the solvers' memory."""
        needs = {}
        for rescuers in (False, True):
            rungs = self.rungs(rescuers)
            needs[rescuers] = any(r.explicit for r in rungs), max(r.method.memory for r in rungs)
        return needs

    @cached_property
    def _spaces_size(self) -> int:
        p = self.form.covariance.p
        return max(spaces_size(task.chain.spaces, task.chain.depth, p) for task in self.fits)

    @cached_property
    def unequipped(self) -> Tasks:
        """The tasks but for their driver and their ladders."""
        form, study, p = self.form, self._study, self.form.covariance.p
        cells = [study.plain_cells[task.place] for task in self.fits]
        deltas = {id(cell.delta): cell.delta for cell in cells}  # Cells share equal arrays.
        truths, weights = aligned((len(deltas) + 1, padded(p + 1))), aligned(p + 1)
        truths[:], weights[:p], weights[p] = 0.0, 1.0, 0.0
        for row, delta in zip(truths[1:], deltas.values(), strict=True):
            row[:p] = form.covariance.to_eigenbasis(delta) if form.rotated else delta
        truth_rows = {key: row for row, key in enumerate(deltas, start=1)}
        laws = {law: row for row, law in enumerate(dict.fromkeys((c.law, c.clip) for c in cells))}

        fits = np.zeros(len(cells), TASK)
        parameters = np.zeros((len(cells), max(len(cell.loss.parameters) for cell in cells)))
        for fit, own, task, cell in zip(fits, parameters, self.fits, cells, strict=True):
            own[: len(cell.loss.parameters)] = list(cell.loss.parameters.values())
            fields = _fields(task, cell, study.tol) | {"source": laws[cell.law, cell.clip]}
            fields["truth"] = truth_rows[id(cell.delta)] if _has_signal(task, cell) else 0
            for name, value in fields.items():
                fit[name] = value
        fits["fresh"] = self._fresh
        return Tasks(
            driver=0,
            fits=fits,
            ladders=np.empty((0, 0), RUNG),
            parameters=parameters,
            wanted=self._wanted & ~self._after_rotation,
            sources=np.array(
                [noise_source(law, form.n, clip, study.seed) for law, clip in laws], SOURCE
            ),
            truths=truths,
            weights=weights,
            kept=np.ones(form.n, bool),
            key=stream_key(study.seed, *form.purpose),
            tol=study.tol,
        )


def _tasks_of(chain: Chain) -> Iterator[Task]:
    first, *rest = chain.cells
    if chain.linear:
        yield from (Task(first, chain, Start.CENTRE, part) for part in (Part.SIGNAL, Part.NOISE))
        yield from (Task(place, chain, Start.COMBINED) for place in chain.cells)
    else:
        yield Task(first, chain, Start.NEW_SPACES if chain.spaces else Start.CENTRE)
        for place, trend in zip(rest, chain.trends or repeat(NO_TREND), strict=False):
            yield Task(place, chain, Start.WARM, trend=trend)


def _equipped(ladder: list[Rung], rescuers: bool) -> list[Rung]:
    """The rungs that are ready: all of them, or those of the first solver."""
    return [rung for rung in ladder if rescuers or rung.solver == ladder[0].solver]


def _has_signal(task: Task, cell: Cell) -> bool:
    """With no more columns than rows, OLS recovers the signal exactly, so that part is zero."""
    unbiased = cell.shrinkage.is_absent and cell.p + cell.intercept <= cell.n
    return task.part == Part.WHOLE or (task.part == Part.SIGNAL and not unbiased)


def _fields(task: Task, cell: Cell, tol: float) -> dict[str, object]:
    loss, whole = compile_loss(cell.loss), task.part == Part.WHOLE
    return {
        "part": task.part,
        "start": task.start,
        **task.trend._asdict(),
        "spaces": task.chain.spaces,
        "depth": task.chain.depth,
        "scale": cell.scale if whole else float(task.part == Part.NOISE),
        "offset": 0.0 if task.part == Part.NOISE else cell.true_intercept,
        "loss": loss.routine,
        "kinked": loss.kinked,
        "quadratic": loss.quadratic,
        **cell.shrinkage._asdict(),
        "group_size": min(cell.shrinkage.group_size, cell.p),
        "intercept": cell.intercept,
        "distance": allowed_distance(cell, tol) * (1.0 if whole else 0.5),
    }
