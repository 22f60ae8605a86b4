"""Fitting an estimator's candidates to one data set, and choosing among them by its rule."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastsim.fitting.arguments import checked_objective, with_weights
from fastsim.fitting.arrays import FULL, Accuracy, Solution
from fastsim.fitting.candidates import Family
from fastsim.fitting.leave_one_out import left_out_residuals
from fastsim.fitting.paths import Padded, Path
from fastsim.jit.vectors import Table, Vector
from fastsim.losses.compiled import vectorised
from fastsim.penalties import ConcavePenalty
from fastsim.study import Estimator

# Given rows of coefficients, it returns the true error of each.
Oracle = Callable[[Table], Vector]


class Choice(NamedTuple):
    """The chosen fit, with the values of its keys other than λ, and its λ.

    `position` is 0 for the largest λ and 1 for the least. The fit has the status of the first
    candidate that did not converge, if any did not, as the choice might then have been another.
    """

    solution: Solution
    point: dict[str, Any]
    lam: float
    position: float
    unconverged: int


class _Scored(NamedTuple):
    """One family's candidates. Those whose `strains` are above 1 cannot be judged by the rule."""

    point: dict[str, Any]
    family: Family
    lams: Vector
    scores: Vector
    strains: Vector
    statuses: Table
    whole: Path | None


def choose(
    X: Table,
    y: Vector,
    method: Estimator,
    lams: Sequence[float] | None,
    accuracy: Accuracy = FULL,
    offsets: Vector | float = 0.0,
    weights: Any = None,
    oracle: Oracle | None = None,
) -> Choice:
    """The best candidate, of those at these `lams` or at ones that suit the data.

    With an intercept, X ends in its column. An estimator with no rule has one candidate.
    """
    scored, padded = [], Padded.of(X, y)
    for point, loss, penalty in method.families():
        unit = checked_objective(loss, penalty, 1.0 if penalty else None, method.intercept)
        if weights is not None:
            unit = with_weights(unit, penalty, weights, X.shape[1] - method.intercept)
        concave = penalty if isinstance(penalty, ConcavePenalty) else None
        family = Family(X, y, padded, unit, concave, str(method.solver), accuracy, offsets)
        if unit.shrinkage.is_absent:
            values = np.array([max(lams or [0.0])])
        else:
            values = family.default_lams() if lams is None else np.sort(lams)[::-1].copy()
        scored.append(_Scored(point, family, values, *_score(family, values, method, oracle)))
    best, index = _best(scored, 0.0 if oracle else accuracy.tol)

    whole = best.whole or best.family.path(best.lams[: index + 1], wanted=index)
    solution = whole.solution(index)
    statuses = np.concatenate([[solution.status], *(each.statuses.ravel() for each in scored)])
    failures = statuses[statuses > 0]
    solution = solution._replace(status=int(failures[0])) if failures.size else solution
    unconverged = sum(np.count_nonzero(each.statuses.any(axis=0)) for each in scored)
    position = index / max(len(best.lams) - 1, 1)
    return Choice(solution, best.point, float(best.lams[index]), position, int(unconverged))


@np.errstate(all="ignore")
def _score(
    family: Family, lams: Vector, method: Estimator, oracle: Oracle | None
) -> tuple[Vector, Vector, Table, Path | None]:
    strains, n = np.zeros(len(lams)), len(family.y)
    if method.folds:
        residuals, statuses = np.empty((len(lams), n)), np.empty((method.folds, len(lams)), int)
        for fold in range(method.folds):
            path = family.path(lams, np.arange(n) % method.folds != fold)
            residuals[:, fold :: method.folds] = path.residuals[:, fold :: method.folds]
            statuses[fold] = path.outcomes["status"]
        return _criterion(family, method, residuals), strains, statuses, None
    path, scores = family.path(lams), np.zeros(len(lams))
    if method.select == "loo" and np.isfinite(path.residuals).all():
        residuals, strains = left_out_residuals(family, lams, path)
        scores = _criterion(family, method, residuals)
    elif oracle:
        scores = oracle(path.coefs[:, : family.X.shape[1] - method.intercept])
    return scores, strains, path.outcomes["status"][None], path


def _criterion(family: Family, method: Estimator, residuals: Table) -> Vector:
    if method.criterion == "quantile":
        return vectorised(family.unit.loss).value(residuals).mean(axis=1)
    return (np.square if method.criterion == "squared" else np.abs)(residuals).mean(axis=1)


def _best(scored: list[_Scored], tol: float) -> tuple[_Scored, int]:
    """The least score's candidate or, among ties, the one with the largest λ."""
    places = [(each, index) for each in scored for index in range(len(each.lams))]
    lams, scores, strains = (
        np.concatenate([getattr(each, name) for each in scored])
        for name in ("lams", "scores", "strains")
    )
    judged = strains <= max(strains.min(), 1.0)
    scores = np.where(judged & ~np.isnan(scores), scores, np.inf)
    # Equal fits differ in their last digits. One wild residual must not make all the rest ties.
    spread = np.ptp(scores[scores < np.inf]) if scores.min() < np.inf else 0.0
    slack = min(tol * spread, 1e-9 * scores.min()) + 1e-14 * scores.min() * (tol > 0)
    return places[np.argmax(np.where(scores <= scores.min() + slack, lams, -1.0))]
