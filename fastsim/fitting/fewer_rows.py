"""Shrinking a problem with far more rows than columns to the rows that decide its fit."""

import dataclasses

import numpy as np

from fastsim.fitting.arrays import FULL, NO_START, Accuracy, Objective, Solution, solve_arrays
from fastsim.jit.vectors import Table, Vector

# A sample's fit is further than this from the whole's, however well it is solved.
ROUGH = Accuracy(tol=1e-2, gap=1e-3, steps=50)
# Many ties can stall the reduced fit, when the whole one would be quick.
FINAL = FULL._replace(steps=ROUGH.steps)


def from_sample(X: Table, y: Vector, objective: Objective, size: int) -> Solution | None:
    """A start, from a rough fit to about this many evenly spaced rows."""
    stride = len(y) // size
    fit = stride > 3 and solve_arrays(X[::stride], y[::stride].copy(), objective, "auto", ROUGH)
    return (
        NO_START._replace(coef=fit.coef, iterations=fit.iterations)
        if fit and not fit.status
        else None
    )


@np.errstate(all="ignore")
def near_kink(X: Table, y: Vector, objective: Objective) -> Solution | None:
    """Fit a loss that is linear on each side of its kink, from the rows that end up near it.

    A sample's fit shows which rows are surely above and which below. Together they act as one row,
    as long as none changes side (Portnoy and Koenker, 1997).
    """
    n, p = X.shape
    sample = round(1.15 * (p * n * n) ** (1 / 3))
    if not (fit := from_sample(X, y, objective, sample)):
        return None
    residual, suspects, iterations = y - X @ fit.coef, np.zeros(n, bool), fit.iterations
    # Some rows nearly always cross in the first round, so it serves only to place the second.
    kept, accuracy = 3 * sample // 2, ROUGH
    while kept < n // 2:
        distance = np.abs(residual)
        near = suspects | (distance <= np.partition(distance, kept)[kept])
        fit = _fit_rows(X, y, objective, near, residual > 0, accuracy)
        if fit.status:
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
    X: Table, y: Vector, objective: Objective, near: Vector, above: Vector, accuracy: Accuracy
) -> Solution:
    """Fit the `near` rows, and one more whose loss is that of all the rest on their given sides."""
    loss, shrinkage = objective.loss, objective.shrinkage
    scores = np.where(above, 1.0, loss.score(-1.0) / loss.score(1.0)) * ~near
    rows, response = np.vstack([X[near], scores @ X]), np.append(y[near], scores @ y)
    excess = len(y) / len(rows)  # the factor by which the mean loss of these rows is too large
    scaled = shrinkage._replace(l1=excess * shrinkage.l1, l2=excess * shrinkage.l2)
    fit = solve_arrays(
        rows, response, dataclasses.replace(objective, shrinkage=scaled), "auto", accuracy
    )
    if fit.scores.size:
        scores *= fit.scores[-1]
        scores[near] = fit.scores[:-1]
    return fit._replace(scores=scores) if fit.scores.size else fit
