"""Triangular factors of Gram matrices, by Cholesky's method or by Householder's QR.

A symmetric matrix or its factor is held in the lower triangle, which Fortran sees as the upper.
"""

import math

import numpy as np

from fastsim.jit.compiler import helper
from fastsim.jit.matrices import MatrixView, entry, from_row, multiply_rows
from fastsim.jit.system import fortran, view
from fastsim.jit.vectors import Table, Vector, assign, dot, fill, multiply_each

_syrk, _trsv, _trsm = (fortran("blas", name) for name in ("dsyrk", "dtrsv", "dtrsm"))
_potrf, _tpqrt = fortran("lapack", "dpotrf"), fortran("lapack", "dtpqrt")
_L, _N, _T, _U = map(ord, "LNTU")

# The rows that are added to a Gram matrix at once, and the reflectors that LAPACK applies at once.
# The memory for a panel is their sum, with the reflectors counted twice, times the factor's side.
PANEL_ROWS, _REFLECTORS = 256, 32


@helper
def add_gram(out: Table, factor: float, matrix: MatrixView) -> None:
    """out += factor·matrixᵀ·matrix."""
    size, stride = out.shape[0], matrix.data.shape[1]
    mode, inner = (_T, stride) if matrix.flipped else (_N, matrix.data.shape[0])
    _syrk((_U, mode, size, inner, factor, matrix.data, stride, 1.0, out, size))


@helper
def add_moments(matrix: MatrixView, y: Vector, gram: Table, pull: Vector) -> None:
    """gram += XᵀX and pull += Xᵀy, reading X from memory once."""
    p, mode = len(gram), _T if matrix.flipped else _N
    for first in range(0, y.size, 512):
        part, (panel, stride) = y[first : first + 512], from_row(matrix, first)
        _syrk((_U, mode, p, part.size, 1.0, panel, stride, 1.0, gram, p))
        multiply_rows(matrix, first, True, part, 1.0, pull)


@helper
def start_factor(out: Table, diagonal: Vector, by_qr: bool) -> None:
    """Begin with a diagonal matrix, or `by_qr` with its factor."""
    for j in range(len(out)):
        fill(out[j, :j], 0.0)
        out[j, j] = math.sqrt(diagonal[j]) if by_qr else diagonal[j]


@helper
def finish_factor(out: Table, by_qr: bool, scratch: Vector) -> float:
    """Factorise what is not a factor yet; return its `conditioning`, or 0 if that fails."""
    return conditioning(out, scratch) if by_qr or cholesky(out) else 0.0


@helper
def add_panel(out: Table, height: int, panel: Vector, by_qr: bool) -> None:
    """Add the Gram matrix of the rows in `panel`, stored by columns, to `out`.

    `by_qr`, `out` is a factor and stays one. That squares nothing, so it loses half the digits.
    """
    side = len(out)
    rows = view(panel, (side, height), np.float64)
    if by_qr:
        block, spare = min(side, _REFLECTORS), panel[rows.size :]
        operands = out, side, rows, height, spare, block, spare[block * side :], 0
        _tpqrt((height, side, 0, block) + operands)  # noqa: RUF005
    else:
        add_gram(out, 1.0, MatrixView(rows, True))


@helper
def add_weighted_gram(
    out: Table, matrix: MatrixView, roots: Vector, columns: Vector, panel: Vector, by_qr: bool
) -> None:
    """`add_panel` for the listed columns of a matrix, with row i scaled by roots[i].

    Panels without weight are not read.
    """
    data, side = matrix.data, len(out)
    for first in range(0, roots.size, PANEL_ROWS):
        scales = roots[first : first + PANEL_ROWS]
        if dot(scales, scales) == 0:
            continue
        if matrix.flipped or by_qr:
            part = view(panel, (side, scales.size), np.float64)
            for k in range(side):
                if matrix.flipped:
                    multiply_each(part[k], scales, data[columns[k], first:])
                else:
                    for i in range(scales.size):
                        part[k, i] = scales[i] * entry(matrix, first + i, columns[k])
            add_panel(out, scales.size, panel, by_qr)
            continue
        part = view(panel, (scales.size, side), np.float64)
        for i in range(scales.size):
            if side == data.shape[1]:
                assign(part[i], scales[i], data[first + i])
            else:
                _gather(part[i], scales[i], data[first + i], columns)
        add_gram(out, 1.0, MatrixView(part, False))


@helper
def _gather(out: Vector, factor: float, x: Vector, indices: Vector) -> None:
    for i in range(out.size):
        out[i] = factor * x[np.uint64(indices[i])]


@helper
def cholesky(symmetric: Table) -> bool:
    """Factorise in place; False if the matrix is not positive definite."""
    return _potrf((_U, len(symmetric), symmetric, max(len(symmetric), 1), 0)) == 0


@helper
def conditioning(factor: Table, scratch: Vector) -> float:
    """About the least eigenvalue of the factorised matrix, once that has a unit diagonal.

    It is the less of what the pivots show and what one solve with irregular signs does.
    """
    least, probe = 1.0, scratch[: len(factor)]
    for j in range(probe.size):
        length = math.sqrt(dot(factor[j, : j + 1], factor[j]))
        if not 0 < length < math.inf:
            return 0.0
        least = min(least, (factor[j, j] / length) ** 2)
        probe[j] = length if j * j % 7 < 2 else -length
    solve_lower(factor, probe, False)
    growth = dot(probe, probe)
    return min(least, (probe.size + 1) / (growth + 1)) if growth < math.inf else 0.0


@helper
def solve_lower(factor: Table, x: Vector, transpose: bool) -> None:
    """Replace x by L⁻¹x, or by L⁻ᵀx."""
    size = len(factor)
    _trsv((_U, _N if transpose else _T, _N, size, factor, max(size, 1), x, 1))


@helper
def solve_lower_rows(factor: Table, rows: Table) -> None:
    """Replace each row x by L⁻¹x."""
    size = len(factor)
    _trsm((_L, _U, _T, _N, size, len(rows), 1.0, factor, size, rows, size))


@helper
def solve_factored(factor: Table, x: Vector) -> None:
    """Replace x by (LLᵀ)⁻¹x."""
    solve_lower(factor, x, False)
    solve_lower(factor, x, True)
