"""A study's replications, computed on request from any number of threads."""

import threading
from collections import defaultdict
from concurrent.futures import CancelledError
from typing import NamedTuple

import numpy as np

from fastsim.jit.vectors import Table, Vector
from fastsim.simulate.chains import Chain
from fastsim.simulate.machine import usable_memory
from fastsim.simulate.plan import Plan, plan_study
from fastsim.simulate.replication import replicate
from fastsim.simulate.script import Bench, Results
from fastsim.simulate.stage import Setting, Stage
from fastsim.status import Status
from fastsim.store.block import Block
from fastsim.study import Study


class Replay(NamedTuple):
    """One fit with its data: y = X·beta + noise, and the penalty is centred at `center`."""

    X: Table
    y: Vector
    beta: Vector
    center: Vector
    covariance: Table
    coef: Vector
    risk: float
    status: Status


class Simulator:
    """A replication's results depend on its number and the study, and on nothing else."""

    def __init__(self, study: Study, plan: Plan | None = None) -> None:
        self.study, self.plan = study, plan or plan_study(study)
        chains: dict[Setting, list[Chain]] = defaultdict(list)
        for chain in self.plan.chains:
            chains[Setting.of(chain.cells[0], study, self.plan)].append(chain)
        self._stages = [Stage(*staged, study, self.plan) for staged in chains.items()]
        self._cancelled = np.zeros(1)
        largest = max(stage.rescue_bytes for stage in self._stages)
        self._room_to_rescue = threading.Semaphore(max(1, int(usable_memory() / 2 / largest)))

    def compile(self) -> None:
        """Compile, or load from the cache, all but the solvers that only a hard fit needs."""
        self.run(0, 0)

    def cancel(self) -> None:
        """Make every call of `run`, now or later, raise `CancelledError` within an iteration."""
        self._cancelled[0] = 1

    def run(self, start: int, stop: int, step: int = 1) -> Block:
        """The replications of this range."""
        numbers, cells = np.arange(start, stop, step), self.study.cells
        results, seconds = self._new_results(len(numbers)), np.zeros(len(cells))
        keep = "coefficients" in self.study.record
        coefficients = [np.empty(0)] * len(cells)
        for stage in self._stages:
            own = _for_stage(results, stage, len(numbers) * keep)
            self._replicate(stage, own, numbers)
            _share_seconds(stage, own.nanoseconds / 1e9, seconds)
            for task, coefs in zip(stage.tasks, own.coefs, strict=True):
                if keep and task.part is None and len(numbers):
                    coefficients[task.index] = stage.unrotated(coefs) + cells[task.index].center
        trace = results.trace if "trace" in self.study.record else None
        return Block(start, *results[:5], seconds, trace, coefficients if keep else None)

    def replay(self, cell_index: int, replication: int) -> Replay:
        """One fit, repeated along with the others of its chain, and with X written out."""
        cell = self.study.cells[cell_index]
        chain = next(chain for chain in self.plan.chains if cell_index in chain.cells)
        setting = Setting.of(chain.cells[0], self.study, self.plan)
        stage = Stage(setting, [chain], self.study, self.plan)
        results = _for_stage(self._new_results(1), stage, 1)
        bench = self._replicate(stage, results, np.array([replication]), write_out=True)
        place = [task.index if task.part is None else -1 for task in stage.tasks].index(cell_index)
        X = np.array(bench.design.matrix.data)
        if stage.rotation is not None:
            X = X @ stage.rotation.T
        return Replay(
            X=X,
            y=X @ cell.beta + cell.scale * bench.draws,
            beta=cell.beta,
            center=cell.center,
            covariance=cell.covariance.matrix(),
            coef=stage.unrotated(results.coefs[place])[0] + cell.center,
            risk=float(results.risk[cell_index, 0]),
            status=Status(results.status[cell_index, 0]),
        )

    def _replicate(
        self, stage: Stage, results: Results, numbers: Vector, write_out: bool = False
    ) -> Bench:
        """A replication that needs a rescue is repeated with one, along the very same path."""
        bench = stage.bench(False, self._cancelled, write_out)
        done = replicate(stage.script(False), bench, results, numbers, 0, write_out)
        if done < len(numbers) and not self._cancelled[0]:
            with self._room_to_rescue:
                bench = stage.bench(True, self._cancelled, write_out)
                done = replicate(stage.script(True), bench, results, numbers, done, write_out)
        if done < len(numbers):
            raise CancelledError
        return bench

    def _new_results(self, count: int) -> Results:
        shape = (len(self.study.cells), count)
        trace_length = self.study.trace_length if "trace" in self.study.record else 0
        return Results(
            risk=np.empty(shape),
            l2_error=np.empty(shape),
            noise_energy=np.empty(shape),
            iterations=np.empty(shape, np.int32),
            status=np.empty(shape, np.uint8),
            trace=np.empty((*shape, trace_length)),
            coefs=np.empty((0, 0, 0)),
            nanoseconds=np.empty(0),
        )


def _for_stage(results: Results, stage: Stage, coef_rows: int) -> Results:
    tasks, p = len(stage.tasks), stage.setting.covariance.p
    return results._replace(coefs=np.empty((tasks, coef_rows, p)), nanoseconds=np.zeros(tasks))


def _share_seconds(stage: Stage, by_task: Vector, by_cell: Vector) -> None:
    """The cells of a linear chain share the cost of its two parts."""
    first = 0
    for chain in stage.chains:
        parts, count = 2 * chain.linear, len(chain.cells)
        spent = by_task[first : first + parts + count]
        by_cell[chain.cells] = spent[parts:] + spent[:parts].sum() / count
        first += parts + count
