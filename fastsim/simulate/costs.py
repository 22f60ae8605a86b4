"""Rough costs of one fit, from its sizes and settings.

The constants were timed on one core. They rank routes and size blocks, so a machine that differs
costs a little speed and changes no result.
"""

import math

from fastsim.solvers.catalogue import SOLVERS, implementation, is_linear_system
from fastsim.study import Cell

# Seconds for: an entry of Z drawn; written out in float64; and read in a product, from the
# processor's cache and from beyond it.
DRAWN, WRITTEN, CACHED, UNCACHED = 1.0e-9, 2.0e-9, 0.07e-9, 0.17e-9
CACHE_ENTRIES = 300_000
# Seconds for a multiply-add in a large matrix product, and for the calls around any step.
MULTIPLY_ADD, STEP = 0.04e-9, 0.7e-6
# Seconds of an iteration's vector arithmetic, for each row and column.
VECTOR_WORK = {"cg": 2.5e-9, "amp": 4e-9}


def seconds(cell: Cell, engine: str, solver: str, tol: float) -> float:
    """One fit, with its draw."""
    n, p = cell.n, cell.p
    if SOLVERS[solver].needs_matrix:
        return _matrix_seconds(cell, solver)
    steps = iterations(cell, solver, tol)
    vectors = steps * (STEP + VECTOR_WORK[solver] * (n + p))
    if engine == "dense":
        return vectors + n * p * (DRAWN + 2 * steps * _entry_seconds(n * p))
    known = steps * (n + p)
    return vectors + known * (DRAWN + 3 * steps * _entry_seconds(2 * known)) + steps * STEP


def iterations(cell: Cell, solver: str, tol: float) -> float:
    """Of a first-order solver, whose error falls by √(free coefficients/curved rows) at each."""
    l1, l2, _ = cell.shrinkage
    curvature = _curvature(cell)
    free = cell.p * (0.5 if l1 > 0 else 1.0) * (curvature / (curvature + l2)) ** 2
    rows = cell.n * min(1.0, curvature + (free / cell.n if l2 == 0 else 0.3))
    ratio = min(free / rows, rows / max(free, 1e-9))
    if l1 > 0 or l2 > 0:
        ratio = min(ratio, 0.8)
    steps = 2 + 2 * math.log(tol) / math.log(min(max(ratio, 1e-9), 0.999))
    return steps * (1.3 if solver == "amp" else 1.0) * (2.0 if cell.loss.kinked else 1.0)


def affordable_steps(cell: Cell, engine: str, rescuer: str) -> int:
    """The first-order iterations that cost about as much as handing the fit over would."""
    n, p, budget = cell.n, cell.p, 1.5 * _matrix_seconds(cell, rescuer)
    step = STEP + VECTOR_WORK["cg"] * (n + p)
    if engine == "dense":
        return 30 + int(budget / (step + 2 * n * p * _entry_seconds(n * p)))
    return 30 + int(min(budget / step, math.sqrt(budget / (3 * (n + p) * CACHED))))


def prefers_descent(cell: Cell) -> bool:
    """Whether coordinate descent is worth a turn before IRLS."""
    if cell.loss.kinked or is_linear_system(cell.loss, cell.shrinkage):
        return False
    return (cell.shrinkage.l1 > 0 or cell.p <= cell.n) and _curvature(cell) > 0.1


def matrix_bytes(cell: Cell, solvers: list[str]) -> int:
    """X in float64, and the memory of the hungriest of these solvers."""
    needs = [implementation(name, cell.loss, cell.shrinkage, cell.n, cell.p) for name in solvers]
    return 8 * (cell.n * cell.p + max(need.memory for need in needs)) if needs else 0


def _curvature(cell: Cell) -> float:
    """The slope of the score across the noise's typical size."""
    size = 1.5 * cell.scale + 1.0
    return min(1.0, (cell.loss.score(size) - cell.loss.score(-size)) / (2 * size) + 1e-12)


def _entry_seconds(entries: float) -> float:
    return CACHED if entries < CACHE_ENTRIES else UNCACHED


def _matrix_seconds(cell: Cell, solver: str) -> float:
    n, p = cell.n, cell.p
    short, long = min(n, p), max(n, p)
    system = short * short * (long / 2 + short / 3) * MULTIPLY_ADD + n * p * 1e-9 + 6 * STEP
    if is_linear_system(cell.loss, cell.shrinkage):
        systems = 1.0 if solver == "irls" else 3.0
    elif solver == "irls":
        systems = 20.0 if cell.loss.kinked or cell.shrinkage.l1 > 0 else 12.0
    elif cell.loss.kinked:
        systems = 30.0
    else:
        systems = 2.0 if cell.loss.name == "squared" else 6.0 if prefers_descent(cell) else 40.0
    return n * p * (DRAWN + WRITTEN) + systems * system
