"""Checking the arrays that users pass in."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastsim.errors import InputError

Array = NDArray[Any]

_FLOAT = np.dtype(float)


def as_numbers(name: str, values: ArrayLike) -> Array:
    """The values in float64, copied only if they are not so already."""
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


def as_vector(name: str, values: ArrayLike, size: int, each: str) -> Array:
    """A copy of one value for `each` row, or column, of X."""
    array = as_numbers(name, values)
    if array.shape != (size,) and array.shape != (size, 1):
        raise InputError(
            f"{name} has shape {array.shape}; it must have {size} values, one for each {each} of X"
        )
    return array.flatten()


def require_finite(name: str, array: Array | None) -> None:
    """Name the first entry that is NaN or infinite."""
    if array is None:
        return
    finite = np.isfinite(array)
    if not finite.all():
        place = tuple(np.argwhere(~finite)[0].tolist())
        raise InputError(f"{name}{list(place)} is {array[place]}; NaN and infinity are not allowed")
