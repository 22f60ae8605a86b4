"""Leave-one-out residuals without a refit: r + (df/tr V)·ψ(r) (Bellec and Shen, arXiv:2107.05143).

With D the loss's curvatures and H the hat matrix of √D·X on the active columns, df is tr H and
tr V is Σ Dᵢ(1 − Hᵢᵢ).
"""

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


def left_out_residuals(family: Family, lams: Vector, path: Path) -> tuple[Table, Vector]:
    """Each candidate's residuals, and its strain, which is at most 1 if they can be trusted."""
    loss, shrinkage = vectorised(family.unit.loss), family.unit.shrinkage
    curvatures = np.nan_to_num(loss.curvature(path.residuals))
    freedom, slack = np.empty((2, len(lams)))
    for index, lam in enumerate(lams):
        ridges, curved = len(family.y) * lam * shrinkage.l2 * family.weights, curvatures[index]
        active = (path.coefs[index] != 0) | (lam * shrinkage.l1 * family.weights == 0)
        if shrinkage.l2 == 0 and lam > 0 and np.all((curved == 0) | (curved == 1)):
            freedom[index] = np.count_nonzero(active)
            slack[index] = curved.sum() - freedom[index]
        else:
            roots = np.sqrt(curved[curved > 0])
            rows = family.X[np.ix_(curved > 0, active)] * roots[:, None]
            leverages = _leverages(rows, ridges[active])
            freedom[index], slack[index] = leverages.sum(), roots**2 @ (1 - leverages)
    if shrinkage.selects:
        freedom, slack = _smoothed(np.log(np.maximum(lams, 1e-300)), np.array([freedom, slack]))
    ratios = np.where(freedom > 0, freedom / np.maximum(slack, 1e-12), 0.0)
    residuals = path.residuals + ratios[:, None] * loss.score(path.residuals)
    return residuals, ratios * LEAST_SLACK["selects" if shrinkage.selects else "ridge"]


def _smoothed(positions: Vector, rows: Table) -> Table:
    """Each row by local linear regression, a stretch of positions at a time."""
    parts = []
    for centres in np.array_split(positions, len(positions) // 100 + 1):
        gaps = positions[:, None] - centres
        near = np.maximum(1 - np.abs(gaps) / SMOOTHING_REACH, 0.0)
        weights = near * (np.sum(near * gaps**2, 0) + 1e-18 - np.sum(near * gaps, 0) * gaps)
        parts.append(rows @ weights / weights.sum(axis=0))
    return np.hstack(parts)


def _leverages(rows: Table, ridges: Vector) -> Vector:
    """The diagonal of W(WᵀW + diag(ridges))⁻¹Wᵀ. Columns with no ridge are projected out."""
    free, held, leverages = rows[:, ridges == 0], rows[:, ridges > 0], np.zeros(len(rows))
    if free.size:
        units = np.linalg.norm(free, axis=0)
        basis, values, _ = svd(free / np.where(units > 0, units, 1), False, check_finite=False)
        basis = basis[:, values > 1e-12 * values[0]]
        leverages, held = np.einsum("ij,ij->i", basis, basis), held - basis @ (basis.T @ held)
    return (
        leverages + _ridge_leverages(held / np.sqrt(ridges[ridges > 0])) if held.size else leverages
    )


def _ridge_leverages(rows: Table) -> Vector:
    """The diagonal of W(WᵀW + I)⁻¹Wᵀ, from the smaller of the two Gram matrices."""
    wide = rows.shape[1] > len(rows)
    gram = rows @ rows.T if wide else rows.T @ rows
    gram.flat[:: len(gram) + 1] += 1
    try:
        inverse = lapack.dtrtri(cholesky(gram, lower=True, check_finite=False), lower=True)[0]
    except LinAlgError:  # The ridge is lost in rounding.
        basis, values, _ = svd(rows, False, check_finite=False)
        return basis**2 @ (values**2 / (values**2 + 1))
    whitened = inverse.T if wide else rows @ inverse.T
    squares = np.einsum("ij,ij->i", whitened, whitened)
    return 1 - squares if wide else squares
