"""Without a penalty only the span of the columns matters, which a pivoted QR factor shows."""

import math

import numpy as np
from scipy.linalg import qr, solve_triangular

from fastsim.fitting.arrays import FULL, Objective, Solution, solve_arrays
from fastsim.jit.vectors import Table, Vector


def in_orthogonal_basis(
    X: Table, y: Vector, objective: Objective, solver: str, offsets: Vector | float
) -> Solution:
    """Fit an orthonormal basis of the columns, and find the least coefficients that give that fit.

    A column depends on the others if they leave only its rounding. That is in proportion to its
    size before its offset was taken away, so no choice of units changes the rank.
    """
    n, p = X.shape
    units = np.sqrt(np.einsum("ij,ij->j", X, X) + n * np.square(offsets))
    units[units == 0] = 1.0
    basis, triangle, order = qr(X / units, mode="economic", pivoting=True, overwrite_a=True)
    rounding, pivots = 2e-15 * math.sqrt(max(n, p)), np.abs(triangle.diagonal())
    rank = max(np.count_nonzero(pivots > rounding), 1)
    plain = Objective(objective.loss, objective.shrinkage, intercept=False)
    fit = solve_arrays(basis[:, :rank], y, plain, solver, FULL)
    mixes = solve_triangular(triangle[:rank, :rank], np.c_[fit.coef, triangle[:rank, rank:]])
    coef = np.empty(p)
    coef[order] = _least_norm(mixes[:, 0], mixes[:, 1:], rounding / pivots[:rank], units[order])
    return fit._replace(coef=coef)


def _least_norm(basic: Vector, mixes: Table, rounding: Vector, units: Vector) -> Vector:
    """The least b with [I mixes]·(units·b) = basic, where `mixes` make the dependent columns."""
    if not mixes.size:
        return basic / units
    # Rounding must not tie columns together, as units can magnify it without limit.
    mixes = np.where(np.abs(mixes) > np.minimum(rounding, 1e-10)[:, None], mixes, 0.0)
    normals = np.vstack([np.eye(len(basic)), mixes.T]) * units[:, None]
    # With its largest rows first, Householder's method is accurate in each row's own units.
    rows = np.argsort(-np.abs(normals).max(axis=1))
    basis, triangle, order = qr(normals[rows], mode="economic", pivoting=True)
    coef = np.empty(len(units))
    coef[rows] = basis @ solve_triangular(triangle, basic[order], trans="T")
    return coef
