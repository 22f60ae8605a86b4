"""Leave-one-out residuals without a refit: r + (df/tr V)·ψ(r) (Bellec and Shen, arXiv:2107.05143).

With D the loss's curvatures and H the hat matrix of √D·X on the active columns, df is tr H and
tr V is Σ Dᵢ(1 − Hᵢᵢ).
"""

from contextlib import suppress

import numpy as np
from scipy.linalg import LinAlgError, cholesky, lapack, svd

from fastsim.fitting.candidates import Family
from fastsim.fitting.paths import Path
from fastsim.jit.vectors import Table, Vector
from fastsim.losses.compiled import vectorised

# The formula fails as a fit comes near to interpolating, so a candidate needs this tr V over df.
LEAST_SLACK = {"selects": 1.0, "ridge": 0.05}
# Counts of columns and rows jump about along a path, and the least criterion would chase the jumps.
# So they are smoothed over this distance in log λ.
SMOOTHING_REACH = 0.5
# An SVD costs about as much as so many Cholesky factorisations.
SHARES_PER_SVD = 8


def left_out_residuals(family: Family, lams: Vector, path: Path) -> tuple[Table, Vector]:
    """Each candidate's residuals, and its strain, which is at most 1 if they can be trusted."""
    loss, shrinkage = vectorised(family.unit.loss), family.unit.shrinkage
    curvatures = np.nan_to_num(loss.curvature(path.residuals))
    actives = (path.coefs != 0) | (np.outer(lams, shrinkage.l1 * family.weights) == 0)
    freedom, slack = np.empty((2, len(lams)))
    for alike in _runs(np.c_[curvatures, actives, lams > 0]):
        curved, active, largest = curvatures[alike[0]], actives[alike[0]], lams[alike[0]]
        if shrinkage.l2 == 0 and largest > 0 and np.all((curved == 0) | (curved == 1)):
            freedom[alike] = np.count_nonzero(active)
            slack[alike] = curved.sum() - freedom[alike]
        else:
            roots = np.sqrt(curved[curved > 0])
            rows = family.X[np.ix_(curved > 0, active)] * roots[:, None]
            ridges = len(family.y) * largest * shrinkage.l2 * family.weights[active]
            leverages = _leverages(rows, ridges, lams[alike] / (largest or 1.0))
            freedom[alike], slack[alike] = leverages.sum(axis=0), roots**2 @ (1 - leverages)
    if shrinkage.selects:
        freedom, slack = _smoothed(np.log(np.maximum(lams, 1e-300)), np.array([freedom, slack]))
    ratios = np.where(freedom > 0, freedom / np.maximum(slack, 1e-12), 0.0)
    residuals = path.residuals + ratios[:, None] * loss.score(path.residuals)
    return residuals, ratios * LEAST_SLACK["selects" if shrinkage.selects else "ridge"]


def _runs(rows: Table) -> list[Vector]:
    """The indices of each run of equal rows."""
    changes = np.any(rows[1:] != rows[:-1], axis=1)
    return np.split(np.arange(len(rows)), np.flatnonzero(changes) + 1)


def _smoothed(positions: Vector, rows: Table) -> Table:
    """Each row by local linear regression, a stretch of positions at a time."""
    parts = []
    for centres in np.array_split(positions, len(positions) // 100 + 1):
        gaps = positions[:, None] - centres
        near = np.maximum(1 - np.abs(gaps) / SMOOTHING_REACH, 0.0)
        weights = near * (np.sum(near * gaps**2, 0) + 1e-18 - np.sum(near * gaps, 0) * gaps)
        parts.append(rows @ weights / weights.sum(axis=0))
    return np.hstack(parts)


def _leverages(rows: Table, ridges: Vector, shares: Vector) -> Table:
    """The diagonal of W(WᵀW + share·diag(ridges))⁻¹Wᵀ, in a column for each share.

    Columns of W with no ridge are projected out.
    """
    free, held = rows[:, ridges == 0], rows[:, ridges > 0]
    leverages = np.zeros((len(rows), len(shares)))
    if free.size:
        units = np.linalg.norm(free, axis=0)
        basis, values, _ = svd(free / np.where(units > 0, units, 1), False, check_finite=False)
        basis = basis[:, values > 1e-12 * values[0]]
        leverages += np.einsum("ij,ij->i", basis, basis)[:, None]
        held = held - basis @ (basis.T @ held)
    if held.size:
        leverages += _ridge_leverages(held / np.sqrt(ridges[ridges > 0]), shares)
    return leverages


def _ridge_leverages(rows: Table, shares: Vector) -> Table:
    """The same for equal ridges. One SVD serves many, or any that is lost in rounding."""
    if len(shares) < SHARES_PER_SVD:
        with suppress(LinAlgError):
            return np.column_stack([_by_cholesky(rows, share) for share in shares])
    basis, values, _ = svd(rows, False, check_finite=False)
    return basis**2 @ (values[:, None] ** 2 / np.add.outer(values**2, shares))


def _by_cholesky(rows: Table, ridge: float) -> Vector:
    """The diagonal of W(WᵀW + ridge·I)⁻¹Wᵀ, from the smaller of the two Gram matrices."""
    wide = rows.shape[1] > len(rows)
    gram = rows @ rows.T if wide else rows.T @ rows
    gram.flat[:: len(gram) + 1] += ridge
    inverse = lapack.dtrtri(cholesky(gram, lower=True, check_finite=False), lower=True)[0]
    whitened = inverse.T if wide else rows @ inverse.T
    squares = np.einsum("ij,ij->i", whitened, whitened)
    return 1 - ridge * squares if wide else squares
