"""The solvers by name and what each can serve, without compiling or importing any."""

import importlib
from collections.abc import Callable
from typing import NamedTuple

from fastsim.errors import InputError
from fastsim.losses import Loss, Squared
from fastsim.penalties import Shrinkage


class Solver(NamedTuple):
    """`needs_matrix` is for those that read X's entries, and so cannot run on a lazy design."""

    serves: Callable[[Loss, Shrinkage], bool]
    needs_matrix: bool
    step_limit: int


def is_linear_program(loss: Loss, shrinkage: Shrinkage) -> bool:
    """Whether the objective has kinks and no curvature to rely on."""
    return loss.kinked and shrinkage.l2 == 0 and (shrinkage.l1 == 0 or shrinkage.group_size == 1)


def is_piecewise_linear(loss: Loss) -> bool:
    """Whether the loss is straight on each side of zero, as a user's kinked one need not be."""
    return all(loss.score(side * 1e-100) == loss.score(side * 1e30) for side in (-1, 1))


def is_sharp(loss: Loss) -> bool:
    """Whether the loss's curvature is unbounded at zero, which stalls Newton-like steps."""
    return loss.score(1e-30) / 1e-30 > 2 * loss.score(1e-10) / 1e-10


def is_linear_system(loss: Loss, shrinkage: Shrinkage) -> bool:
    """Whether the fit is a linear function of the response."""
    return type(loss) is Squared and shrinkage.l1 == 0


# The iterations that coordinate descent gets when it was not asked for by name.
DESCENT_TRIAL = 25

SOLVERS = {
    "cg": Solver(lambda loss, r: not loss.kinked and r.l1 == 0, False, 5000),
    "amp": Solver(lambda loss, r: not is_linear_program(loss, r), False, 5000),
    "cd": Solver(lambda loss, r: not loss.kinked or r.l1 == 0 < r.l2, True, 300),
    "irls": Solver(lambda loss, r: True, True, 300),
}


def serving(loss: Loss, shrinkage: Shrinkage, n: int, p: int) -> list[str]:
    """The solvers that can fit this loss and penalty to an n × p design."""
    if p > n and shrinkage.l1 == shrinkage.l2 == 0:
        if type(loss) is not Squared:
            raise InputError(
                f"the {loss.name} loss has no unique fit with p = {p} above n = {n} and no "
                "penalty; add a penalty with lam above 0"
            )
        return ["cg", "irls"]
    return [name for name, solver in SOLVERS.items() if solver.serves(loss, shrinkage)]


class Implementation(NamedTuple):
    """The module and routine that do a solver's work, and the numbers of memory that they need."""

    name: str
    memory: int

    @property
    def address(self) -> int:
        """Compiles the routine if need be."""
        module = importlib.import_module(f"fastsim.solvers.{self.name}")
        return int(getattr(module, self.name).address)


PANEL_ROWS = 256
# How many LAPACK applies at once in a QR factorisation.
REFLECTORS = 32
SMALL_SET = 48
# The simplex method's pivots between factorisations, and its vectors of length n + p.
EXCHANGES, VERTEX_VECTORS = 48, 12


def implementation(solver: str, loss: Loss, shrinkage: Shrinkage, n: int, p: int) -> Implementation:
    """What runs when `solver` is asked for this problem."""
    if solver in ("cg", "amp"):
        return Implementation("conjugate_gradient" if solver == "cg" else "message_passing", 0)
    if solver == "irls":
        return _reweighting(loss, shrinkage, n, p)
    if loss.kinked:
        return Implementation("dual_descent", n * p)
    side = largest_set(shrinkage, n, p)
    return Implementation("coordinate_descent", side * (2 * side + PANEL_ROWS))


def _reweighting(loss: Loss, shrinkage: Shrinkage, n: int, p: int) -> Implementation:
    side = min(n, p)
    memory = side * (side + min(PANEL_ROWS, max(n, p)) + 2 * REFLECTORS * (p > n))
    if is_linear_program(loss, shrinkage) and is_piecewise_linear(loss):
        simplex = VERTEX_VECTORS * (n + p) + (EXCHANGES + 4) * p + EXCHANGES + side * side
        return Implementation("linear_program", max(memory, simplex))
    return Implementation("least_squares" if is_linear_system(loss, shrinkage) else "irls", memory)


def largest_set(shrinkage: Shrinkage, n: int, p: int) -> int:
    """The room for a working set, which under a lasso need never be much larger than n."""
    lasso = shrinkage.l2 == 0 and shrinkage.l1 > 0
    return min(p, (2 * n + SMALL_SET + 1) * shrinkage.group_size) if lasso else p
