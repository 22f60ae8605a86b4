"""Fits by SciPy alone, with which predictions are compared."""

import numpy as np
from scipy.optimize import minimize


def pareto(rng, n):
    return rng.choice([-1, 1], n) * rng.random(n) ** (-1 / 1.5)


def huber_errors(cell, draw_noise, replications):
    """eᵀΣe of Huber with an elastic net, fitted as positive and negative parts, and its error."""
    rng, (l1, l2, _), p = np.random.default_rng(0), cell.shrinkage, cell.p
    values, vectors = np.linalg.eigh(cell.covariance.matrix())
    root = vectors * np.sqrt(np.maximum(values, 0))
    bounds = [(0, None)] * (2 * p) + [(None, None) if cell.intercept else (0, 0)]

    def objective(parts, X, y):
        b = parts[:p] - parts[p:-1]
        residuals = y - X @ b - parts[-1]
        scores = residuals.clip(-cell.loss.k, cell.loss.k)
        value = np.mean(scores * (residuals - scores / 2)) + l1 * parts[:-1].sum() + l2 * b @ b / 2
        slope = l2 * b - X.T @ scores / cell.n
        return value, np.concatenate([l1 + slope, l1 - slope, [-scores.mean()]])

    errors = []
    for _ in range(replications):
        X = rng.standard_normal((cell.n, p)) @ root.T
        if cell.rows_df:
            X *= np.sqrt((cell.rows_df - 2) / rng.chisquare(cell.rows_df, (cell.n, 1)))
        y = cell.true_intercept + X @ cell.delta + cell.scale * draw_noise(rng, cell.n)
        parts = minimize(
            objective, np.zeros(2 * p + 1), (X, y), jac=True, bounds=bounds, tol=1e-9
        ).x
        errors.append(np.sum(((parts[:p] - parts[p:-1] - cell.delta) @ root) ** 2))
    return np.mean(errors), np.std(errors) / replications**0.5


def agrees(prediction, simulated):
    """Within four standard errors, which fails once in 15,000, and 2% for the finite size."""
    (mean, error), value = simulated, prediction.prediction_error
    return abs(value - mean) < 4 * np.hypot(error, prediction.relative_se * value) + 0.02 * mean
