"""Rough costs of one fit, from its sizes and settings.

The constants were fitted to timings of the cliff scan on one core. They rank routes and size
blocks, so a machine that differs costs a little speed and changes no result.
"""

import math

from fastsim.losses.traits import is_piecewise_quadratic, is_sharp
from fastsim.model.covariance import AR1, Diagonal
from fastsim.solve.catalogue import SMALL_SET, SOLVERS, method_of
from fastsim.solve.profile import Access, Profile, followed_spikes, is_overshot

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
# Seconds for a row's score, and for its prox, under a loss that is not piecewise quadratic.
ROW_WORK = (7e-9, 140e-9)
# The factors on the iterations of message passing and conjugate gradients when X is wide.
WIDE_PASSING, WIDE_GRADIENTS = 1.5, 2.8
# The share of fits that message passing loses along dominant eigenvectors that it does not follow.
OVERSHOT_FITS = 0.03


def seconds(fit: Profile, access: Access, solver: str) -> float:
    """One fit, with its share of the draw."""
    if SOLVERS[solver].needs_matrix:
        return _matrix_seconds(fit, access, solver)
    return first_order_seconds(fit, access, solver, iterations(fit, solver))


def iterations(fit: Profile, solver: str) -> float:
    """Of a first-order solver."""
    contraction = max(fit.difficulty.contraction, 1e-9)
    steps = 2.5 + 2 * math.log(fit.tol) / math.log(contraction)
    if solver == "amp":
        # It leans on the law of large numbers, and is damped where that is slow to hold.
        steps *= WIDE_PASSING if fit.p > 2 * fit.n else 1
        if fit.difficulty.dominated and not fit.loss.quadratic:  # It must find the rows that curve.
            steps = max(steps, 8 + 2 * fit.difficulty.spikes)
        return steps * (1.2 + 10 * contraction / min(fit.n, 2 * fit.p) / (1 - contraction))
    steps *= WIDE_GRADIENTS if fit.p > 1.2 * fit.n and fit.shrinkage.is_curved else 1
    if fit.rows_df:  # The longest rows stretch the Hessian's spectrum.
        steps *= 1 + 4 / (fit.rows_df - 1)
    if fit.loss.quadratic:
        return min(steps, 1.5 * min(fit.n, fit.p) + 3)
    pinned = 1.0 if not is_sharp(fit.loss) else 20.0 if fit.loss.growth < 1.55 else 2.0
    pinned *= 2 if fit.difficulty.dominated else 1
    return steps * pinned * (2 - fit.difficulty.curved_rows)


def krylov_seconds(
    fit: Profile, access: Access, precision: str, steps: float, fits: int, summed: float
) -> float:
    """Building Krylov spaces of so many steps, summing so many vectors, and checking each fit."""
    building, entries = first_order_seconds(fit, access, "cg", steps + fits / 2), fit.n * fit.p
    if precision == "float64":
        lazy = access.engine == "lazy"
        building += building if lazy else 4 * (steps + fits) * entries * _entry_seconds(entries)
    return building + summed * (STEP / 20 + fit.p * UNCACHED)


def affordable_steps(fit: Profile, access: Access, solver: str, rescuer: str) -> int:
    """The first-order iterations that cost about as much as handing the fit over would."""
    budget, steps = 1.5 * _matrix_seconds(fit, access, rescuer), 40
    while steps < 5000 and first_order_seconds(fit, access, solver, steps) < budget:
        steps += steps // 2
    return steps


def escalation_chance(fit: Profile, access: Access, solver: str, limit: int) -> float:
    """The share of fits that a first-order solver is expected to hand on, given so many steps."""
    spare = limit / iterations(fit, solver)
    lost = solver == "amp" and is_overshot(fit, access, solver) and not fit.loss.quadratic
    return max(1 / (1 + spare**4), OVERSHOT_FITS * lost)


def prefers_descent(fit: Profile) -> bool:
    """Whether coordinate descent on the primal is worth a turn before IRLS."""
    if is_sharp(fit.loss) or fit.is_linear_system:
        return False
    smooth_enough = fit.difficulty.contraction < 0.9 or fit.loss.quadratic
    return smooth_enough and (fit.shrinkage.selects or fit.p <= fit.n)


