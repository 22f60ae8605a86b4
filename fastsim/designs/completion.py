"""Writing X out in float64, for the solvers that need its columns and for `replay`.

A lazy Z is filled in around everything that it has revealed, so the fit keeps its draw. X is stored
by columns and followed by one of ones, so that fits with and without an intercept can share it.
"""

from typing import Any

import numpy as np
from numba.core import types

from fastsim.designs.covariance import CompiledCovariance, apply_root
from fastsim.designs.design import DESIGN_MATRIX, DesignMatrix
from fastsim.designs.given import explicit_design
from fastsim.designs.lazy import Side, sides
from fastsim.designs.triangular import rotate_back
from fastsim.jit.compiler import MATRIX, Interface, Routine, helper
from fastsim.jit.matrices import MatrixView, add_product
from fastsim.jit.system import view
from fastsim.jit.vectors import Table, Vector, assign, fill, padded
from fastsim.sampling.entries import sample_entries

# A routine fills in X's columns. It works on `BLOCK` rows at a time.
_COMPLETION = Interface(types.int64, DESIGN_MATRIX, MATRIX)
_complete = _COMPLETION.call
BLOCK = 64


@helper
def written_out(design: DesignMatrix) -> DesignMatrix:
    """The same X as an explicit matrix, which is filled in if this draw's has not been."""
    draw, p = design.draw, design.covariance.spectrum.size
    if not draw.state[0].written:
        columns = view(design.matrix.data, (p + 1, design.n), np.float64)
        _complete(draw.completion, (design, columns[:p]))
        for j in range(p):
            for i in range(draw.row_scales.size):
                columns[j, i] *= draw.row_scales[i]
        fill(columns[p], 1.0)
        draw.state[0].written = True
    matrix = MatrixView(design.matrix.data[: design.p], True)
    return explicit_design(draw.explicit, matrix, True, design.covariance, design.variances, draw)


@helper
def _correlate(covariance: CompiledCovariance, z: Any, columns: Table, scratch: Vector) -> None:
    """Fill X's columns from the rows of Z, which may share their memory."""
    p, n = columns.shape
    for first in range(0, n, BLOCK):
        before = view(scratch, (min(BLOCK, n - first), p), np.float64)
        after = view(scratch[before.size :], before.shape, np.float64)
        for j in range(p):
            for i in range(len(before)):
                before[i, j] = z[first + i, j]
        if covariance.root.size:
            root = MatrixView(covariance.root, True)
            add_product(after, 0.0, 1.0, MatrixView(before, False), root)
        for i in range(0 if covariance.root.size else len(before)):
            apply_root(covariance, False, before[i], after[i], after[i])
        for j in range(p):
            for i in range(len(before)):
                columns[j, first + i] = after[i, j]


def _dense_completion(storage: Any) -> Routine:
    def complete_dense(design: DesignMatrix, columns: Table) -> int:
        z = view(design.draw.wide, (design.n, padded(len(columns))), storage)
        _correlate(design.covariance, z, columns, design.draw.blocks)
        return 0

    return _COMPLETION.variant(complete_dense, storage.__name__)


@helper
def _impose(side: Side, matrix: Table, transpose: bool, scratch: Vector) -> None:
    """Change the matrix, or its transpose, so that the side's basis has its known images."""
    other_size = matrix.size // side.size
    for first in range(0, side.known, BLOCK):
        count = min(BLOCK, side.known - first)
        basis = view(scratch, (count, side.size), np.float64)
        gaps = view(scratch[basis.size :], (count, other_size), np.float64)
        for k in range(count):
            assign(basis[k], 1.0, side.basis[first + k])
            assign(gaps[k], 1.0, side.images[first + k])
        add_product(gaps, 1.0, -1.0, MatrixView(basis, False), MatrixView(matrix, not transpose))
        left, right = (basis, gaps) if transpose else (gaps, basis)
        add_product(matrix, 1.0, 1.0, MatrixView(left, True), MatrixView(right, False))


def _lazy_completion(precision: Any) -> Routine:
    def complete_lazy(design: DesignMatrix, columns: Table) -> int:
        draw, (right, left) = design.draw, sides(design, precision)
        if draw.triangular:
            rotate_back(draw, right, left)
        normals = view(draw.blocks, padded(design.n), np.float32)
        for j in range(len(columns)):
            sample_entries(draw.sampler, (draw.stream, 0.0, normals))
            assign(columns[j], 1.0, normals)
        _impose(right, columns, True, draw.blocks)
        _impose(left, columns, False, draw.blocks)
        _correlate(design.covariance, columns.T, columns, draw.blocks)
        return 0

    return _COMPLETION.variant(complete_lazy, precision.__name__)


COMPLETE_DENSE = {kind: _dense_completion(kind) for kind in (np.float32, np.int8)}
COMPLETE_LAZY = {kind.__name__: _lazy_completion(kind) for kind in (np.float32, np.float64)}
