"""Rough costs of one fit, from its sizes and settings.

The constants were fitted to timings of the cliff scan on one core. They rank routes and size
blocks, so a machine that differs costs a little speed and changes no result.
"""

import math

from fastsim.losses import Squared
from fastsim.model.covariance import Diagonal
from fastsim.simulate.difficulty import difficulty
from fastsim.solvers.catalogue import (
    SMALL_SET,
    SOLVERS,
    implementation,
    is_linear_program,
    is_linear_system,
    is_sharp,
)
from fastsim.study import Cell

# Seconds for: an entry of Z drawn; written out in float64; and read in a product, from the
# processor's cache and from beyond it.
DRAWN, WRITTEN, CACHED, UNCACHED = 0.7e-9, 3.5e-9, 0.045e-9, 0.15e-9
CACHE_ENTRIES = 300_000
# Seconds for a multiply-add in a large matrix product, and for the calls around any step.
MULTIPLY_ADD, STEP = 0.045e-9, 0.7e-6
# Seconds of an iteration's vector arithmetic, for each row and column.
VECTOR_WORK = 2e-9
# Seconds for the calls around a lazy design's products, and for each direction that they visit.
LAZY_STEP, LAZY_DIRECTION = 0.1e-6, 19e-9
# Seconds for a row or column in an iteration of a solver that forms Gram matrices.
WEIGHING = 6e-9
# The Gram matrices that coordinate descent forms for a smooth loss, and the factor for groups.
DESCENT_SYSTEMS, GROUP_DESCENT = 6.0, 3.0
# Seconds of a row's transcendental functions: for its score, and for its prox.
ROW_WORK = {"logcosh": (5e-9, 150e-9), "power": (9e-9, 130e-9)}
# The factors on the iterations of message passing and conjugate gradients when X is wide.
WIDE_PASSING, WIDE_GRADIENTS = 1.5, 2.8


def seconds(cell: Cell, engine: str, solver: str, tol: float) -> float:
    """One fit, with its draw."""
    if SOLVERS[solver].needs_matrix:
        return _matrix_seconds(cell, solver)
    return _first_order_seconds(cell, engine, solver, iterations(cell, solver, tol))


def is_turned(cell: Cell) -> bool:
    """Whether a lazy design may take its triangular form, which has no vectors of length n."""
    return type(cell.loss) is Squared


def iterations(cell: Cell, solver: str, tol: float) -> float:
    """Of a first-order solver."""
    contraction = max(difficulty(cell).contraction, 1e-9)
    steps = 1.5 + 2 * math.log(tol) / math.log(contraction)
    if solver == "amp":
        # It leans on the law of large numbers, and is damped where that is slow to hold.
        steps *= WIDE_PASSING if cell.p > 2 * cell.n else 1
        return steps * (1.2 + 10 * contraction / min(cell.n, 2 * cell.p) / (1 - contraction))
    steps *= WIDE_GRADIENTS if cell.p > 1.2 * cell.n and cell.shrinkage.l2 > 0 else 1
    if type(cell.loss) is Squared:
        return min(steps, 1.5 * min(cell.n, cell.p) + 3)
    pinned = 1.0 if not is_sharp(cell.loss) else 20.0 if cell.loss.growth < 1.55 else 2.0
    return steps * pinned * (2 - difficulty(cell).curved_rows)


def krylov_seconds(cell: Cell, engine: str, precision: str, steps: float, summed: float) -> float:
    """Building Krylov spaces of so many steps in all, and summing so many of their vectors."""
    building, entries = _first_order_seconds(cell, engine, "cg", steps), cell.n * cell.p
    if precision == "float64":
        building += building if engine == "lazy" else 4 * steps * entries * _entry_seconds(entries)
    return building + summed * (STEP / 20 + cell.p * UNCACHED)


def affordable_steps(cell: Cell, engine: str, solver: str, rescuer: str) -> int:
    """The first-order iterations that cost about as much as handing the fit over would."""
    budget, steps = 1.5 * _matrix_seconds(cell, rescuer), 40
    while steps < 5000 and _first_order_seconds(cell, engine, solver, steps) < budget:
        steps += steps // 2
    return steps


