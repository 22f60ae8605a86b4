"""Checking what a caller passes to `fit`."""

import math
from functools import lru_cache
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from fastsim.errors import InputError
from fastsim.jit.vectors import Table, Vector
from fastsim.losses import Loss, Squared
from fastsim.losses.checks import check_loss
from fastsim.penalties import Penalty, Shrinkage, shrinkage_of

_FLOAT = np.dtype(float)


@lru_cache(maxsize=256, typed=True)
def checked_model(
    loss: Loss | None, penalty: Penalty | None, lam: float | None
) -> tuple[Loss, Shrinkage]:
    loss = Squared() if loss is None else loss
    check_loss(loss)
    return loss, _checked_shrinkage(penalty, lam)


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
