"""Checking what a caller passes to `fit`."""

import dataclasses
import math
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastsim.errors import InputError
from fastsim.fitting.arrays import Objective
from fastsim.losses import Loss, Squared
from fastsim.losses.checks import check_loss
from fastsim.model.arrays import as_vector, require_finite
from fastsim.penalties import Penalty, Shrinkage, check_penalty, shrinkage_of
from fastsim.study import Estimator
from fastsim.study.requirements import check_rows
from fastsim.study.values import points_of, swept


@lru_cache(maxsize=256, typed=True)
def checked_objective(
    loss: Loss | None, penalty: Penalty | None, lam: float | None, intercept: bool
) -> Objective:
    """What the arguments ask to minimise."""
    loss = Squared() if loss is None else loss
    check_loss(loss)
    if not isinstance(intercept, bool | np.bool_):
        raise InputError(f"intercept = {intercept!r} is not allowed; it must be True or False")
    return Objective(loss, _checked_shrinkage(penalty, lam), bool(intercept))


def checked_method(
    loss: Loss | None,
    penalty: Penalty | None,
    lam: Any,
    solver: str,
    intercept: bool,
    rule: dict[str, Any],
    shape: tuple[int, ...],
) -> Estimator:
    """The estimator that the arguments describe, where that is more than one convex fit."""
    method = Estimator(loss or Squared(), penalty, lam, solver=solver, intercept=intercept, **rule)
    if method.select in ("oracle", "theory"):
        raise InputError(
            f'select = "{method.select}" needs the true model, which only a study has; use "cv" '
            'or "loo"'
        )
    if not method.select and (grids := swept(method.settings())):
        raise InputError(f'{min(grids)} lists several values; give one, or add select="cv"')
    least = 1.0 if method.finds_lams else min(points_of(method.lam or 0.0))
    for _, each_loss, each_penalty in method.families():
        check_rows(each_loss, shrinkage_of(each_penalty, least), method, *shape)
    return method


def with_weights(
    objective: Objective, penalty: Penalty | None, given: ArrayLike, p: int
) -> Objective:
    """The objective with a weight on each coefficient's penalty."""
    if penalty is None:
        raise InputError("penalty_weights needs a penalty, such as penalty=fastsim.Lasso()")
    weights, size = as_vector("penalty_weights", given, p, "column"), objective.shrinkage.group_size
    require_finite("penalty_weights", weights)
    if (negative := np.flatnonzero(weights < 0)).size:
        place = negative[0]
        raise InputError(f"penalty_weights[{place}] is {weights[place]:g}; none may be below 0")
    if (odd := np.flatnonzero(weights != weights[np.arange(p) // size * size])).size:
        raise InputError(
            f"penalty_weights[{odd[0]}] differs from the first in its group of {size}; the group "
            "lasso gives each group one weight"
        )
    if objective.shrinkage.is_absent or not weights.any():
        return Objective(objective.loss, Shrinkage(0.0, 0.0), objective.intercept)
    return dataclasses.replace(objective, weights=np.append(weights, [0.0] * objective.intercept))


def require_unique(objective: Objective, n: int, p: int) -> None:
    """Refuse more free coefficients than rows, unless the least-norm rule settles them."""
    if objective.shrinkage.is_absent:
        if p > n and not objective.loss.quadratic:
            raise InputError(
                f"the {objective.loss.name} loss has no unique fit with {p} coefficients, {n} rows "
                "and no penalty; add a penalty with lam above 0"
            )
    elif objective.weights is not None and (free := np.sum(objective.weights == 0)) > n:
        raise InputError(
            f"{free} coefficients are free of the penalty, and {n} rows cannot fix them"
        )


def _checked_shrinkage(penalty: Penalty | None, lam: float | None) -> Shrinkage:
    if penalty is None:
        if np.any(lam):
            raise InputError(f"lam = {lam!r} needs a penalty, such as penalty=fastsim.Ridge()")
        return Shrinkage(0.0, 0.0)
    if not isinstance(penalty, Penalty):
        raise InputError(
            f"penalty = {penalty!r} is not a penalty; pass one such as fastsim.Ridge()"
        )
    for name, value in {"lam": lam, **penalty.parameters}.items():
        if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
            hint = ', or a list with select="cv"' * bool(np.ndim(value))
            raise InputError(
                f"{name} = {value!r} is not allowed; it must be a finite number from 0{hint}"
            )
    check_penalty(penalty)
    return shrinkage_of(penalty, lam or 0.0)
