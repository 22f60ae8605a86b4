"""A covariance from the user's file or array."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastsim.errors import InputError
from fastsim.model.covariance import read_only
from fastsim.study import limits
from fastsim.study.delimited import read_numbers
from fastsim.study.files import reading
from fastsim.study.values import located, refusal

Array = NDArray[np.float64]

# Rounding to float32, or to the digits that a spreadsheet saves, stays within this.
ASYMMETRY = 1e-6


def read_covariance(path: Any) -> Array:
    """The checked contents of a .npy or .csv file."""
    if not isinstance(path, str | PathLike) or "\0" in str(path):
        raise refusal("path", path, "the name of a .npy or .csv file")
    path = Path(path)
    readers = {".npy": _map_npy, ".csv": read_numbers, ".tsv": read_numbers, ".txt": read_numbers}
    with located(path):
        if path.suffix.lower() not in readers:
            raise InputError("a covariance must be saved as .npy or .csv")
        with reading(path, limits.COVARIANCE_FILE_BYTES):
            return checked_covariance(readers[path.suffix.lower()](path))


def checked_covariance(given: Any) -> Array:
    """A read-only copy: a symmetric positive definite matrix, or a vector of eigenvalues."""
    array = _real_array(given)
    if array.ndim == 2 and 1 in array.shape:
        array = array.reshape(-1)
    _check_shape(array.shape)
    array = np.array(array, dtype=np.float64, order="C")
    _refuse_entry(array, ~np.isfinite(array), "every entry must be a finite number")
    variances = array if array.ndim == 1 else array.diagonal()
    if not np.all((variances >= 1e-24) & (variances <= 1e24)):
        raise InputError(
            f"the covariance's variances run from {variances.min():g} to {variances.max():g}; it "
            "must be positive definite, with each of them from 1e-24 to 1e+24"
        )
    return read_only(array if array.ndim == 1 else _positive_definite(_symmetric(array)))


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


def _refuse_entry(array: Array, wrong: NDArray[np.bool_], requirement: str) -> None:
    if wrong.any():
        index = np.unravel_index(wrong.argmax(), wrong.shape)
        place = ", ".join(str(position + 1) for position in index)
        raise InputError(f"entry ({place}) of the covariance is {array[index]:g}; {requirement}")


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
                f"entry ({j + 1}, {i + 1}) is {column[j]:.9g}"
            )
        row[:] = column[:] = (row + column) / 2
    return matrix


def _positive_definite(matrix: Array) -> Array:
    """The margin keeps every eigenvalue positive through the rounding of a decomposition."""
    shifted = matrix.copy()
    np.fill_diagonal(shifted, matrix.diagonal() - 1e-13 * np.linalg.norm(matrix))
    try:
        np.linalg.cholesky(shifted)
    except np.linalg.LinAlgError:
        raise InputError(
            "the covariance is not positive definite: it has an eigenvalue that is negative, or "
            "zero to 13 digits; adding a little to its diagonal is the usual repair"
        ) from None
    return matrix
