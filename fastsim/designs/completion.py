"""Writing X out in float64, for the solvers that need its columns and for `replay`.

A lazy Z is filled in around everything that it has revealed, so the fit keeps its draw.
"""

from typing import Any

import numpy as np
from numba.core import types

from fastsim.designs.design import DESIGN, Design
from fastsim.designs.lazy import Side, sides
from fastsim.designs.metric import Metric, apply_root
from fastsim.designs.triangular import turn_back
from fastsim.jit.compiler import VECTOR, Interface, Routine, lean
from fastsim.jit.matrices import Matrix, add_product
from fastsim.jit.system import view
from fastsim.jit.vectors import Table, Vector, assign, padded
from fastsim.sampling.entries import sample_entries

# A routine fills `design.matrix`, given the noise and scratch for `BLOCK` rows of each length.
_COMPLETION = Interface(types.int64, DESIGN, VECTOR, VECTOR)
complete = _COMPLETION.call
BLOCK = 64


@lean
def _correlate(metric: Metric, matrix: Table, scratch: Vector) -> None:
    """Turn Z into X, in place."""
    for first in range(0, matrix.shape[0], BLOCK):
        rows = matrix[first : first + BLOCK]
        copies = view(scratch, rows.shape, np.float64)
        for i in range(rows.shape[0]):
            assign(copies[i], 1.0, rows[i])
            if metric.root.size == 0:
                apply_root(metric, False, copies[i], rows[i], rows[i])
        if metric.root.size:
            add_product(rows, 0.0, 1.0, Matrix(copies, False), Matrix(metric.root, False))


def _dense_completion(storage: Any) -> Routine:
    def complete_dense(design: Design, noise: Vector, scratch: Vector) -> int:
        matrix = view(design.matrix.data, (design.n, design.p), np.float64)
        entries = view(design.draw.wide, (design.n, padded(design.p)), storage)
        for i in range(design.n):
            assign(matrix[i], 1.0, entries[i])
        _correlate(design.metric, matrix, scratch)
        return 0

    return _COMPLETION.variant(complete_dense, storage.__name__)


@lean
def _impose(side: Side, matrix: Table, transpose: bool, scratch: Vector) -> None:
    """Change Z along the side's basis alone, until it maps that basis to the known images."""
    other_size = matrix.size // side.size
    for first in range(0, side.known, BLOCK):
        count = min(BLOCK, side.known - first)
        basis = view(scratch, (count, side.size), np.float64)
        gaps = view(scratch[basis.size :], (count, other_size), np.float64)
        for k in range(count):
            assign(basis[k], 1.0, side.basis[first + k])
            assign(gaps[k], 1.0, side.images[first + k])
        add_product(gaps, 1.0, -1.0, Matrix(basis, False), Matrix(matrix, not transpose))
        left, right = (basis, gaps) if transpose else (gaps, basis)
        add_product(matrix, 1.0, 1.0, Matrix(left, True), Matrix(right, False))


@lean
def _fill_around(design: Design, right: Side, left: Side, scratch: Vector) -> None:
    matrix = view(design.matrix.data, (design.n, design.p), np.float64)
    normals = view(scratch, padded(design.p), np.float32)
    for i in range(design.n):
        sample_entries(design.draw.sampler, (design.draw.stream, 0.0, normals))
        assign(matrix[i], 1.0, normals)
    _impose(right, matrix, False, scratch)
    _impose(left, matrix, True, scratch)
    _correlate(design.metric, matrix, scratch)


def _lazy_completion(precision: Any, turned: bool) -> Routine:
    def complete_lazy(design: Design, noise: Vector, scratch: Vector) -> int:
        right, left = sides(design, precision)
        if turned:
            turn_back(design.draw, right, left, noise)
        _fill_around(design, right, left, scratch)
        return 0

    return _COMPLETION.variant(complete_lazy, f"{precision.__name__}_{turned}")


COMPLETE_DENSE = {kind: _dense_completion(kind) for kind in (np.float32, np.int8)}
COMPLETE_LAZY = {
    (kind.__name__, turned): _lazy_completion(kind, turned)
    for kind in (np.float32, np.float64)
    for turned in (False, True)
}
