"""Checking what a caller passes to `fit`."""

import dataclasses
import math
from functools import lru_cache
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from fastsim.errors import InputError
from fastsim.fitting.arrays import Objective
from fastsim.jit.vectors import Table, Vector
from fastsim.losses import Loss, Squared
from fastsim.losses.checks import check_loss
from fastsim.penalties import Penalty, Shrinkage, shrinkage_of

_FLOAT = np.dtype(float)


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
            raise InputError(
                f"{name} = {value!r} is not allowed; it must be a finite number from 0"
            )
    penalty.check()
    return shrinkage_of(penalty, lam or 0.0)


def as_numbers(name: str, values: ArrayLike) -> Table:
    if type(values) is np.ndarray and values.dtype is _FLOAT:
        return values
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries; drop or fill them first")
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"its type is {array.dtype}")
        return array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a dense array of real numbers: {error}") from error


def as_vector(name: str, values: ArrayLike, size: int, each: str) -> Vector:
    array = as_numbers(name, values)
    if array.shape != (size,) and array.shape != (size, 1):
        raise InputError(
            f"{name} has shape {array.shape}; it must have {size} values, one for each {each} of X"
        )
    return array.flatten()


def require_finite(name: str, array: Table | None) -> None:
    """Solvers stop at once on NaN or infinity, so only a failed fit is searched for them."""
    if array is None:
        return
    finite = np.isfinite(array)
    if not finite.all():
        place = tuple(np.argwhere(~finite)[0].tolist())
        raise InputError(f"{name}{list(place)} is {array[place]}; NaN and infinity are not allowed")
