"""The one choice of solver and of its rescuers: a function of the profile, never of a timing."""

from typing import NamedTuple

from fastsim.errors import InputError
from fastsim.model.covariance import Matrix
from fastsim.solve import costs
from fastsim.solve.catalogue import SOLVERS, Method, method_of, path_method
from fastsim.solve.profile import Access, Profile, is_overshot

# The iterations that coordinate descent gets when it was not asked for by name.
DESCENT_TRIAL = 25
# A lazy design is written out only if it and its solver fit in this many bytes.
LARGEST_RESCUE = 8e9


class Rung(NamedTuple):
    """One solver's turn at a fit, on X written out in float64 if it is `explicit`.

    One that `gives_way` stops once it foresees that what comes next would do better.
    """

    solver: str
    method: Method
    step_limit: int
    gives_way: bool
    explicit: bool


def able_solvers(fit: Profile, engine: str) -> list[str]:
    """The solvers that can make this fit on this engine."""
    return [
        name
        for name, solver in SOLVERS.items()
        if solver.serves(fit)
        and not (solver.needs_matrix and engine == "lazy")
        and not (solver.needs_random and engine == "given")
    ]


def require_able(fit: Profile, engine: str, solver: object) -> None:
    """Refuse a solver that is named for a fit that it cannot make."""
    able = ["auto", *able_solvers(fit, engine)]
    if solver not in able:
        what = (
            f"the {fit.loss.name} loss with this penalty{' on given arrays' * (engine == 'given')}"
        )
        if engine == "lazy" and solver in able_solvers(fit, "dense"):
            what = 'engine = "lazy", which never forms X (engine = "dense" does)'
        elif engine == "lazy":
            able = ["auto", *able_solvers(fit, "dense")]
        raise InputError(f'solver = "{solver}" cannot serve {what}; use one of {", ".join(able)}')


def choose_solver(fit: Profile, access: Access, named: str, insist: bool = False) -> str | None:
    """The named solver or else the quickest, or None if none suits this engine.

    Those that are likely to disappoint are passed over, unless the caller must `insist`.
    """
    able = [name for name in able_solvers(fit, access.engine) if named in ("auto", name)]
    if named == "auto":
        able = [name for name in able if _is_promising(fit, access, name)] or able * insist
    return min(able, key=lambda name: costs.seconds(fit, access, name), default=None)


def _is_promising(fit: Profile, access: Access, solver: str) -> bool:
    if fit.entries is None:  # Without a ridge, nothing bounds what a gradient may hide.
        return solver != "cg" or fit.shrinkage.is_curved
    # Message passing would take hundreds of products with a full Σ for each one with X.
    slow_to_shrink = isinstance(fit.covariance, Matrix) and fit.shrinkage.selects
    # Its steps overshoot along a dominant direction, where a line search would not.
    overshoots = is_overshot(fit, access, solver) and SOLVERS["cg"].serves(fit)
    return solver != "amp" or not (fit.entries.heavy_tailed or slow_to_shrink or overshoots)


def ladder(
    fit: Profile, access: Access, solver: str, named: bool, explicit: bool = False
) -> list[Rung]:
    """The solvers to try in turn on one draw. A first that is not `named` gets a short turn."""
    rescuers = [] if solver == "irls" else ["irls"]
    if not SOLVERS[solver].needs_matrix and costs.prefers_descent(fit):
        rescuers.insert(0, "cd")
    if access.engine == "lazy" and costs.matrix_bytes(fit, rescuers) > LARGEST_RESCUE:
        rescuers = []
    gives_way, limit = not named and bool(rescuers), SOLVERS[solver].step_limit
    if gives_way:
        affordable = costs.affordable_steps(fit, access, solver, rescuers[0])
        limit = DESCENT_TRIAL if solver == "cd" else min(limit, affordable)
    explicit = explicit or SOLVERS[solver].needs_matrix
    limits = {"cd": DESCENT_TRIAL, "irls": SOLVERS["irls"].step_limit}
    return [
        Rung(solver, method_of(solver, fit), limit, gives_way, explicit),
        *(Rung(name, method_of(name, fit), limits[name], False, True) for name in rescuers),
    ]


def given_ladder(fit: Profile, named: str, along_path: bool) -> list[Rung]:
    """The same for given arrays. Along a path, solvers that go on from the last fit come first."""
    access, warm = Access("given"), along_path and named == "auto"
    require_able(fit, access.engine, named)
    first = choose_solver(fit, access, named) or "irls"
    if warm and first == "irls" and not fit.loss.kinked:
        first = choose_solver(fit, access, "cd" if fit.shrinkage.selects else "cg") or first
    rungs = ladder(fit, access, first, named != "auto")
    exact = warm and path_method(fit)
    return [Rung(*exact, SOLVERS["irls"].step_limit, False, True), *rungs] if exact else rungs
