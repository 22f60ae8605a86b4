"""An outside solver for every loss and penalty, which certifies its own answer.

cvxpy (Clarabel, or HiGHS for linear programs) solves a rescaled problem. That is good to about
1e-5, and less at large noise scales, so the method of multipliers polishes it. The answer is
returned only when it meets the optimality conditions to `CERTIFIED`.
"""

import warnings

import numpy as np
from scipy import linalg, optimize

from tests.oracle_losses import loss_of, regulariser_of

CERTIFIED = {np.float64: 1e-12, np.longdouble: 3000 * np.finfo(np.longdouble).eps}


class UncertifiedError(ArithmeticError):
    """The oracle could not meet the optimality conditions, so it has no answer."""


def objective(X, y, loss, penalty, lam, center, coef):
    """(1/n) Σ L(y − X·coef) + lam·R(coef − center)."""
    offset = coef if center is None else coef - center
    shrinkage = regulariser_of(penalty, lam, len(coef)).value(offset)
    return float(loss_of(loss).value(y - X @ coef).mean() + shrinkage)


def solve(X, y, loss, penalty=None, lam=0.0, center=None, start=None):
    """The certified minimiser, of least norm for unpenalised least squares.

    A `start` takes cvxpy's place on problems too large for it; the certificate is the same.
    """
    X, y = np.asarray(X, dtype=float), np.asarray(y, dtype=float)
    center = np.zeros(X.shape[1]) if center is None else center
    y = y - X @ center
    if loss.name == "squared" and (penalty is None or lam == 0):
        units = np.linalg.norm(X, axis=0) if X.shape[0] > X.shape[1] else 1.0
        return center + linalg.lstsq(X / units, y)[0] / units
    rough = solve_conic(X, y, loss, penalty, lam) if start is None else start - center
    regulariser = regulariser_of(penalty, lam, X.shape[1])
    return center + Multipliers(X, y, loss_of(loss), regulariser, rough).solve()


def solve_weighted(X, y, loss, penalty, lam, start, precision=np.float64, truth=0.0, **weighting):
    """The certified minimiser less `truth`, where the response is y + X·truth.

    `weighting` may give the penalty's `weights`, and say that there is an `intercept`, which then
    comes last in the start and in the answer.
    """
    intercept, truth = weighting.get("intercept", False), truth + np.zeros(X.shape[1], precision)
    X, y = np.asarray(X, precision), np.asarray(y, precision)
    if loss.name == "squared" and (penalty is None or lam == 0):
        means, mean = (X.mean(axis=0), y.mean()) if intercept else (0 * truth, 0)
        error = least_norm(X - means, y - mean, truth, len(y) - intercept)
        return np.append(error, [mean - means @ error] * intercept)
    if intercept:
        X, truth = np.c_[X, np.ones(len(y))], np.append(truth, 0)
    regulariser = regulariser_of(penalty, lam, X.shape[1], **weighting)
    units = regulariser.take_units(X)
    scaled = Multipliers(X / units, y, loss_of(loss), regulariser, start * units, truth * units)
    return scaled.solve() / units


def orthonormal(columns):
    """Q and R by Gram and Schmidt's method, run twice, in the precision of the columns."""
    basis, triangle = columns.copy(), np.zeros((columns.shape[1],) * 2, columns.dtype)
    for j, column in enumerate(basis.T):
        for _ in range(2):
            along = column @ basis[:, :j]
            column -= basis[:, :j] @ along
            triangle[:j, j] += along
        triangle[j, j] = np.sqrt(column @ column)
        column /= triangle[j, j]
    return basis, triangle


def back_substituted(upper, x):
    x = x.copy()
    for j in reversed(range(len(x))):
        x[j] = (x[j] - upper[j, j + 1 :] @ x[j + 1 :]) / upper[j, j]
    return x


def forward_substituted(lower, x):
    return back_substituted(lower[::-1, ::-1], x[::-1])[::-1]


def least_norm(X, y, truth, rank):
    """The error of least squares, for an X of full rank in its columns or its first `rank` rows."""
    if X.shape[1] <= rank:
        basis, triangle = orthonormal(X)
        return back_substituted(triangle, y @ basis)
    basis, triangle = orthonormal(X[:rank].T)
    return basis @ (forward_substituted(triangle.T, y[:rank]) + truth @ basis) - truth


