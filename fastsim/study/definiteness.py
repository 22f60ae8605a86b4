"""Tells a semi-definite matrix that was rounded from one that is indefinite, free of units."""

import numpy as np
from numpy.typing import NDArray

from fastsim.errors import InputError
from fastsim.model.spectrum import is_definite

Array = NDArray[np.float64]

# Bounds on the error allowed in one correlation: arithmetic in float32, and two printed decimals.
FINEST = 1e-7
COARSEST = 0.005
# Past this many digits, rounding is within FINEST.
DIGITS = 8
# Independent errors move an eigenvalue by 1.15 times the norm of a row of their bounds. Repeated
# columns repeat their errors, which takes more.
ROW_NORMS = 4


def check_semidefinite(matrix: Array) -> None:
    """Refuse a symmetric matrix that is further from semi-definite than its rounding explains."""
    _check_pairs(matrix)
    if is_definite(matrix, np.full(len(matrix), FINEST)):
        return
    if not is_definite(matrix, _rounding_slack(matrix)):
        raise InputError(
            "the covariance is not positive semi-definite: its correlations have a negative "
            "eigenvalue that rounding to the digits given does not explain. Correlations that "
            "were estimated pair by pair, thresholded or typed can do this; use the nearest "
            "correlation matrix, as R's Matrix::nearPD finds it"
        )


def _check_pairs(matrix: Array) -> None:
    deviations = np.sqrt(matrix.diagonal())
    for i, row in enumerate(matrix):
        beyond = np.abs(row) > (1 + 2 * COARSEST) * deviations[i] * deviations
        if beyond.any():
            j = int(beyond.argmax())
            raise InputError(
                f"the covariance is not positive semi-definite: entry ({i + 1}, {j + 1}) is "
                f"{row[j]:g} between variances of {row[i]:g} and {matrix[j, j]:g}, which is a "
                "correlation beyond ±1"
            )


def _rounding_slack(matrix: Array) -> Array:
    """For each row, how much must be added to its unit diagonal to make up for rounding.

    By Gershgorin's theorem the sum of the row's errors is always enough. In a long row they
    mostly cancel, and allowing their sum would let through matrices that are plainly indefinite.
    """
    digits, last_place = _precision(matrix)
    deviations = np.sqrt(matrix.diagonal())
    slack = np.empty(len(matrix))
    for i, row in enumerate(matrix):
        errors = np.full(len(row), FINEST)
        # Zeros are mostly structure, and single digits were typed and not rounded.
        rounded = (row != 0) & (digits > 1)
        places = np.maximum(_first_places(row[rounded]) - digits + 1, last_place)
        halves = 10.0**places / 2 / (deviations[i] * deviations[rounded])
        errors[rounded] = np.clip(halves, FINEST, COARSEST)
        slack[i] = min(errors.sum(), ROW_NORMS * np.linalg.norm(errors))
    return slack


def _precision(matrix: Array) -> tuple[int, float]:
    """The most significant digits that an entry has, and the lowest power of ten that one uses.

    A file has a fixed count of one or the other. They are read from the values and not from text,
    so that an array and a store get the same verdict as the file.
    """
    digits, last_place = 1, np.inf
    for i, row in enumerate(matrix):
        entries = row[: i + 1][np.abs(row[: i + 1]) > np.finfo(float).tiny]
        first = _first_places(entries)
        leading = entries / 10.0**first
        counts = np.ones(len(entries), dtype=int)
        for decimals in range(DIGITS):
            counts += np.abs(leading - leading.round(decimals)) > 1e-13
        digits = counts.max(initial=digits)
        last_place = np.min(first - counts + 1, initial=last_place)
    return digits, last_place


def _first_places(entries: Array) -> Array:
    """The power of ten of each first digit, where 1 counts as a rounded 0.999…"""
    return np.ceil(np.log10(np.abs(entries))) - 1
