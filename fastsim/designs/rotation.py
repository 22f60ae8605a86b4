"""Taking vectors from Σ's eigenbasis back to the study's coordinates."""

from functools import cached_property

import numpy as np

from fastsim.jit.compiler import in_place_kernel
from fastsim.jit.rows import cross_dots, load_unit
from fastsim.jit.vectors import Table, Vector, aligned, assign, padded
from fastsim.model.covariance import Covariance, Equicorrelated

# So many rows stay in a core's own cache while the eigenvectors pass by.
_ROWS_AT_ONCE = 96


class Rotation:
    """Unlike BLAS's product, it rounds a row in the same way whatever rows come with it."""

    def __init__(self, covariance: Covariance, precision: str) -> None:
        self._covariance, self._precision = covariance, precision

    def __call__(self, rows: Table) -> Table:
        """The rows in the study's coordinates."""
        if isinstance(self._covariance, Equicorrelated):  # A reflection is its own inverse.
            return self._covariance.to_eigenbasis(rows)
        out, size = np.empty_like(rows), padded(rows.shape[1])
        units = aligned((_ROWS_AT_ONCE, size), self._precision)
        _rotate(self._vectors, rows, units, np.empty(_ROWS_AT_ONCE), out)
        return out

    @cached_property
    def _vectors(self) -> Table:
        p = self._covariance.p
        vectors = aligned((p, padded(p)), self._precision)
        vectors[:, :p], vectors[:, p:] = self._covariance.eigenvectors, 0.0
        return vectors


@in_place_kernel
def _rotate(vectors: Table, rows: Table, units: Table, norms: Vector, out: Table) -> None:
    for first in range(0, len(rows), len(units)):
        part = out[first : first + len(units)]
        for k in range(len(part)):
            norms[k] = load_unit(units[k], rows[first + k])
        cross_dots(units[: len(part)], vectors, part)
        for k in range(len(part)):
            assign(part[k], norms[k], part[k])
