"""Arrays of the kinds that users bring and solvers dislike, and how far a fit falls short."""

import numpy as np

from tests import oracles
from tests.oracle_losses import loss_of, regulariser_of


def plain(rng, n, p):
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    return X, X[:, 0] - X[:, 2] + rng.standard_t(1.5, n)


def mixed_units(rng, n, p):
    X, y = plain(rng, n, p)
    return X * 10 ** rng.uniform(-6, 6, p), y


def offsets(rng, n, p):
    X, y = plain(rng, n, p)
    return X + 10 ** rng.uniform(0, 5, p), y + 1e3


def timestamp(rng, n, p):
    X, y = plain(rng, n, p)
    X[:, 1], X[:, 3] = 1.7e9 * (1 + rng.uniform(0, 0.02, n)), 1.0
    return X, y


def calendar_cubic(rng, n, p):
    X, y = plain(rng, n, p)
    year = rng.uniform(1990, 2020, n)
    X[:, :4] = np.vander(year, 4)
    return X, y + ((year - 2005) / 9) ** 3


def ill_conditioned(rng, n, p):
    left, right = (np.linalg.qr(rng.standard_normal((m, min(n, p))))[0] for m in (n, p))
    X = left * np.geomspace(1, 10 ** -rng.uniform(3, 9), min(n, p)) @ right.T
    return X, X @ rng.standard_normal(p) + 0.1 * rng.standard_normal(n)


def dummy_trap(rng, n, p):
    X, y = plain(rng, n, p)
    X[:, 1], X[:, 3] = X[:, 0] > 0, 1.0
    X[:, 2] = 1 - X[:, 1]
    return X, y


def tied(rng, n, p):
    X = rng.integers(2, size=(n, p)) * 1.0
    X[:, -1], X[:, -2] = X[:, 0], 1 - X[:, 1]
    return X, rng.integers(3, size=n) * 1.0


def outliers(rng, n, p):
    X, y = plain(rng, n, p)
    y[0], X[1] = 1e12, 1e3 * X[1]
    return X, y


def nearly_perfect(rng, n, p):
    X, y = plain(rng, n, p)
    return X, X[:, 0] - X[:, 2] + rng.choice([0, 1e-12, 1e-7]) * y


KINDS = {
    kind.__name__: kind
    for kind in (
        *(plain, mixed_units, offsets, timestamp, calendar_cubic),
        *(ill_conditioned, dummy_trap, tied, outliers, nearly_perfect),
    )
}


def span_of(X):
    """An orthonormal basis of the columns, without those that the others explain to rounding."""
    basis = X[:, :0]
    for column in X.T:
        rest = column - basis @ (column @ basis)
        rest -= basis @ (rest @ basis)
        if rest @ rest > 1e-28 * (column @ column):
            basis = np.c_[basis, rest / np.sqrt(rest @ rest)]
    return basis


def excess(fit, X, y, loss, penalty=None, lam=0.0, intercept=False, penalty_weights=None, **_):
    """The objective's relative excess over the oracle's, beyond what rounding the fit must cost.

    All of it is in extended precision.
    """
    X, y = np.asarray(X, np.longdouble), np.asarray(y, np.longdouble)
    whole = np.c_[X, np.ones(len(y))] if intercept else X
    coef = np.append(fit.coef, [fit.intercept] * intercept).astype(np.longdouble)
    weighting = {"weights": penalty_weights, "intercept": intercept}
    value, shrinkage = loss_of(loss).value, regulariser_of(penalty, lam, len(coef), **weighting)
    residual = y - whole @ coef
    if penalty:
        exact = oracles.solve_weighted(X, y, loss, penalty, lam, coef, np.longdouble, **weighting)
        least_residual, least_penalty = y - whole @ exact, shrinkage.value(exact)
    else:
        basis = span_of(whole)
        start = (y - residual) @ basis
        exact = oracles.solve_weighted(basis, y, loss, None, 0, start, np.longdouble)
        least_residual, least_penalty = y - basis @ exact, 0.0
    gap = np.mean(value(residual) - value(least_residual)) + shrinkage.value(coef) - least_penalty
    rounding = 1e-13 * (np.abs(whole) @ np.abs(coef) + np.minimum(np.abs(y), np.median(np.abs(y))))
    cost = value(residual + rounding) + value(residual - rounding) - 2 * value(residual)
    least = value(least_residual).mean() + least_penalty
    return float(max(gap - np.abs(cost).mean(), 0) / (least + 1e-300))
