"""Float64 matrices in either memory order: their entries and products."""

from typing import NamedTuple

import numpy as np
from numba.core import types

from fastsim.jit.compiler import helper, ordered, record_type
from fastsim.jit.system import fortran, view
from fastsim.jit.vectors import Table, Vector, add, count_above, dot, fill

_gemv, _gemm = fortran("blas", "dgemv"), fortran("blas", "dgemm")
_N, _T = map(ord, "NT")


class MatrixView(NamedTuple):
    """`data` itself, or its transpose if `flipped`. The data is in C order and read-only."""

    data: Table
    flipped: bool


MATRIX_VIEW = record_type(MatrixView, data=types.Array(types.float64, 2, "C", readonly=True))


def as_matrix(array: Table) -> MatrixView:
    """A view of a float64 array, which is copied only if it is in neither C nor Fortran order."""
    flipped = array.flags.fnc
    data = array.T if flipped else np.ascontiguousarray(array).view()
    data.setflags(write=False)
    return MatrixView(data, flipped)


@helper
def transposed(matrix: MatrixView) -> MatrixView:
    """The transpose, sharing the data."""
    return MatrixView(matrix.data, not matrix.flipped)


@ordered
def entry(matrix: MatrixView, row: int, column: int) -> float:
    """One entry."""
    i, j = np.uint64(row), np.uint64(column)
    return float(matrix.data[j, i] if matrix.flipped else matrix.data[i, j])


@helper
def column_squares(matrix: MatrixView, out: Vector) -> None:
    """Each column's sum of squares."""
    fill(out, 0.0)
    for k in range(len(matrix.data)):
        row = matrix.data[k]
        if matrix.flipped:
            out[k] = dot(row, row)
        else:
            for j in range(out.size):
                out[j] += row[j] * row[j]


@helper
def multiply(matrix: MatrixView, factor: float, x: Vector, out: Vector) -> None:
    """out = factor·matrix·x."""
    height, width = matrix.data.shape
    if not _multiply_sparse(matrix, 0, factor, x, out):
        _gemv(
            (
                _N if matrix.flipped else _T,
                width,
                height,
                factor,
                matrix.data,
                width,
                x,
                1,
                0.0,
                out,
                1,
            )
        )


@helper
def _multiply_sparse(matrix: MatrixView, first: int, factor: float, x: Vector, out: Vector) -> bool:
    """The product from row `first` on, if most columns need not be read; returns whether so."""
    size = len(matrix.data)
    if not matrix.flipped or 2 * count_above(x[:size], 0.0) >= size:
        return False
    rows = out[: matrix.data.shape[1] - first]
    fill(rows, 0.0)
    for j in range(size):
        if x[j] != 0:
            add(rows, factor * x[j], matrix.data[j, first:])
    return True


@helper
def add_product(
    out: Table, keep: float, factor: float, left: MatrixView, right: MatrixView
) -> None:
    """out = keep·out + factor·left·right."""
    height, width = out.shape
    inner = left.data.shape[0 if left.flipped else 1]
    modes = (_T if right.flipped else _N, _T if left.flipped else _N)
    operands = (right.data, right.data.shape[1], left.data, left.data.shape[1])
    _gemm(modes + (width, height, inner, factor) + operands + (keep, out, width))  # noqa: RUF005


@helper
def from_row(matrix: MatrixView, first: int) -> tuple[Vector, int]:
    """The rows from `first` on as BLAS takes them: their memory, and its stride."""
    entries, stride = view(matrix.data, matrix.data.size, np.float64), matrix.data.shape[1]
    return entries[first if matrix.flipped else first * stride :], stride


@helper
def multiply_rows(
    matrix: MatrixView, first: int, transpose: bool, x: Vector, keep: float, out: Vector
) -> None:
    """out = keep·out + Ax or Aᵀx, where A is as many rows as that takes, from `first` on."""
    if not (transpose or keep) and _multiply_sparse(matrix, first, 1.0, x, out):
        return
    mode = _N if matrix.flipped != transpose else _T
    shape = (out.size, x.size) if mode == _N else (x.size, out.size)
    panel, stride = from_row(matrix, first)
    _gemv((mode, shape[0], shape[1], 1.0, panel, stride, x, 1, keep, out, 1))
