"""The solvers by name and what each can serve, without compiling or importing any."""

import pkgutil
from collections.abc import Callable
from typing import NamedTuple

from fastsim.losses.traits import is_piecewise_linear, is_piecewise_quadratic
from fastsim.solve.profile import Profile


class Solver(NamedTuple):
    """One that `needs_matrix` reads X's entries, and one that `needs_random` assumes their law."""

    serves: Callable[[Profile], bool]
    step_limit: int
    needs_matrix: bool = False
    needs_random: bool = False


def _suits_gradients(fit: Profile) -> bool:
    # An intercept would take its share of the least norm.
    return not (fit.loss.kinked or fit.shrinkage.selects or (fit.is_least_norm and fit.intercept))


def _suits_descent(fit: Profile) -> bool:
    has_dual = fit.shrinkage.is_curved and not fit.shrinkage.selects
    return not fit.is_least_norm and (has_dual or not fit.loss.kinked)


SOLVERS = {
    "cg": Solver(_suits_gradients, 5000),
    "amp": Solver(
        lambda fit: not (fit.is_linear_program or fit.is_least_norm), 5000, needs_random=True
    ),
    "cd": Solver(_suits_descent, 300, needs_matrix=True),
    "irls": Solver(lambda fit: True, 300, needs_matrix=True),
}


class Method(NamedTuple):
    """The module and routine that do a solver's work, and the numbers of memory that they need.

    Those that are `lasting` carry its state from one fit to the next, and start with `zeros` zeros.
    """

    name: str
    memory: int = 0
    lasting: int = 0
    zeros: int = 0

    @property
    def routine(self) -> str:
        """Its full name."""
        return f"fastsim.solve.methods.{self.name}:{self.name}"

    @property
    def address(self) -> int:
        """Compiles the routine if need be."""
        return int(pkgutil.resolve_name(self.routine).address)


# The vectors, each as long as a factor's side, that building the factor takes.
PANEL_VECTORS = 320
SMALL_SET, _LARGE_SET = 48, 4000
# The simplex method's pivots between factorisations, and its vectors of length n + p.
EXCHANGES, VERTEX_VECTORS = 48, 13


def method_of(solver: str, fit: Profile) -> Method:
    """What runs when `solver` is asked for this fit."""
    n, p, side = fit.n, fit.p, min(fit.n, fit.p)
    if not SOLVERS[solver].needs_matrix:
        return Method("conjugate_gradient" if solver == "cg" else "message_passing")
    if solver == "cd" and fit.loss.kinked:
        return Method("dual_descent", n * p)
    if solver == "cd":
        room = largest_set(*fit.shrinkage, n, p)
        return Method("coordinate_descent", room * (2 * room + PANEL_VECTORS))
    squares = 1 if p <= n else 3 if fit.shrinkage.group_size == 1 else 7
    memory = side * (squares * side + 2 * PANEL_VECTORS + 2)
    if fit.is_linear_program and is_piecewise_linear(fit.loss):
        return Method("linear_program", max(memory, _simplex_memory(n, p)))
    return Method("least_squares" if fit.is_linear_system else "irls", memory)


def path_method(fit: Profile) -> tuple[str, Method] | None:
    """The solver that gains most from starting at a nearby fit, where there is one."""
    n, p, (l1, l2, group_size) = fit.n, fit.p, fit.shrinkage
    if l1 == 0 or l2 > 0 or group_size > 1:
        return None
    if is_piecewise_linear(fit.loss):
        return "simplex", Method("warm_simplex", _simplex_memory(n, p))
    if fit.loss.kinked or not is_piecewise_quadratic(fit.loss):
        return None
    room, zeros = active_room(n, p), 3 * p + n + 64
    return "active_set", Method("active_set", 0, zeros + n + (room + 2) * (room + 28), zeros)


def active_room(n: int, p: int) -> int:
    """The room for an active set, which passes n only while columns are exchanged."""
    return min(p, n + n // 4 + SMALL_SET, _LARGE_SET)


def _simplex_memory(n: int, p: int) -> int:
    return VERTEX_VECTORS * (n + p) + (2 * EXCHANGES + 4) * p + EXCHANGES + min(n, p) ** 2


def largest_set(l1: float, l2: float, group_size: int, n: int, p: int) -> int:
    """The room for a working set, which under a lasso need never be much larger than n."""
    room = (2 * n + SMALL_SET + 1) * group_size
    return p if l1 == 0 else min(p, room if l2 == 0 else max(room, _LARGE_SET))