def prefers_descent(cell: Cell) -> bool:
    """Whether coordinate descent is worth a turn before IRLS."""
    if is_sharp(cell.loss) or is_linear_system(cell.loss, cell.shrinkage):
        return False
    smooth_enough = difficulty(cell).contraction < 0.9 or type(cell.loss) is Squared
    return smooth_enough and (cell.shrinkage.l1 > 0 or cell.p <= cell.n)


def matrix_bytes(cell: Cell, solvers: list[str]) -> int:
    """X in float64, and the memory of the hungriest of these solvers."""
    needs = [implementation(name, cell.loss, cell.shrinkage, cell.n, cell.p) for name in solvers]
    return 8 * (cell.n * cell.p + max(need.memory for need in needs)) if needs else 0


def _first_order_seconds(cell: Cell, engine: str, solver: str, steps: float) -> float:
    n, p = cell.n, cell.p
    length = p if engine == "lazy" and is_turned(cell) else n + p
    recursions = 0.0 if engine == "lazy" else 1.0
    if cell.shrinkage.l1 > 0:
        rho = abs(cell.settings.get("rho") or 0.0)
        recursions = 2 + 3 * rho / (1 - rho)
    correlated = not isinstance(cell.covariance, Diagonal)
    step = STEP + VECTOR_WORK * length + correlated * recursions * (STEP / 5 + VECTOR_WORK * p)
    step += n * _row_work(cell)[solver == "amp"]
    if engine == "lazy":
        directions = min(steps, n, p)
        known = directions * length
        step += LAZY_STEP + LAZY_DIRECTION * directions
        return steps * (step + 3 * known * _entry_seconds(2 * known)) + known * DRAWN
    large = n * p > CACHE_ENTRIES
    curved = min(1.0, difficulty(cell).curved_rows + 4 / steps + 0.05)
    passes = 1.3 * curved if large and solver == "amp" else 1 + curved
    rough = solver == "amp" and cell.entries.name != "student_t"
    compact = (
        1.0 if not large else 0.4 if cell.entries.name == "rademacher" else 0.6 if rough else 1.0
    )
    return steps * (step + passes * compact * n * p * _entry_seconds(n * p)) + n * p * DRAWN


def _entry_seconds(entries: float) -> float:
    """Reading one of so many, as fewer and fewer of them stay in the cache."""
    return UNCACHED - (UNCACHED - CACHED) * min(CACHE_ENTRIES / entries, 1.0)


def _row_work(cell: Cell) -> tuple[float, float]:
    return ROW_WORK.get(cell.loss.name, (0.0, 0.0))


def _matrix_seconds(cell: Cell, solver: str) -> float:
    n, p = cell.n, cell.p
    short, long = min(n, p), max(n, p)
    if solver == "cd" and not cell.loss.kinked:
        short, long = min(p, int(1.5 * difficulty(cell).free_columns * p) + SMALL_SET), n
    system = short * short * (long / 2 + short / 3) * MULTIPLY_ADD + n * p * 1e-9 + 4 * STEP
    if type(cell.loss) is not Squared or (solver == "irls" and cell.shrinkage.l1 > 0):
        system += WEIGHING * (n + p) + 4 * n * _row_work(cell)[0]
    return n * p * (DRAWN + WRITTEN) + _systems(cell, solver) * system


def _systems(cell: Cell, solver: str) -> float:
    """The work of a fit, in Gram matrices formed and solved."""
    loss, shrinkage = cell.loss, cell.shrinkage
    if is_linear_system(loss, shrinkage):
        return 1.0 if solver == "irls" else 3.0
    if solver == "irls":
        cornered = (loss.kinked or shrinkage.l1 > 0) and not is_linear_program(loss, shrinkage)
        return 16.0 if cornered else 10.0
    if not prefers_descent(cell):
        return 100.0
    systems = 2.0 if type(loss) is Squared and shrinkage.group_size == 1 else DESCENT_SYSTEMS
    systems *= 1 if shrinkage.group_size == 1 else GROUP_DESCENT
    return systems / (1 - difficulty(cell).contraction) ** 0.3
