"""Fitting an estimator's candidates to one data set, and choosing among them by its rule."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastsim.fitting.arguments import checked_objective, with_weights
from fastsim.fitting.arrays import FULL, Accuracy, Solution
from fastsim.fitting.candidates import Family
from fastsim.fitting.leave_one_out import left_out_residuals
from fastsim.fitting.paths import Padded, Path
from fastsim.fitting.principal_axes import Training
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


class _Line(NamedTuple):
    """One family's candidates."""

    point: dict[str, Any]
    family: Family
    lams: Vector


class _Scores(NamedTuple):
    """Of a line's candidates. Those whose `strains` are above 1 cannot be judged by the rule."""

    values: Vector
    strains: Vector
    statuses: Table
    whole: Path | None = None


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
    lines, padded = [], Padded.of(X, y)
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
        lines.append(_Line(point, family, values))
    every_row = lines[0].family.training()
    if method.folds:
        scored = _cross_validate(lines, method, method.folds)
    else:
        scored = [_score_whole(line, every_row, method, oracle) for line in lines]
    number, index = _best(lines, scored, 0.0 if oracle else accuracy.tol)

    best, whole = lines[number], scored[number].whole
    solution = whole.solution(index) if whole else best.family.last_fit(best.lams[: index + 1])
    statuses = np.concatenate([[solution.status], *(each.statuses.ravel() for each in scored)])
    failures = statuses[statuses > 0]
    solution = solution._replace(status=int(failures[0])) if failures.size else solution
    unconverged = sum(np.count_nonzero(each.statuses.any(axis=0)) for each in scored)
    position = index / max(len(best.lams) - 1, 1)
    return Choice(solution, best.point, float(best.lams[index]), position, int(unconverged))


@np.errstate(all="ignore")
def _cross_validate(lines: list[_Line], method: Estimator, folds: int) -> list[_Scores]:
    """A fold at a time, so that the families share what is worked out for its rows."""
    sizes = [len(line.lams) for line in lines]
    scored = [_Scores(np.zeros(m), np.zeros(m), np.empty((folds, m), int)) for m in sizes]
    for fold in range(folds):
        training = lines[0].family.training(fold, folds)
        for (_, family, lams), scores in zip(lines, scored, strict=True):
            path = family.path(lams, training)
            scores.values[:] += _criterion(family, method, path.residuals[:, fold::folds])
            scores.statuses[fold] = path.outcomes["status"]
    return scored


@np.errstate(all="ignore")
def _score_whole(
    line: _Line, every_row: Training, method: Estimator, oracle: Oracle | None
) -> _Scores:
    _, family, lams = line
    path, (values, strains) = family.path(lams, every_row), np.zeros((2, len(lams)))
    if method.select == "loo" and np.isfinite(path.residuals).all():
        residuals, strains = left_out_residuals(family, lams, path)
        values = _criterion(family, method, residuals)
    elif oracle:
        values = oracle(path.coefs[:, : family.X.shape[1] - method.intercept])
    return _Scores(values, strains, path.outcomes["status"][None], path)


def _criterion(family: Family, method: Estimator, residuals: Table) -> Vector:
    if method.criterion == "quantile":
        return vectorised(family.unit.loss).value(residuals).sum(axis=1)
    return (np.square if method.criterion == "squared" else np.abs)(residuals).sum(axis=1)


def _best(lines: list[_Line], scored: list[_Scores], tol: float) -> tuple[int, int]:
    """The line and the place in it of the least score or, among ties, of the largest λ."""
    places = [(number, k) for number, line in enumerate(lines) for k in range(len(line.lams))]
    lams = np.concatenate([line.lams for line in lines])
    scores = np.concatenate([each.values for each in scored])
    strains = np.concatenate([each.strains for each in scored])
    judged = strains <= max(strains.min(), 1.0)
    scores = np.where(judged & ~np.isnan(scores), scores, np.inf)
    # Equal fits differ in their last digits. One wild residual must not make all the rest ties.
    spread = np.ptp(scores[scores < np.inf]) if scores.min() < np.inf else 0.0
    slack = min(tol * spread, 1e-9 * scores.min()) + 1e-14 * scores.min() * (tol > 0)
    return places[np.argmax(np.where(scores <= scores.min() + slack, lams, -1.0))]
