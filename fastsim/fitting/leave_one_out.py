"""Leave-one-out residuals without a refit: r + (df/tr V)·ψ(r) (Bellec and Shen, arXiv:2107.05143).

With D the loss's curvatures and H the hat matrix of √D·X on the active columns, df is tr H and
tr V is Σ Dᵢ(1 − Hᵢᵢ).
"""

from contextlib import suppress

import numpy as np
from scipy.linalg import LinAlgError, blas, cholesky, lapack, svd

from fastsim.fitting.candidates import Family
from fastsim.fitting.paths import Path
from fastsim.jit.vectors import Table, Vector
from fastsim.losses.compiled import vectorised

# The formula fails as a fit comes near to interpolating, so a candidate needs this tr V over df.
LEAST_SLACK = {"selects": 1.0, "ridge": 0.05}
# The count of selected columns varies by about its root, and the least criterion would chase the
# counts that happen to be low. So df is raised by this many roots.
COUNT_MARGIN = 1.5
# An SVD costs about as much as so many Cholesky factorisations.
_MANY_SHARES = 20


def left_out_residuals(family: Family, lams: Vector, path: Path) -> tuple[Table, Vector]:
    """Each candidate's residuals, and its strain, which is at most 1 if they can be trusted."""
    loss, shrinkage = vectorised(family.unit.loss), family.unit.shrinkage
    curvatures = np.nan_to_num(loss.curvature(path.residuals))
    actives = (path.coefs != 0) | (np.outer(lams, shrinkage.l1 * family.weights) == 0)
    (freedom, slack), inliers = np.empty((2, len(lams))), _InlierGram(family.X)
    for alike in _runs(np.c_[curvatures, actives, lams > 0]):
        shared = curvatures[alike[0]], actives[alike[0]]
        freedom[alike], slack[alike] = _traces(family, lams[alike], *shared, inliers)
    strains = _ratios(freedom, slack) * LEAST_SLACK["selects" if shrinkage.selects else "ridge"]
    margin = COUNT_MARGIN * np.sqrt(freedom) * shrinkage.selects
    ratios = _ratios(freedom + margin, slack - margin)
    return path.residuals + ratios[:, None] * loss.score(path.residuals), strains


def _traces(
    family: Family, lams: Vector, curved: Vector, active: Vector, inliers: _InlierGram
) -> tuple[Vector, Vector]:
    """df and tr V of candidates that have the same curvatures and active columns."""
    l2, largest = family.unit.shrinkage.l2, lams[0]
    ridges = len(family.y) * l2 * family.weights[active]
    # Where every curvature is 0 or 1, tr V is their sum less df.
    if largest > 0 and np.all((curved == 0) | (curved == 1)):
        if l2 == 0:
            return active.sum(), curved.sum() - active.sum()
        if active.all() and len(active) <= len(curved) and len(lams) < _MANY_SHARES:
            with suppress(LinAlgError):
                freedom = np.array([inliers.freedom(curved > 0, lam * ridges) for lam in lams])
                return freedom, curved.sum() - freedom
    roots = np.sqrt(curved[curved > 0])
    rows = family.X[np.ix_(curved > 0, active)] * roots[:, None]
    leverages = _leverages(rows, largest * ridges, lams / (largest or 1.0))
    return leverages.sum(axis=0), roots**2 @ (1 - leverages)


def _ratios(freedom: Vector, slack: Vector) -> Vector:
    return np.where(freedom > 0, freedom / np.maximum(slack, 1e-12), 0.0)


class _InlierGram:
    """XᵀX over the rows where the loss is curved, of which few change from one λ to the next."""

    def __init__(self, X: Table) -> None:
        self._X, self._rows = X, np.zeros(len(X), bool)
        self._gram: Table | float = 0.0

    def freedom(self, rows: Vector, ridges: Vector) -> float:
        """The trace of the hat matrix of these rows."""
        gained, lost = self._X[rows & ~self._rows], self._X[self._rows & ~rows]
        self._gram, self._rows = self._gram + gained.T @ gained - lost.T @ lost, rows
        inverse = _inverse_factor(self._gram.copy(), ridges)
        return float(len(ridges) - ridges @ np.einsum("ij,ij->j", inverse, inverse))


def _inverse_factor(gram: Table, ridges: Vector | float) -> Table:
    """L⁻¹ for LLᵀ = gram + diag(ridges), in the gram's own memory."""
    gram.flat[:: len(gram) + 1] += ridges
    factor = cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


def _runs(rows: Table) -> list[Vector]:
    """The indices of each run of equal rows."""
    changes = np.any(rows[1:] != rows[:-1], axis=1)
    return np.split(np.arange(len(rows)), np.flatnonzero(changes) + 1)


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
    if len(shares) < _MANY_SHARES:
        with suppress(LinAlgError):
            return np.column_stack([_by_cholesky(rows, share) for share in shares])
    basis, values, _ = svd(rows, False, check_finite=False)
    return basis**2 @ (values[:, None] ** 2 / np.add.outer(values**2, shares))


def _by_cholesky(rows: Table, ridge: float) -> Vector:
    """The diagonal of W(WᵀW + ridge·I)⁻¹Wᵀ, from the smaller of the two Gram matrices."""
    wide = rows.shape[1] > len(rows)
    inverse = _inverse_factor(rows @ rows.T if wide else rows.T @ rows, ridge)
    whitened = inverse.T if wide else blas.dtrmm(1.0, inverse, rows.T, lower=True).T
    squares = np.einsum("ij,ij->i", whitened, whitened)
    return 1 - ridge * squares if wide else squares
