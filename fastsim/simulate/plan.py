"""How a study will be simulated and what that should cost, worked out without compiling."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from fastsim.designs.form import Form
from fastsim.metrics import METRICS, metrics_of
from fastsim.model.covariance import AR1, Diagonal
from fastsim.simulate.array_plan import array_bytes, array_route, array_seconds
from fastsim.simulate.chains import Chain
from fastsim.simulate.escalation import escalations
from fastsim.simulate.families import space_bytes
from fastsim.simulate.routing import Group, Router
from fastsim.solve import costs
from fastsim.solve.catalogue import Method
from fastsim.solve.policy import Rung, ladder
from fastsim.solve.profile import Access, Profile, is_overshot
from fastsim.study import Cell, Model, Study

# Raise this whenever a change alters any study's draws, as a change to a solver's path does on a
# lazy design. A store is resumed or replayed only under the version that wrote it.
DRAWS_VERSION = 4

BLOCK_SECONDS = 0.08
BLOCK_NUMBERS = 2_000_000
# A lazy design reserves the first, and up to the second for ten times the steps that it expects.
USUAL_LAZY_BYTES, LAZY_BYTES = 4e8, 1e9
# Products in float32 are good to about 1e-7, which a tighter `tol` leaves no room for.
LEAST_SINGLE_TOL = 5e-6
# Past this p, AR(1)'s recursion serves in place of its p × p eigenvectors.
LARGEST_ROTATION = 2000
# The vectors of each length that a solver and its design work in.
_VECTORS = 26


class Route(NamedTuple):
    """How a cell's fits begin. Cells at one model point with `shared_design` see the same X."""

    engine: str
    solver: str
    precision: str
    shared_design: bool


class Batch(NamedTuple):
    """Chains on one draw of X, which has this form; `ladders` holds each cell's, by its index."""

    form: Form
    chains: list[Chain]
    ladders: dict[int, list[Rung]]


class Plan(NamedTuple):
    """`routes` follow the study's cells, which are in `batches` or are fitted `on_arrays`.

    None of it depends on the replications, and its costs leave out the user's own functions.
    Escalations take turns when memory is short, so a run needs `escalation_bytes` only once.
    """

    routes: list[Route]
    batches: list[Batch]
    on_arrays: list[int]
    block_size: int
    seconds_per_replication: float
    bytes_per_thread: float
    escalation_bytes: int


def plan_study(study: Study) -> Plan:
    """Raises `InputError` for a cell that the study's engine or solver cannot serve."""
    router, cells = Router(study), study.cells
    groups = list(router.groups())
    batches = [_batch(study, router.profiles, group) for group in groups]
    routes = dict(route for batch in batches for route in _routes(batch, study.paired))
    routes |= {index: Route(*array_route(cells[index], study)) for index in router.on_arrays}
    on_arrays = [cells[index] for index in router.on_arrays]
    seconds = sum(group.seconds for group in groups) + sum(map(array_seconds, on_arrays))
    likely = [
        escalations(batch.ladders, router.profiles, group.access, batch.form.capacity)
        for batch, group in zip(batches, groups, strict=True)
    ]
    seconds += sum(each.seconds for each in likely)
    metrics, rotated = metrics_of(cells), any(batch.form.rotated for batch in batches)
    numbers = len(metrics) + 2 * study.trace_length * ("trace" in study.record)
    whole_fits = "coefficients" in study.record or (rotated and METRICS["l1_error"] in metrics)
    numbers += max(cell.p for cell in cells) * whole_fits
    block_size = max(1, int(min(BLOCK_SECONDS / seconds, BLOCK_NUMBERS / (numbers * len(cells)))))
    memory = [_working_bytes(batch, router.profiles) for batch in batches]
    memory += map(array_bytes, on_arrays)
    in_order = [routes[index] for index in range(len(cells))]
    needs = seconds, max(memory), max((each.memory for each in likely), default=0)
    return Plan(in_order, batches, router.on_arrays, block_size, *needs)


