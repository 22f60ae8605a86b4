"""A covariance from the user's file or array."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim.errors import InputError
from fastsim.model.covariance import read_only
from fastsim.model.spectrum import NULL
from fastsim.study import limits
from fastsim.study.definiteness import check_semidefinite
from fastsim.study.delimited import read_numbers
from fastsim.study.files import reading
from fastsim.study.layouts import NOT_TEXT
from fastsim.study.values import located, refusal

Array = NDArray[np.float64]

# Rounding to float32, or to the digits that a spreadsheet saves, stays within this.
ASYMMETRY = 1e-6


def read_covariance(path: Any) -> Array:
    """The checked contents of a .npy file, or of a text file under any other name."""
    if not isinstance(path, str | PathLike) or "\0" in str(path):
        raise refusal("path", path, "the name of a text or .npy file")
    path = Path(path)
    read = _map_npy if path.suffix.lower() == ".npy" else read_numbers
    with located(path), reading(path, limits.COVARIANCE_FILE_BYTES, NOT_TEXT):
        return checked_covariance(read(path))


def checked_covariance(given: Any) -> Array:
    """A read-only copy: a symmetric positive semi-definite matrix, or a vector of eigenvalues."""
    array = _real_array(given)
    if array.ndim == 2 and 1 in array.shape:
        array = array.reshape(-1)
    _check_shape(array.shape)
    array = np.array(array, dtype=np.float64, order="C")
    _check_finite(array)
    if array.ndim == 1:
        _check_variances(_without_noise(array))
    else:
        _check_variances(array.diagonal())
        check_semidefinite(_symmetric(array))
    return read_only(array)


def _map_npy(path: Path) -> np.ndarray:
    """Mapping the file shows its shape before any memory is spent, and never unpickles."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OverflowError) as error:
        raise InputError(f"this is not a complete .npy file of numbers ({error})") from None


def _real_array(given: Any) -> np.ndarray:
    try:
        array = np.asarray(given)
    except ValueError:
        raise InputError("the covariance's rows differ in length") from None
    if array.dtype.kind not in "iuf":
        raise InputError(f"the covariance must hold real numbers, not {array.dtype.name}")
    return array


def _check_shape(shape: tuple[int, ...]) -> None:
    size = " × ".join(map(str, shape)) or "a single number"
    if len(shape) not in (1, 2) or len(set(shape)) > 1 or 0 in shape:
        raise InputError(
            f"the covariance is {size}; it must be a square matrix or a vector of eigenvalues"
        )
    limit = limits.COLUMNS if len(shape) == 1 else limits.MATRIX_COLUMNS
    if shape[0] > limit:
        raise InputError(f"the covariance is {size}; the limit is p = {limit:,}")


def _check_finite(array: Array) -> None:
    wrong = ~np.isfinite(array)
    if not wrong.any():
        return
    if array.ndim == 2 and np.array_equal(wrong ^ wrong.T, ~np.eye(len(array), dtype=bool)):
        raise InputError("one triangle is missing, so this is half a matrix; write every entry")
    index = np.unravel_index(wrong.argmax(), wrong.shape)
    place = ", ".join(str(position + 1) for position in index)
    raise InputError(
        f"entry ({place}) of the covariance is {array[index]:g}; every entry must be finite"
    )


def _without_noise(eigenvalues: Array) -> Array:
    """The list with its null eigenvalues at 0, in place, if a negative one shows it was computed.

    Otherwise a tiny entry is a variance in small units.
    """
    if eigenvalues.min() < 0:
        eigenvalues[np.abs(eigenvalues) <= NULL * eigenvalues.max()] = 0
    return eigenvalues


def _check_variances(variances: Array) -> None:
    if variances.min() < 0:
        raise InputError(
            f"the covariance is not positive semi-definite: variance {variances.argmin() + 1} is "
            f"{variances.min():g}"
        )
    positive = variances[variances > 0]
    if not positive.size:
        raise InputError("every variance of the covariance is 0, as on a distance's diagonal")
    if positive.min() < 1e-24 or positive.max() > 1e24:
        raise InputError(
            f"the covariance's variances run from {positive.min():g} to {positive.max():g}; each "
            "must be 0, or from 1e-24 to 1e+24"
        )


def _symmetric(matrix: Array) -> Array:
    """The matrix with rounding differences across its diagonal averaged, in place."""
    deviations = np.sqrt(matrix.diagonal())
    for i in range(1, len(matrix)):
        row, column = matrix[i, :i], matrix[:i, i]
        apart = np.abs(row - column) > ASYMMETRY * deviations[i] * deviations[:i]
        if apart.any():
            j = int(apart.argmax())
            raise InputError(
                f"the covariance is not symmetric: entry ({i + 1}, {j + 1}) is {row[j]:.9g} but "
                f"entry ({j + 1}, {i + 1}) is {column[j]:.9g}; {_asymmetry_advice(matrix)}"
            )
        row[:] = column[:] = (row + column) / 2
    return matrix


def _asymmetry_advice(matrix: Array) -> str:
    if not (np.triu(matrix, 1).any() and np.tril(matrix, -1).any()):
        return "one triangle is all zeros, so this is half a matrix or a Cholesky factor"
    return "both triangles must hold the same numbers, to the same digits"