def solve_definite(matrix, x):
    """By Cholesky's method; LAPACK has no extended precision."""
    if matrix.dtype == np.float64:
        return linalg.cho_solve(linalg.cho_factor(matrix), x)
    lower = np.zeros_like(matrix)
    for j in range(len(x)):
        column = matrix[j:, j] - lower[j:, :j] @ lower[j, :j]
        lower[j:, j] = column / np.sqrt(column[0])
    return back_substituted(lower.T, forward_substituted(lower, x))


def risk(coef, beta, covariance):
    """eᵀΣe/p."""
    error = coef - beta
    return float(error @ covariance @ error) / len(error)


def typical_size(y):
    return float(np.median(np.abs(y))) or 1.0


def solve_conic(X, y, loss, penalty, lam):
    """cvxpy's minimiser, found in units of the typical response; zero if it gives up."""
    import cvxpy as cp  # a second to import, which callers with a start are spared

    unit = typical_size(y)
    regulariser = regulariser_of(penalty, lam, X.shape[1])
    b = cp.Variable(X.shape[1])
    total = conic_loss(cp, loss, y / unit - X @ b, unit) / len(y)
    if regulariser.weight.any():
        total += unit * conic_norms(cp, regulariser, b)
    if regulariser.ridge.any():
        total += unit**2 * regulariser.ridge[0] / 2 * cp.sum_squares(b)
    problem = cp.Problem(cp.Minimize(total / float(loss_of(loss).value(np.float64(unit)))))
    is_linear = (
        loss.name in ("absolute", "quantile") and getattr(penalty, "name", "lasso") == "lasso"
    )
    try:
        with warnings.catch_warnings(action="ignore"):  # inaccuracy is what the polish is for
            problem.solve(solver=cp.SCIPY if is_linear else cp.CLARABEL)
    except cp.SolverError:
        return np.zeros(X.shape[1])
    return np.zeros(X.shape[1]) if b.value is None else unit * b.value


def conic_loss(cp, loss, t, unit):
    """Σ L(unit·t), up to a constant."""
    match loss.name:
        case "squared":
            return unit**2 / 2 * cp.sum_squares(t)
        case "huber":
            return unit**2 / 2 * cp.sum(cp.huber(t, loss.k / unit))
        case "absolute":
            return unit * cp.norm1(t)
        case "quantile":
            return unit * (cp.norm1(t) / 2 + (loss.level - 0.5) * cp.sum(t))
        case "logcosh":
            return cp.sum(cp.logistic(2 * unit * t) - unit * t)
    return unit**loss.exponent / loss.exponent * cp.sum(cp.power(cp.abs(t), loss.exponent))


def conic_norms(cp, regulariser, b):
    if len(regulariser.weight) == b.size:
        return regulariser.weight[0] * cp.norm1(b)
    members = (np.flatnonzero(regulariser.group == g) for g in range(len(regulariser.weight)))
    return regulariser.weight @ cp.hstack([cp.norm2(b[m[0] : m[-1] + 1]) for m in members])


