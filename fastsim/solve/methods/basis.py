"""The p corners that pin a vertex of a linear program, factorised and kept up to date.

Corner i < n is where row i is fitted exactly, and its normal is that row of X. Corner n + j is
where coefficient j is zero, and its normal is the jth unit vector. Pinned coefficients drop out,
so only a square block of X is factorised. Each later exchange of corners is kept as its edge.
"""

from typing import NamedTuple

import numpy as np

from fastsim.jit.compiler import helper
from fastsim.jit.matrices import MatrixView, entry, multiply, transposed
from fastsim.jit.system import fortran, view
from fastsim.jit.vectors import Table, Vector, add, assign, dot, fill
from fastsim.solve.catalogue import EXCHANGES

_getrf, _getrs = fortran("lapack", "dgetrf"), fortran("lapack", "dgetrs")
_N, _T = map(ord, "NT")

# A column is taken to depend on the others if elimination leaves less than this share of it.
DEPENDENT = 1e-10


class Basis(NamedTuple):
    """`factor` and `swaps` are LAPACK's LU of X[rows, columns], and `short` is scratch.

    Exchange t brought in the corner `entered[t]`, which `edges[t]` moves at unit rate. If it is
    a row, `normals[t]` is a copy of that, as X may be stored by columns.
    """

    matrix: MatrixView
    rows: Vector
    columns: Vector
    swaps: Vector
    short: Vector
    entered: Vector
    edges: Table
    normals: Table
    factor: Table


@helper
def new_basis(matrix: MatrixView, n: int, pinned: Vector, memory: Vector) -> Basis:
    """The basis of the p corners marked in `pinned`, yet to be factorised."""
    p = pinned.size - n
    vectors, rest = (
        view(memory, (2 * EXCHANGES + 4, p), np.float64),
        memory[(2 * EXCHANGES + 4) * p :],
    )
    lists, side, free = view(memory, (3, p), np.int64), 0, 0
    for corner in range(n + p):
        if corner < n and pinned[corner]:
            lists[0, side] = corner
            side += 1
        elif corner >= n and not pinned[corner]:
            lists[1, free] = corner - n
            free += 1
    entered = view(rest, EXCHANGES, np.int64)
    factor = view(rest[EXCHANGES:], (side, side), np.float64)
    rows, columns, short = lists[0, :side], lists[1, :side], vectors[3, :side]
    swaps = view(lists[2], side, np.int32)
    edges, normals = vectors[4 : 4 + EXCHANGES], vectors[4 + EXCHANGES :]
    return Basis(matrix, rows, columns, swaps, short, entered, edges, normals, factor)


@helper
def factorise_basis(basis: Basis, pinned: Vector) -> int:
    """Return how many corners are redundant. For each, a coefficient is pinned in a row's place."""
    factor, side = basis.factor, basis.rows.size
    for first in range(0, side, 16):  # A band at a time, since a C-ordered X is being transposed.
        rows = basis.rows[first : first + 16]
        for j in range(side):
            band = factor[j, first:]
            for i in range(rows.size):
                band[i] = entry(basis.matrix, rows[i], basis.columns[j])
    _getrf((side, side, factor, max(side, 1), basis.swaps, 0))
    n, redundant, order = pinned.size - basis.edges.shape[1], 0, basis.short
    for j in range(side):
        order[j] = basis.rows[j]
    for j in range(side):
        other = basis.swaps[j] - 1
        row, order[other] = int(order[other]), order[j]
        if not factor[j, j] ** 2 > DEPENDENT**2 * dot(factor[j, :j], factor[j, :j]):
            pinned[row], pinned[n + basis.columns[j]] = 0.0, 1.0
            redundant += 1
    return redundant


@helper
def _solve(basis: Basis, mode: int) -> None:
    side = basis.rows.size
    _getrs((mode, side, 1, basis.factor, max(side, 1), basis.swaps, basis.short, max(side, 1), 0))


@helper
def cancel_rows(basis: Basis, excess: Vector, coef: Vector) -> None:
    """Move the coefficients that were free, so that the pinned rows' fits fall by `excess`."""
    for i in range(basis.rows.size):
        basis.short[i] = excess[basis.rows[i]]
    _solve(basis, _N)
    for j in range(basis.rows.size):
        coef[basis.columns[j]] -= basis.short[j]


@helper
def add_normal(matrix: MatrixView, n: int, corner: int, weight: float, out: Vector) -> None:
    """out += weight·normal."""
    if corner >= n:
        out[corner - n] += weight
        return
    for j in range(out.size):
        out[j] += weight * entry(matrix, corner, j)


@helper
def find_edge(basis: Basis, exchanges: int, corner: int, rates: Vector) -> None:
    """Fill `rates` with how each corner's point moves as this one alone leaves at unit rate."""
    n = rates.size - basis.edges.shape[1]
    fitted, edge = rates[:n], rates[n:]
    fill(rates, 0.0)
    if corner < n:
        fitted[corner] = -1.0
    else:
        edge[corner - n] = 1.0
        for row in basis.rows:
            fitted[row] = entry(basis.matrix, row, corner - n)
    cancel_rows(basis, fitted, edge)
    for t in range(exchanges):
        entered = basis.entered[t]
        rate = edge[entered - n] if entered >= n else dot(edge, basis.normals[t])
        add(edge, (1.0 if entered == corner else 0.0) - rate, basis.edges[t])
    multiply(basis.matrix, 1.0, edge, fitted)


@helper
def record_exchange(basis: Basis, exchanges: int, corner: int, rates: Vector) -> None:
    """The corner takes the place of the one whose edge gave these `rates`."""
    n, basis.entered[exchanges] = rates.size - basis.edges.shape[1], corner
    assign(basis.edges[exchanges], 1 / rates[corner], rates[n:])
    for j in range(rates.size - n if corner < n else 0):
        basis.normals[exchanges, j] = entry(basis.matrix, corner, j)


@helper
def resolve(basis: Basis, exchanges: int, force: Vector, weights: Vector, spare: Vector) -> None:
    """Fill the `weights` with which the pinned normals sum to `force`, which is overwritten."""
    n, side = weights.size - force.size, basis.rows.size
    fill(spare, 0.0)
    for t in range(exchanges - 1, -1, -1):
        weight = dot(force, basis.edges[t])
        spare[basis.entered[t]] += weight
        if basis.entered[t] >= n:
            force[basis.entered[t] - n] -= weight
        else:
            add(force, -weight, basis.normals[t])
    for j in range(side):
        basis.short[j] = force[basis.columns[j]]
    _solve(basis, _T)
    fill(weights, 0.0)
    for i in range(side):
        weights[basis.rows[i]] = basis.short[i]
    if side < force.size:
        multiply(transposed(basis.matrix), -1.0, weights[:n], weights[n:])
        add(weights[n:], 1.0, force)
    add(weights, 1.0, spare)
