"""Shrinking a problem with far more rows than columns to the rows that decide its fit."""

import numpy as np

from fastsim.fitting.ladder import ROUGH, Fit, climb, fit_sample
from fastsim.fitting.on_arrays import FULL, Accuracy
from fastsim.jit.vectors import Table, Vector
from fastsim.losses import Loss
from fastsim.penalties import Shrinkage

# Many ties can stall the reduced fit, when the whole one would be quick.
FINAL = FULL._replace(steps=ROUGH.steps)


@np.errstate(all="ignore")
def fit_near_kink(X: Table, y: Vector, loss: Loss, shrinkage: Shrinkage) -> Fit | None:
    """Fit a loss that is linear on each side of its kink, from the rows that end up near it.

    A sample's fit shows which rows are surely above and which below. Together they act as one row,
    as long as none changes side (Portnoy and Koenker, 1997).
    """
    n, p = X.shape
    sample = round(1.15 * (p * n * n) ** (1 / 3))
    if 4 * sample > n or not (fit := fit_sample(X, y, loss, shrinkage, sample)).converged:
        return None
    residual, suspects, iterations = y - X @ fit.coef, np.zeros(n, bool), fit.iterations
    # Some rows nearly always cross in the first round, so it serves only to place the second.
    kept, accuracy = 3 * sample // 2, ROUGH
    while kept < n // 2:
        distance = np.abs(residual)
        near = suspects | (distance <= np.partition(distance, kept)[kept])
        fit = _fit_rows(X, y, loss, shrinkage, near, residual > 0, accuracy)
        if not fit.converged:
            return None
        latest, iterations = y - X @ fit.coef, iterations + fit.iterations
        crossed = ~near & (latest * residual < 0)
        if accuracy is FINAL and not crossed.any():
            return fit._replace(iterations=iterations)
        if np.count_nonzero(crossed) > kept:  # Too few rows were kept to hold the fit in place.
            kept *= 2
        else:
            kept = sample // 2 if accuracy is ROUGH else 3 * kept // 2
            residual, suspects, accuracy = latest, crossed, FINAL
    return None


def _fit_rows(
    X: Table,
    y: Vector,
    loss: Loss,
    shrinkage: Shrinkage,
    near: Vector,
    above: Vector,
    accuracy: Accuracy,
) -> Fit:
    """Fit the `near` rows, and one more whose loss is that of all the rest on their given sides."""
    weights = np.where(above, 1.0, loss.score(-1.0) / loss.score(1.0)) * ~near
    rows, response = np.vstack([X[near], weights @ X]), np.append(y[near], weights @ y)
    excess = len(y) / len(rows)  # the factor by which the mean loss of these rows is too large
    scaled = shrinkage._replace(l1=excess * shrinkage.l1, l2=excess * shrinkage.l2)
    fit = climb(rows, response, loss, scaled, accuracy=accuracy)
    return fit._replace(objective=fit.objective / excess)
