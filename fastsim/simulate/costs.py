"""Rough costs of one fit, from its sizes and settings.

The constants were timed on one core. They rank routes and size blocks, so a machine that differs
costs a little speed and changes no result.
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
DRAWN, WRITTEN, CACHED, UNCACHED = 0.7e-9, 2.0e-9, 0.045e-9, 0.15e-9
CACHE_ENTRIES = 300_000
# Seconds for a multiply-add in a large matrix product, and for the calls around any step.
MULTIPLY_ADD, STEP = 0.04e-9, 0.7e-6
# Seconds of an iteration's vector arithmetic, for each row and column.
VECTOR_WORK = 2.5e-9
# And of a row's transcendental functions, under conjugate gradients and message passing.
ROW_WORK = {"logcosh": (50e-9, 200e-9), "power": (60e-9, 150e-9)}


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
        return steps * (1.2 + 10 * contraction / min(cell.n, 2 * cell.p) / (1 - contraction))
    steps *= 2.5 if cell.p > cell.n and cell.shrinkage.l2 > 0 else 1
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
    step += n * ROW_WORK.get(cell.loss.name, (0.0, 0.0))[solver == "amp"]
    if engine == "lazy":
        known = min(steps, 1.3 * min(n, p)) * length
        return steps * (step + 3 * known * _entry_seconds(2 * known)) + known * DRAWN
    large = n * p > CACHE_ENTRIES
    curved = min(1.0, difficulty(cell).curved_rows + 4 / steps + 0.05)
    passes = 1.3 * curved if large and solver == "amp" else 1 + curved
    rough = solver == "amp" and cell.entries != "student_t"
    compact = 1.0 if not large else 0.4 if cell.entries == "rademacher" else 0.6 if rough else 1.0
    return steps * (step + passes * compact * n * p * _entry_seconds(n * p)) + n * p * DRAWN


def _entry_seconds(entries: float) -> float:
    return CACHED if entries < CACHE_ENTRIES else UNCACHED


def _matrix_seconds(cell: Cell, solver: str) -> float:
    n, p = cell.n, cell.p
    short, long = min(n, p), max(n, p)
    if solver == "cd" and not cell.loss.kinked:
        short, long = min(p, int(1.5 * difficulty(cell).free_columns * p) + SMALL_SET), n
    system = short * short * (long / 2 + short / 3) * MULTIPLY_ADD + n * p * 1e-9 + 4 * STEP
    if is_linear_system(cell.loss, cell.shrinkage):
        systems = 1.0 if solver == "irls" else 3.0
    elif solver == "irls":
        systems = 18.0 if cell.loss.kinked or cell.shrinkage.l1 > 0 else 12.0
        systems /= 2 if is_linear_program(cell.loss, cell.shrinkage) else 1
        system += 20e-9 * (n + p)
    elif not prefers_descent(cell):
        systems = 100.0
    else:
        systems = (2.0 if type(cell.loss) is Squared else 6.0) / (
            1 - difficulty(cell).contraction
        ) ** 0.3
        systems *= 1 if cell.shrinkage.group_size == 1 else 3
    return n * p * (DRAWN + WRITTEN) + systems * system