def dense_form(model: Model) -> Form:
    """The model's X, drawn in full."""
    return Form(model.n, model.covariance, model.entries, model.entries_df, model.rows_df)


def _batch(study: Study, profiles: dict[int, Profile], group: Group) -> Batch:
    access, chains = group
    ladders = {
        index: _ladder(study.plain_cells[index], profiles[index], access, chain)
        for chain in chains
        for index in chain.cells
    }
    cells = [study.plain_cells[index] for index in ladders]
    form = dense_form(cells[0])
    if access.engine == "lazy":
        double = any(_needs_double(profiles[chain.cells[0]], access, chain) for chain in chains)
        form = form._replace(precision="float64" if double else "float32")
        wanted = sum(_directions(chain, ladders) for chain in chains)
        size, steps = direction_bytes(form), sum(chain.steps for chain in chains)
        room = min(max(USUAL_LAZY_BYTES, 10 * steps * size), LAZY_BYTES)
        capacity = min(wanted, max(60, int(room / size)))
        rotated = all(map(_can_rotate, cells))
        form = form._replace(capacity=capacity, rotated=rotated, triangular=access.triangular)
    return Batch(form, chains, ladders)


def _ladder(cell: Cell, profile: Profile, access: Access, chain: Chain) -> list[Rung]:
    """A family's cells go to its Krylov spaces first."""
    explicit = access.engine == "dense" and _needs_double(profile, access, chain)
    rungs = ladder(profile, access, chain.solver, cell.solver != "auto", explicit)
    shared = Rung(chain.solver, Method("krylov"), chain.spaces * chain.depth, False, explicit)
    return [shared, *rungs] if chain.spaces else rungs


def _needs_double(profile: Profile, access: Access, chain: Chain) -> bool:
    least_tol = LEAST_SINGLE_TOL
    if access.engine == "lazy" and not access.triangular:
        if is_overshot(profile, access, chain.solver):  # A few curved rows magnify the rounding.
            return True
        # Its rounding does not average out over the rows, as the noise in the fit does.
        least_tol *= max(1, math.sqrt(profile.n / profile.p) / 10)
    return chain.float64 or profile.tol < least_tol


def _directions(chain: Chain, ladders: dict[int, list[Rung]]) -> int:
    """The most that a chain may reveal on each side of a lazy X, its checks included."""
    solved = chain.cells[-1:] if chain.linear or chain.spaces else chain.cells
    rungs = [rung for index in solved for rung in ladders[index] if not rung.explicit]
    return sum(rung.step_limit for rung in rungs) + 2 * len(chain.cells) + 4


def _can_rotate(cell: Cell) -> bool:
    """Gaussian Z and a ridge penalty look the same in every basis."""
    large = isinstance(cell.covariance, AR1) and cell.p > LARGEST_ROTATION
    return not (cell.shrinkage.selects or large or isinstance(cell.covariance, Diagonal))


def _routes(batch: Batch, paired: bool) -> Iterator[tuple[int, Route]]:
    lazy = batch.form.capacity > 0
    for index, (first, *_) in batch.ladders.items():
        precision = "float64" if first.explicit else batch.form.precision
        yield index, Route("lazy" if lazy else "dense", first.solver, precision, paired or not lazy)


def direction_bytes(form: Form) -> int:
    """The memory of one revealed direction on each side, with their images."""
    return 2 * (form.n + form.covariance.p) * (4 if form.precision == "float32" else 8)


def _working_bytes(batch: Batch, profiles: dict[int, Profile]) -> float:
    """Of one thread, before any escalation."""
    form, n, p = batch.form, batch.form.n, batch.form.covariance.p
    held = 8 * _VECTORS * (n + p) + max(space_bytes(chain, p) for chain in batch.chains)
    if form.capacity:
        expected = 3 * sum(chain.steps for chain in batch.chains)
        return held + min(expected, form.capacity) * direction_bytes(form)
    written = [
        costs.matrix_bytes(profiles[index], [first.solver])
        for index, (first, *_) in batch.ladders.items()
        if first.explicit
    ]
    return held + 6 * n * p + max(written, default=0)