def matrix_bytes(fit: Profile, solvers: list[str]) -> int:
    """X in float64, and the memory of the hungriest of these solvers."""
    needs = [method_of(name, fit).memory for name in solvers]
    return 8 * (fit.n * fit.p + max(needs)) if needs else 0


def first_order_seconds(fit: Profile, access: Access, solver: str, steps: float) -> float:
    """So many iterations, with a share of the draw."""
    n, p, lazy = fit.n, fit.p, access.engine == "lazy"
    length = p if access.triangular else n + p
    recursions = 0.0 if lazy else 1.0
    if fit.shrinkage.selects:
        rho = abs(fit.covariance.rho) if isinstance(fit.covariance, AR1) else 0.0
        recursions = 2 + 3 * rho / (1 - rho)
    spikes = followed_spikes(fit, access) * (solver == "amp")
    correlated = not (spikes or isinstance(fit.covariance, Diagonal | None))
    step = STEP + VECTOR_WORK * length + correlated * recursions * (STEP / 5 + VECTOR_WORK * p)
    step += n * _row_work(fit)[solver == "amp"]
    step += spikes * (STEP + VECTOR_WORK * length + 2 * n * _row_work(fit)[1])
    if lazy:
        new, directions = min(steps, n, p), min(steps + 2 * access.revealed, n, p)
        known = directions * length
        step += LAZY_STEP + LAZY_DIRECTION * directions
        return steps * (step + 3 * known * _entry_seconds(2 * known)) + new * length * DRAWN
    if fit.entries is None:
        return steps * (step + 4 * n * p * _entry_seconds(2 * n * p))
    large = n * p > CACHE_ENTRIES
    curved = min(1.0, fit.difficulty.curved_rows + 4 / steps + 0.05)
    passes = 1.3 if large and solver == "amp" else 1 + curved
    rough = solver == "amp" and not fit.entries.heavy_tailed
    compact = 1.0 if not large else 0.4 if fit.entries.signs else 0.6 if rough else 1.0
    products = passes * compact * n * p * _entry_seconds(n * p)
    return steps * (step + products) + n * p * DRAWN / access.sharers


def _entry_seconds(entries: float) -> float:
    """Reading one of so many, as fewer and fewer of them stay in the cache."""
    return UNCACHED - (UNCACHED - CACHED) * min(CACHE_ENTRIES / entries, 1.0)


def _row_work(fit: Profile) -> tuple[float, float]:
    return (0.0, 0.0) if is_piecewise_quadratic(fit.loss) else ROW_WORK


def _matrix_seconds(fit: Profile, access: Access, solver: str) -> float:
    n, p = fit.n, fit.p
    short, long = min(n, p), max(n, p)
    if solver == "cd" and not fit.loss.kinked:
        short, long = min(p, int(1.5 * fit.difficulty.free_columns * p) + SMALL_SET), n
    system = short * short * (long / 2 + short / 3) * MULTIPLY_ADD + n * p * 1e-9 + 4 * STEP
    if not fit.loss.quadratic or (solver == "irls" and fit.shrinkage.selects):
        system += WEIGHING * (n + p) + 4 * n * _row_work(fit)[0]
    drawing = 0.0 if fit.entries is None else n * p * (DRAWN + WRITTEN) / access.sharers
    return drawing + _systems(fit, solver) * system


def _systems(fit: Profile, solver: str) -> float:
    """The work of a fit, in Gram matrices formed and solved."""
    loss, grouped = fit.loss, fit.shrinkage.group_size > 1
    if fit.is_linear_system:
        return 1.0 if solver == "irls" else 3.0
    if solver == "irls":
        cornered = (loss.kinked or fit.shrinkage.selects) and not fit.is_linear_program
        return 16.0 if cornered else 10.0
    if loss.kinked and fit.entries is None and fit.p >= fit.n > 100:
        return 3.0  # The dual of a wide problem is well conditioned.
    if not prefers_descent(fit):
        return 100.0
    systems = 2.0 if loss.quadratic and not grouped else DESCENT_SYSTEMS
    return systems * (GROUP_DESCENT if grouped else 1) / (1 - fit.difficulty.contraction) ** 0.3
