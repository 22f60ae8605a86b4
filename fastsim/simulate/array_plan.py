"""The route and the rough cost of a cell that is fitted to arrays."""

import math

from fastsim.errors import InputError
from fastsim.penalties import ConcavePenalty, shrinkage_of
from fastsim.solve import costs
from fastsim.solve.policy import require_able
from fastsim.solve.profile import given_profile
from fastsim.study import AnyCell, Model, Procedure, Study
from fastsim.study.estimator import DEFAULT_LAMS
from fastsim.study.values import located

# Seconds for the Python around a fit, and for each entry of X in a step along a path.
_CALLS, _PATH_STEP = 1e-4, 1e-9
_SLOWER = {"kinked": 15.0, "smooth": 2.0, "concave": 4.0}


def array_route(cell: AnyCell, study: Study) -> tuple[str, str, str, bool]:
    """The fields of its `Route`; raises `InputError` if the study asks what it cannot do."""
    method, engine = cell.method, "dense" if isinstance(cell.model, Model) else "given"
    with located(f"estimator {cell.estimator!r}"):
        if study.engine == "lazy":
            raise InputError(
                f'engine = "lazy" never forms X, which {_reason(cell)} needs; use engine = "auto"'
            )
        if isinstance(method, Procedure):
            return engine, "procedure", "float64", True
        for _, loss, penalty in method.at(cell.point).families():
            fit = given_profile(cell.n, cell.p, loss, shrinkage_of(penalty, 1.0), cell.intercept)
            require_able(fit, "given", cell.settings["solver"])
    return engine, cell.settings["solver"], "float64", True


def array_seconds(cell: AnyCell) -> float:
    """Of one replication, without the user's own functions."""
    method, entries = cell.method, cell.n * cell.p
    seconds = _CALLS + entries * (costs.DRAWN + costs.WRITTEN)
    if isinstance(method, Procedure):
        return seconds
    fits = math.prod(map(len, method.candidate_grids.values())) * (method.folds or 1)
    steps = 5.0 + fits * (DEFAULT_LAMS if method.finds_lams else 1)
    loss = next(method.at(cell.point).families())[1]
    steps *= 1.0 if loss.quadratic else _SLOWER["kinked" if loss.kinked else "smooth"]
    steps *= _SLOWER["concave"] if isinstance(method.penalty, ConcavePenalty) else 1.0
    return seconds + steps * entries * _PATH_STEP


def array_bytes(cell: AnyCell) -> float:
    """X as it is drawn, written out and copied, and a solver's factors."""
    own = isinstance(cell.method, Procedure)
    return 22 * cell.n * cell.p + (
        0 if own else 8 * cell.n * cell.p + 24 * min(cell.n, cell.p) ** 2
    )


def _reason(cell: AnyCell) -> str:
    if not isinstance(cell.model, Model):
        return "your own Data"
    if isinstance(cell.method, Procedure):
        return "an estimator of your own"
    rule = cell.method.select
    return f'select = "{rule}"' if rule and rule != "theory" else "a concave penalty"
