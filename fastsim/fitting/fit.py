"""`fit`: the simulator's solvers on a caller's own arrays."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastsim.errors import ConvergenceWarning, InputError
from fastsim.fitting.arguments import (
    checked_method,
    checked_objective,
    require_unique,
    with_weights,
)
from fastsim.fitting.arrays import FULL
from fastsim.fitting.selection import choose
from fastsim.fitting.single import Centred, solve_single
from fastsim.jit.vectors import Table, Vector
from fastsim.losses import Loss
from fastsim.losses.compiled import compile_loss
from fastsim.model.arrays import as_numbers, as_vector, require_finite
from fastsim.penalties import ConcavePenalty, Penalty
from fastsim.status import Status
from fastsim.study.values import points_of

_LABELS = [status.label for status in Status]


class Fit(NamedTuple):
    """The minimiser, and how it was reached. `solver` is the one that finished the fit.

    `backward_error` is how far the data would have to move, relatively, for it to be exact.
    `chosen` has the value of each key that a rule chose.
    """

    coef: Vector
    converged: bool
    iterations: int
    objective: float
    status: str
    solver: str
    intercept: float
    backward_error: float
    chosen: dict[str, float]

    def predict(self, X: ArrayLike) -> Vector:
        """The fitted value for each row of X."""
        X = as_numbers("X", X)
        if X.ndim not in (1, 2) or X.shape[-1] != self.coef.size:
            raise InputError(f"X has shape {X.shape}; each row must have {self.coef.size} values")
        return X @ self.coef + self.intercept


def fit(
    X: ArrayLike,
    y: ArrayLike,
    loss: Loss | None = None,
    penalty: Penalty | None = None,
    lam: Any = None,
    center: ArrayLike | None = None,
    solver: str = "auto",
    *,
    intercept: bool = False,
    penalty_weights: ArrayLike | None = None,
    select: str | None = None,
    folds: int | None = None,
    criterion: str | None = None,
) -> Fit:
    """Minimise (1/n) Σ loss(yᵢ − xᵢᵀβ) + lam·penalty(β − center), to about 1e-9 in the objective.

    X is n × p. An `intercept` is fitted beside β and never penalised. `penalty_weights` multiplies
    each coefficient's term of the penalty, and 0 leaves one free. The loss defaults to `Squared()`;
    with no penalty and dependent columns that gives the fit nearest the centre. `solver` is auto,
    cd, irls or cg, and IRLS finishes any fit that another cannot. A `ConvergenceWarning` says if
    the result still fails the check.

    With `select` = "cv" or "loo", `lam` and the parameters of the loss and the penalty may be lists
    of candidates, and `lam` may be left out; `folds` and `criterion` are as for an `Estimator`.
    """
    if not isinstance(solver, str):
        raise InputError(f"solver = {solver!r} is not allowed; use one of auto, cd, irls, cg")
    X = as_numbers("X", X)
    if X.ndim != 2 or not X.size:
        raise InputError(f"X has shape {X.shape}; it must have rows and columns, at least one each")
    n, p = X.shape
    response = as_vector("y", y, n, "row")
    origin = None if center is None else as_vector("center", center, p, "column")
    target = response if origin is None else _residuals(X, response, origin)
    centred = Centred.of(X, target) if intercept is True or intercept is np.True_ else None
    columns, target, offsets = centred[:3] if centred else (X, target, 0.0)

    chosen, doubt = {}, ""
    if select is folds is criterion is None and not isinstance(penalty, ConcavePenalty):
        try:
            objective = checked_objective(loss, penalty, lam, intercept)
        except TypeError:  # An argument that cannot be hashed is about to be refused.
            objective = checked_objective.__wrapped__(loss, penalty, lam, intercept)
        if loss is not None and not loss.is_built_in():
            compile_loss(loss)
        if penalty_weights is not None:
            objective = with_weights(objective, penalty, penalty_weights, p)
        if p >= n:
            require_unique(objective, n, p + intercept)
        found = solve_single(columns, target, objective, solver, FULL, offsets)
    else:
        rule = {"select": select, "folds": folds, "criterion": criterion}
        method = checked_method(loss, penalty, lam, solver, intercept, rule, X.shape)
        if not np.isfinite(np.einsum("ij->", columns) + target.sum()):
            _require_finite(X, response, origin)
        lams = None if method.finds_lams else points_of(method.lam or 0.0)
        choice = choose(columns, target, method, lams, FULL, offsets, penalty_weights)
        found, values = choice.solution, choice.point | {"lam": choice.lam}
        chosen = {key: values[key] for key in method.chosen_keys}
        if select and choice.unconverged:
            doubt = f"{choice.unconverged} of the candidates did not converge, so "

    status = _LABELS[found.status]
    if found.status:
        _require_finite(X, response, origin)
        message = f"the fit did not converge ({status}) in {found.iterations} iterations"
        warnings.warn(doubt + "the choice is in doubt" if doubt else message, ConvergenceWarning, 2)
    coef, offset = found.coef, 0.0
    if centred:
        coef, offset = centred.restored(found).coef[:p], float(found.coef[p])
    how = not found.status, found.iterations, found.objective, status, found.solver
    return Fit(
        coef if origin is None else coef + origin, *how, offset, found.backward_error, chosen
    )


@np.errstate(all="ignore")  # Data that is not finite is named once the fit has failed.
def _residuals(X: Table, y: Vector, coef: Vector) -> Vector:
    return y - X @ coef


def _require_finite(X: Table, y: Vector, center: Vector | None) -> None:
    for name, array in (("X", X), ("y", y), ("center", center)):
        require_finite(name, array)