class Multipliers:
    """The method of multipliers, with semismooth Newton steps and an exact line search.

    The loss and the norms are replaced by their Moreau envelopes, shifted by the multipliers
    `u` and `v`. The envelopes tighten tenfold a round. `b` is the coefficients less the `origin`.
    """

    def __init__(self, X, y, loss, regulariser, start, origin=0.0):
        self.X, self.y, self.loss, self.regulariser, self.origin = X, y, loss, regulariser, origin
        self.b = np.array(start, dtype=X.dtype)
        self.coef = origin + self.b  # Updated beside b, as each has digits that the other lacks.
        self.u, self.v = np.zeros_like(y), np.zeros_like(self.b)
        self.steps_left = 1000
        self.magnitudes = np.abs(X)
        self.column_power = np.mean(X * X, axis=0)
        self.certified = CERTIFIED[X.dtype.type]
        self.unit = typical_size(np.abs(y) + np.abs(X @ self.b))
        self.slope_unit = float(loss.value(np.float64(self.unit))) / self.unit

    def solve(self):
        for round_number in range(40):
            tightness = max(0.1 ** (round_number + 6), self.certified / 10)
            self.loss_step = self.unit / self.slope_unit * tightness
            self.norm_step = self.loss_step / self.column_power.mean()
            self.minimise()
            coef, violation = self.update_multipliers()
            if violation < self.certified:
                return coef
        raise UncertifiedError(
            f"the oracle meets the optimality conditions only to {violation:.1e}"
        )

    def loss_terms(self, residual):
        return self.loss.envelope(residual + self.loss_step * self.u, self.loss_step)

    def penalty_slope(self, coef):
        z = coef + self.norm_step * self.v
        return z * self.regulariser.share(z, self.norm_step) / self.norm_step

    def imbalance(self, coef, u, v):
        """The gradient, and its largest entry relative to the terms that cancel in it."""
        gradient = v + self.regulariser.ridge * coef - self.X.T @ u / len(u)
        size = self.magnitudes.T @ (np.abs(u) + 1e-9 * self.slope_unit) / len(u)
        return gradient, np.max(np.abs(gradient) / np.maximum(size, 1e-200))

    def minimise(self):
        # From here it is updated, not recomputed, so that residuals near zero keep their digits.
        self.residual = self.y - self.X @ self.b
        nearer = np.abs(self.coef) < np.abs(self.b)
        self.coef = np.where(nearer, self.coef, self.origin + self.b)
        for _ in range(min(self.steps_left, 200)):
            self.steps_left -= 1
            u, bend, _ = self.loss_terms(self.residual)
            gradient, violation = self.imbalance(self.coef, u, self.penalty_slope(self.coef))
            if violation < self.certified / 10 or not self.advance(self.direction(gradient, bend)):
                return

    def direction(self, gradient, bend):
        z = self.coef + self.norm_step * self.v
        rows = self.X[bend > 0] * np.sqrt(bend[bend > 0] / len(bend))[:, None]
        hessian = rows.T @ rows + self.regulariser.envelope_hessian(z, self.norm_step)
        diagonal = np.diag(hessian) + self.column_power * self.slope_unit / self.unit + 1e-200
        hessian += np.diag(self.regulariser.ridge + self.certified / 10 * diagonal)
        try:
            return -solve_definite(hessian, gradient)
        except linalg.LinAlgError:  # Rounding can leave a group's radial curvature below zero.
            return -solve_definite(hessian + 1e-9 * np.diag(diagonal), gradient)

    def advance(self, direction):
        """Move to the least point along the direction; False if rounding hides any descent."""
        image = self.X @ direction

        def slope(length):
            b, u = (
                self.coef + length * direction,
                self.loss_terms(self.residual - length * image)[0],
            )
            pull = self.penalty_slope(b) + self.regulariser.ridge * b
            return pull @ direction - u @ image / len(u)

        initial, length = slope(0.0), 1.0
        if initial >= 0:
            return False
        while (final := slope(length)) < 1e-3 * initial:
            length *= 4
        if final > -1e-3 * initial:
            length = optimize.brentq(slope, 0, length, xtol=1e-300, rtol=1e-10, disp=False)
        self.b += length * direction
        self.coef += length * direction
        self.residual -= length * image
        return True

    def update_multipliers(self):
        """The proximal point, and how far it is from meeting the optimality conditions.

        By construction u ∈ ∂L(residual) and v is a subgradient of the norms at coef. What is left
        to check, from scratch, is that residual = y − X·coef and that the gradient vanishes.
        """
        z = self.coef + self.norm_step * self.v
        share = self.regulariser.share(z, self.norm_step)
        coef = np.where(share == 1, -self.origin, self.b + self.norm_step * self.v - z * share)
        self.u, _, residual = self.loss_terms(self.residual)
        self.v = self.penalty_slope(self.coef)
        size = np.abs(self.y) + self.magnitudes @ np.abs(coef) + self.unit
        mismatch = np.max(np.abs(self.y - self.X @ coef - residual) / size)
        return coef, max(mismatch, self.imbalance(z * (1 - share), self.u, self.v)[1])
