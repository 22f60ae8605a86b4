"""The chains that share one kind of design, turned into a script and memory for `replicate`."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastsim.designs import completion
from fastsim.designs.correlation import correlated_metric
from fastsim.designs.dense import DENSE, dense_draw, storage_of
from fastsim.designs.design import Design, explicit
from fastsim.designs.lazy import LAZY, lazy_draw
from fastsim.designs.metric import Metric, diagonal_metric
from fastsim.designs.triangular import TRIANGULAR
from fastsim.jit.matrices import as_matrix
from fastsim.jit.vectors import Table, Vector, aligned, padded
from fastsim.losses.compiled import compile_loss
from fastsim.model.covariance import AR1, Covariance, Diagonal
from fastsim.sampling.noise import noise_source
from fastsim.sampling.streams import new_stream, stream_key
from fastsim.simulate import costs
from fastsim.simulate.chains import Chain
from fastsim.simulate.difficulty import allowed_distance
from fastsim.simulate.plan import Plan, lazy_capacity
from fastsim.simulate.routing import Route
from fastsim.simulate.script import RUNG, SOURCE, TASK, Bench, Script, Start
from fastsim.solvers.catalogue import SOLVERS, Implementation, implementation
from fastsim.solvers.krylov import krylov, space_memory
from fastsim.solvers.problem import new_work
from fastsim.solvers.rounding import ROUNDING
from fastsim.study import Cell, Study

# Past this p, AR(1)'s recursion serves in place of its p × p eigenvectors.
LARGEST_ROTATION = 2000


class Setting(NamedTuple):
    """What fixes a design. A `rotated` one works in Σ's eigenbasis, where Σ is diagonal.

    A `turned` one is the lazy engine's triangular form.
    """

    n: int
    covariance: Covariance
    entries: str
    entries_df: float | None
    engine: str
    precision: str
    rotated: bool
    turned: bool
    capacity: int

    @classmethod
    def of(cls, index: int, study: Study, plan: Plan) -> "Setting":
        """The setting of one cell."""
        cell, route = study.cells[index], plan.routes[index]
        if route.engine == "dense":
            design = (cell.n, cell.covariance, cell.entries.name, cell.entries_df)
            return cls(*design, "dense", "float32", False, False, 0)
        capacity = lazy_capacity(cell, route, plan.ladders[index])
        design = (cell.n, cell.covariance, cell.entries.name, None)
        return cls(
            *design, "lazy", route.precision, _can_rotate(cell), costs.is_turned(cell), capacity
        )


def _can_rotate(cell: Cell) -> bool:
    """Gaussian Z and a ridge penalty look the same in every basis."""
    large = isinstance(cell.covariance, AR1) and cell.p > LARGEST_ROTATION
    return cell.shrinkage.l1 == 0 and not large and not isinstance(cell.covariance, Diagonal)


class Task(NamedTuple):
    """A fit of the cell at `index`, or with `part`, of its response to the signal or the noise."""

    index: int  # type: ignore[assignment]
    start: Start
    fresh: bool
    part: int | None = None
    spaces: int = 0
    depth: int = 0


SIGNAL_PART, NOISE_PART = range(2)


class Stage:
    """An `equipped` script or bench has the whole of each ladder, not only its first rung."""

    def __init__(self, setting: Setting, chains: list[Chain], study: Study, plan: Plan) -> None:
        self.setting, self.chains = setting, chains
        self._study, self._plan = study, plan
        self.tasks = [task for chain in chains for task in self._tasks_of(chain)]
        self._scripts: dict[bool, Script] = {}

    def script(self, equipped: bool) -> Script:
        """Compiles the routines that it names."""
        if equipped not in self._scripts:
            self._scripts[equipped] = self._common._replace(rungs=self._rungs(equipped))
        return self._scripts[equipped]

    def bench(self, equipped: bool, cancelled: Vector, write_out: bool = False) -> Bench:
        """Fresh memory; pages that a fit never reaches cost nothing."""
        setting, study = self.setting, self._study
        n, p, lazy = setting.n, setting.covariance.p, setting.engine == "lazy"
        if lazy:
            routine = (TRIANGULAR if setting.turned else LAZY)[setting.precision]
            filler = completion.COMPLETE_LAZY[setting.precision, setting.turned]
            rows = min(n, setting.capacity + 1) if setting.turned else n
            draw = lazy_draw(n, p, setting.capacity, setting.precision, rows)
        else:
            storage = storage_of(n, p, setting.entries)
            routine, filler = DENSE[storage], completion.COMPLETE_DENSE[storage.exact]
            draw = dense_draw(n, p, setting.entries, setting.entries_df)
        written = write_out or bool(self.script(equipped).rungs["explicit"].any())
        matrix = as_matrix(aligned((n, p) if written else (0, 0)))
        trace_length = study.trace_length if "trace" in study.record else 0
        depth = max(chain.depth for chain in self.chains)
        return Bench(
            design=Design(routine.address, n, p, self._metric, matrix, draw),
            work=new_work(n, p, self._memory[equipped], trace_length, cancelled),
            completion=filler.address if written else 0,
            explicit=explicit.address if written else 0,
            scratch=aligned(completion.BLOCK * (n + padded(p)) * written),
            noise_stream=new_stream(),
            draws=aligned(n),
            energy=np.zeros(1),
            noise=aligned(n),
            parts=aligned((2, padded(p))),
            part_sizes=np.zeros(2),
            krylov=krylov.address if depth else 0,
            spaces=space_memory(depth, p) if depth else np.empty((0, 0)),
            state=np.zeros(2, np.int64),
        )

    @property
    def rescue_bytes(self) -> int:
        """The memory that an equipped bench adds."""
        return 8 * (self.setting.n * self.setting.covariance.p + self._memory[True])

    @property
    def rotation(self) -> Table | None:
        """The basis that the fits are in, if it is not the study's own."""
        return self.setting.covariance.eigenvectors if self.setting.rotated else None

    def unrotated(self, rows: Table) -> Table:
        """Rows in the study's coordinates, one at a time so that none depends on the others."""
        vectors = self.rotation
        return rows if vectors is None else np.array([vectors @ row for row in rows])

    def _tasks_of(self, chain: Chain) -> Iterator[Task]:
        first, lazy = chain.cells[0], self.setting.engine == "lazy"
        if chain.linear:
            yield Task(first, Start.CENTRE, lazy, SIGNAL_PART)
            yield Task(first, Start.CENTRE, False, NOISE_PART)
            yield from (Task(index, Start.COMBINED, False) for index in chain.cells)
        elif chain.spaces:
            shape = {"spaces": chain.spaces, "depth": chain.depth}
            yield Task(first, Start.NEW_SPACES, lazy, **shape)
            yield from (Task(index, Start.SPACES, False, **shape) for index in chain.cells[1:])
        else:
            yield Task(first, Start.CENTRE, lazy)
            yield from (Task(index, Start.WARM, False) for index in chain.cells[1:])

    @cached_property
    def _metric(self) -> Metric:
        covariance = self.setting.covariance
        if self.setting.rotated or isinstance(covariance, Diagonal):
            return diagonal_metric(covariance.eigenvalues)
        return correlated_metric(covariance, symmetric=self.setting.entries != "gaussian")

    @cached_property
    def _implementations(self) -> list[list[Implementation]]:
        """For each task, those of its ladder."""
        cells = [self._study.cells[task.index] for task in self.tasks]
        return [
            [
                implementation(rung.solver, cell.loss, cell.shrinkage, cell.n, cell.p)
                for rung in self._plan.ladders[task.index]
            ]
            for task, cell in zip(self.tasks, cells, strict=True)
        ]

    @cached_property
    def _memory(self) -> dict[bool, int]:
        first = max(ladder[0].memory for ladder in self._implementations)
        return {
            False: first,
            True: max(each.memory for ladder in self._implementations for each in ladder),
        }

    def _rungs(self, equipped: bool) -> Table:
        table = np.zeros((len(self.tasks), max(map(len, self._implementations))), RUNG)
        for row, task, routines in zip(table, self.tasks, self._implementations, strict=True):
            route: Route = self._plan.routes[task.index]
            doubled = route.engine == "dense" and route.precision == "float64"
            for level, rung in enumerate(self._plan.ladders[task.index]):
                ready = equipped or level == 0
                written = ready and (doubled or SOLVERS[rung.solver].needs_matrix)
                address = routines[level].address if ready else 0
                row[level] = (address, rung.step_limit, rung.hasty, written)
        return table

    @cached_property
    def _common(self) -> Script:
        """A script but for its rungs."""
        setting, study = self.setting, self._study
        cells = [study.cells[task.index] for task in self.tasks]
        centres = {id(cell.delta): cell.delta for cell in cells}  # cells share equal arrays
        places = {key: place for place, key in enumerate(centres)}
        truths = np.array([*centres.values(), np.zeros(setting.covariance.p)])
        if setting.rotated:
            truths = np.array([setting.covariance.to_eigenbasis(truth) for truth in truths])
        laws = {law: place for place, law in enumerate({(c.law, c.clip): 0 for c in cells})}
        sources = [noise_source(law, setting.n, clip, study.seed) for law, clip in laws]
        tasks = np.zeros(len(cells), TASK)
        parameters = np.zeros((len(cells), max(len(cell.loss.parameters) for cell in cells)))
        for row, (task, cell) in enumerate(zip(self.tasks, cells, strict=True)):
            loss = compile_loss(cell.loss)
            parameters[row, : loss.parameters.size] = loss.parameters
            l1, l2, group_size = cell.shrinkage
            # With more rows than columns, OLS recovers the signal exactly.
            unbiased = l2 == 0 and cell.p <= cell.n
            silent = task.part == NOISE_PART or (task.part == SIGNAL_PART and unbiased)
            tasks[row] = (
                task.index if task.part is None else -1 - task.part,
                task.fresh,
                task.start,
                task.spaces,
                task.depth,
                laws[cell.law, cell.clip],
                len(centres) if silent else places[id(cell.delta)],
                cell.scale if task.part is None else float(task.part == NOISE_PART),
                loss.routine,
                loss.kinked,
                loss.quadratic,
                l1,
                l2,
                min(group_size, cell.p),
                allowed_distance(cell, study.tol) * (1.0 if task.part is None else 0.5),
            )
        # Lazy cells take the same normals, so that neighbours on a grid have similar designs.
        purpose = (setting.engine, setting.entries, setting.entries_df, setting.n, truths.shape[1])
        return Script(
            tasks,
            np.zeros((0, 0), RUNG),
            parameters,
            np.array(sources, SOURCE),
            truths,
            stream_key(study.seed, *purpose),
            study.tol,
            ROUNDING[setting.precision],
            setting.turned,
        )
