"""Float64 matrices in either memory order: products, Gram matrices and Cholesky factors.

A symmetric matrix is held in its lower triangle, which Fortran sees as the upper.
"""

from typing import NamedTuple

import numpy as np
from numba.core import types

from fastsim.jit.compiler import lean, record_type
from fastsim.jit.system import fortran, view
from fastsim.jit.vectors import Table, Vector, assign, dot

_gemv, _gemm, _syrk, _trsv = (
    fortran("blas", name) for name in ("dgemv", "dgemm", "dsyrk", "dtrsv")
)
_potrf = fortran("lapack", "dpotrf")
_N, _T, _U = map(ord, "NTU")


class Matrix(NamedTuple):
    """`data` itself, or its transpose if `flipped`. The data is in C order and read-only."""

    data: Table
    flipped: bool


MATRIX_VIEW = record_type(Matrix, data=types.Array(types.float64, 2, "C", readonly=True))


def as_matrix(array: Table) -> Matrix:
    """A view of a float64 array, which is copied only if it is in neither C nor Fortran order."""
    flipped = array.flags.fnc
    data = array.T if flipped else np.ascontiguousarray(array).view()
    data.setflags(write=False)
    return Matrix(data, flipped)


@lean
def transposed(matrix: Matrix) -> Matrix:
    """The transpose, sharing the data."""
    return Matrix(matrix.data, not matrix.flipped)


@lean
def multiply(matrix: Matrix, factor: float, x: Vector, out: Vector) -> None:
    """out = factor·matrix·x."""
    height, width = matrix.data.shape
    mode = _N if matrix.flipped else _T
    _gemv((mode, width, height, factor, matrix.data, width, x, 1, 0.0, out, 1))


@lean
def add_product(out: Table, keep: float, factor: float, left: Matrix, right: Matrix) -> None:
    """out = keep·out + factor·left·right."""
    height, width = out.shape
    inner = left.data.shape[0 if left.flipped else 1]
    modes = (_T if right.flipped else _N, _T if left.flipped else _N)
    operands = (right.data, right.data.shape[1], left.data, left.data.shape[1])
    _gemm(modes + (width, height, inner, factor) + operands + (keep, out, width))  # noqa: RUF005


@lean
def add_gram(out: Table, keep: float, factor: float, matrix: Matrix) -> None:
    """out = keep·out + factor·matrixᵀ·matrix."""
    size, stride = out.shape[0], matrix.data.shape[1]
    mode, inner = (_T, stride) if matrix.flipped else (_N, matrix.data.shape[0])
    _syrk((_U, mode, size, inner, factor, matrix.data, stride, keep, out, size))


@lean
def _from_row(matrix: Matrix, first: int) -> tuple[Vector, int]:
    """The rows from `first` on as BLAS takes them: their memory, and its stride."""
    entries, stride = view(matrix.data, matrix.data.size, np.float64), matrix.data.shape[1]
    return entries[first if matrix.flipped else first * stride :], stride


@lean
def _add_panel_product(matrix: Matrix, first: int, transpose: bool, x: Vector, out: Vector) -> None:
    mode = _N if matrix.flipped != transpose else _T
    shape = (out.size, x.size) if mode == _N else (x.size, out.size)
    panel, stride = _from_row(matrix, first)
    _gemv((mode, shape[0], shape[1], 1.0, panel, stride, x, 1, 1.0, out, 1))


@lean
def add_row_dots(matrix: Matrix, first: int, x: Vector, out: Vector) -> None:
    """out += Ax, where A is as many rows as out has entries, from `first` on."""
    _add_panel_product(matrix, first, False, x, out)


@lean
def add_weighted_rows(matrix: Matrix, first: int, weights: Vector, out: Vector) -> None:
    """out += Aᵀ·weights, where A is as many rows as there are weights, from `first` on."""
    _add_panel_product(matrix, first, True, weights, out)


@lean
def add_moments(matrix: Matrix, y: Vector, out: Table) -> None:
    """out += [X y]ᵀ[X y], reading X from memory once."""
    p, mode = len(out) - 1, _T if matrix.flipped else _N
    for first in range(0, y.size, 512):
        part, (panel, stride) = y[first : first + 512], _from_row(matrix, first)
        _syrk((_U, mode, p, part.size, 1.0, panel, stride, 1.0, out, p + 1))
        add_weighted_rows(matrix, first, part, out[p, :p])
    out[p, p] += dot(y, y)


@lean
def weighted_gram(
    matrix: Matrix, roots: Vector, columns: Vector, panel: Vector, height: int, out: Table
) -> None:
    """out = AᵀA, where A is the listed columns of the matrix with row i scaled by roots[i].

    A is built in `panel`, `height` rows at a time. Panels without weight are not read.
    """
    data, width = matrix.data, columns.size
    for first in range(0, roots.size, height):
        scales = roots[first : first + height]
        if first and dot(scales, scales) == 0:
            continue
        shape = (width, scales.size) if matrix.flipped else (scales.size, width)
        part = view(panel, shape, np.float64)
        for k in range(shape[0]):
            if matrix.flipped:
                _scale_entries(part[k], scales, data[columns[k], first:])
            elif width == data.shape[1]:
                assign(part[k], scales[k], data[first + k])
            else:
                _gather(part[k], scales[k], data[first + k], columns)
        add_gram(out, 1.0 if first else 0.0, 1.0, Matrix(part, matrix.flipped))


@lean
def _scale_entries(out: Vector, scales: Vector, x: Vector) -> None:
    for i in range(out.size):
        out[i] = scales[i] * x[i]


@lean
def _gather(out: Vector, factor: float, x: Vector, indices: Vector) -> None:
    for i in range(out.size):
        out[i] = factor * x[np.uint64(indices[i])]


@lean
def cholesky(symmetric: Table, diagonal: Vector) -> float:
    """Factorise in place; return the least share of a diagonal entry left in its pivot, or 0.

    A small share means that one row is nearly a combination of the others. `diagonal` is scratch.
    """
    size = symmetric.shape[0]
    for j in range(size):
        diagonal[j] = symmetric[j, j]
    if _potrf((_U, size, symmetric, size, 0)) != 0:
        return 0.0
    share = 1.0
    for j in range(size):
        share = min(share, symmetric[j, j] ** 2 / diagonal[j]) if diagonal[j] < np.inf else 0.0
    return share


@lean
def solve_factored(factor: Table, x: Vector) -> None:
    """Replace x by A⁻¹x, given the factor that `cholesky` left."""
    size = factor.shape[0]
    _trsv((_U, _T, _N, size, factor, size, x, 1))
    _trsv((_U, _N, _N, size, factor, size, x, 1))
