"""A study's replications, computed on request from any number of threads."""

import math
import threading
from collections import defaultdict
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fastsim.designs.form import Form
from fastsim.jit.system import TICK_SECONDS
from fastsim.jit.vectors import Table, Vector
from fastsim.machine import spare_memory
from fastsim.metrics import METRICS, wanted_metrics
from fastsim.sampling.noise import draw_noise
from fastsim.simulate.array_stage import ArrayStage
from fastsim.simulate.plan import Batch, Plan, plan_study
from fastsim.simulate.replication import replicate
from fastsim.simulate.stage import Stage
from fastsim.simulate.tally import Tally
from fastsim.simulate.tasks import Part, Records
from fastsim.solve.driver import compiling
from fastsim.status import Status
from fastsim.store.block import Block
from fastsim.store.header import study_columns
from fastsim.study import Study
from fastsim.study.samples import borrowed_generators

# Bytes for compiling a rescuer and for BLAS's buffers, which end the process if they are refused.
_MARGIN = 150_000_000


class Replay(NamedTuple):
    """One fit with its data: y is X·beta + noise, plus any true intercept.

    The penalty is centred at `center`. `error` is coef − beta, which like the noise keeps its
    digits beside a far larger signal.
    """

    X: Table
    y: Vector
    beta: Vector
    center: Vector
    covariance: Table
    coef: Vector
    risk: float
    status: Status
    intercept: float
    noise: Vector
    error: Vector


class Simulator:
    """A replication's results depend on its number and the study, and on nothing else."""

    def __init__(self, study: Study, plan: Plan | None = None) -> None:
        self.study, self.plan = study, plan or plan_study(study)
        batches: dict[Form, list[Batch]] = defaultdict(list)
        for batch in self.plan.batches:
            batches[batch.form].append(batch)
        self._wanted, self._columns = wanted_metrics(study.cells), study_columns(study)
        self._stages = [Stage(each, study, self._wanted) for each in batches.values()]
        self._arrays = ArrayStage(study, self.plan.on_arrays, self._wanted)
        self._cancelled = np.zeros(1)
        largest = max((stage.rescue_bytes for stage in self._stages), default=0)
        self._room_to_rescue = threading.Semaphore(max(1, int(spare_memory() / 2 / (largest + 1))))

    def compile(self) -> None:
        """Compile, or load from the cache, all but the solvers that only a hard fit needs."""
        if self._stages:
            with compiling(rung for stage in self._stages for rung in stage.rungs(False)):
                for stage in self._stages:
                    memory, records = stage.memory(False, self._cancelled), stage.records(0, False)
                    replicate(stage.unequipped, memory, records, np.arange(0), 0, False)
                    stage.finish_metrics(records)

    def cancel(self) -> None:
        """Make every call of `run`, now or later, raise `CancelledError` within an iteration."""
        self._cancelled[0] = 1

    def run(self, start: int, stop: int, step: int = 1) -> Block:
        """The replications of this range."""
        numbers = range(start, stop, step)
        tally = Tally(self.study, self._columns, numbers)
        for stage in self._stages:
            records = stage.records(len(numbers), "coefficients" in tally.extras)
            self._replicate(stage, records, np.arange(start, stop, step))
            stage.finish_metrics(records)
            for number, task in enumerate(stage.fits):
                # The cells of a linear chain share the cost of its two parts.
                payers = task.place if task.part == Part.WHOLE else task.chain.cells
                tally.seconds[payers] += TICK_SECONDS * records.ticks[number] / np.size(payers)
                if task.part == Part.WHOLE and numbers:
                    tally.values[task.place] = records.metrics[number]
                    self._keep_extras(stage, records, number, tally.extras)
        self._arrays.run(numbers, tally, self._cancelled)
        return tally.block()

    def replay(self, cell_index: int, replication: int) -> Replay:
        """One fit, repeated along with the others that shared its X, and with X written out."""
        if cell_index in self.plan.on_arrays:
            return self._replay_on_arrays(cell_index, replication)
        cell = self.study.plain_cells[cell_index]
        stage = Stage([self._batch_for_replay(cell_index)], self.study, self._wanted)
        records = stage.records(1, coefficients=True, errors=True)
        columns = self._replicate(stage, records, np.array([replication]), write_out=True)
        place = [(task.place, task.part) for task in stage.fits].index((cell_index, Part.WHOLE))
        values = dict(zip(METRICS, records.metrics[place, 0].tolist(), strict=True))
        X = stage.unrotated(np.array(columns[: cell.p].T, order="C"))
        (noise,) = cell.scale * draw_noise(
            cell.law, cell.n, cell.clip, self.study.seed, replication, replication + 1
        )
        coef, error = stage.unrotated(np.array([records.coefs[place, 0], records.errors[place, 0]]))
        return Replay(
            X=X,
            y=cell.true_intercept + X @ cell.beta + noise,
            beta=cell.beta,
            center=cell.center,
            covariance=cell.covariance.matrix(),
            coef=coef + cell.center,
            risk=values["risk"],
            status=Status(int(values["status"])),
            intercept=values["intercept"] if cell.intercept else 0.0,
            noise=noise,
            error=error,
        )

    def _replay_on_arrays(self, cell_index: int, replication: int) -> Replay:
        cell, stage = (
            self.study.cells[cell_index],
            ArrayStage(self.study, [cell_index], self._wanted),
        )
        with borrowed_generators():
            _, _, drawn, fitted = next(stage.fits(range(replication, replication + 1)))
        error = fitted.coef - drawn.beta
        return Replay(
            X=drawn.X.copy(),
            y=drawn.y,
            beta=drawn.beta,
            center=cell.center,
            covariance=drawn.covariance(),
            coef=fitted.coef,
            risk=float(drawn.errors(error[None])[0]) / cell.p,
            status=Status(fitted.status),
            intercept=0.0 if math.isnan(fitted.intercept) else float(fitted.intercept),
            noise=drawn.noise,
            error=error,
        )

    def _batch_for_replay(self, cell_index: int) -> Batch:
        """A lazy X depends on every fit to it, and a dense one on none."""
        batch = next(batch for batch in self.plan.batches if cell_index in batch.ladders)
        own = [chain for chain in batch.chains if cell_index in chain.cells]
        return batch if batch.form.capacity else batch._replace(chains=own)

    def _keep_extras(
        self, stage: Stage, records: Records, number: int, extras: dict[str, Table]
    ) -> None:
        place = stage.fits[number].place
        cell = self.study.cells[place]
        if "trace" in extras:
            extras["trace"][place] = records.traces[number, :, 0] / cell.p
            extras["trace_seconds"][place] = TICK_SECONDS * records.traces[number, :, 1]
        if "coefficients" in extras:
            coefs = stage.unrotated(records.coefs[number]) + cell.center
            extras["coefficients"][place, :, : cell.p] = coefs

    def _replicate(
        self, stage: Stage, records: Records, numbers: Vector, write_out: bool = False
    ) -> Table:
        """A replication that needs a rescue is repeated with one, along the very same path.

        Where the memory for that cannot be had, its fit stays unconverged and is counted so.
        Returns the columns of the last X, if it was written out.
        """

        def go_on(row: int, rescuers: bool, wanted: bool) -> tuple[int, Table]:
            memory = stage.memory(rescuers, self._cancelled, write_out)
            done = replicate(
                stage.tasks(rescuers, wanted), memory, records, numbers, row, write_out
            )
            return done, memory.design.matrix.data

        done, columns = go_on(0, False, True)
        if done < len(numbers):
            with self._room_to_rescue, suppress(MemoryError):
                if stage.rescue_bytes + self.plan.bytes_per_thread + _MARGIN < spare_memory():
                    done, columns = go_on(done, True, True)
        if done < len(numbers):
            done, columns = go_on(done, False, False)
        if done < len(numbers):
            raise CancelledError
        return columns
