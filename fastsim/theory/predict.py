"""The predicted risk of a cell, for every loss, penalty, noise law and covariance."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastsim.model.covariance import Diagonal
from fastsim.penalties import Shrinkage
from fastsim.study import AnyCell, Cell, Model, Procedure, Study
from fastsim.theory import concave
from fastsim.theory.budget import Budget, OverBudget, RunBudget, Watch, is_sampled, unwatched
from fastsim.theory.choice import with_choices
from fastsim.theory.dominance import Curve, needs_averaging
from fastsim.theory.exact_side import DominantDraws, RidgeSide, SeparableSide
from fastsim.theory.finite_size import Shaking, sparse_shortfall
from fastsim.theory.fixed_point import Equations, Outcome, PenaltySide, Search, State
from fastsim.theory.loss_side import LossSide
from fastsim.theory.metrics import in_metric, metric_named
from fastsim.theory.moments import risk_moments
from fastsim.theory.monte_carlo import MonteCarlo
from fastsim.theory.prediction import Prediction
from fastsim.theory.realisations import realisations
from fastsim.theory.roots import NoFixedPoint
from fastsim.theory.spectrum import dominant_directions, eigenvalues_of, is_singular

_TOLERANCE = 1e-8
# The rules over the noise's realisations are themselves no closer than this.
_NODE_TOLERANCE = 1e-5
_STAND_IN_TOLERANCE, _ROUGH_TOLERANCE = 1e-2, 1e-4
# Past this, a standard error from so few draws cannot be trusted either.
_ROUGHEST_IN_A_RUN = 0.1
_MOST_BIAS_FROM_ROWS, _MOST_SHORTFALL = 0.05, 0.03
_OVER_BUDGET = "it needs more work than a run gives to predictions; `fastsim predict` computes it"
_NOT_UNIQUE = "under a singular covariance a lasso's coefficients need not be unique"
_FEW_ROWS = (
    "a few large rows sway the fit so much at this n that its mean error may lie well above the "
    "large-n limit"
)
_ALL_OR_NOTHING = (
    "at this n the fit either stays at its centre or jumps far from it, so its mean error may lie "
    "well below the large-n limit"
)
_NO_OUTCOME = Outcome(math.nan, math.nan, math.nan)


def predict_cells(
    cells: Sequence[AnyCell], seed: int, watch: Watch = unwatched
) -> list[Prediction]:
    """One prediction a cell, at full precision and each independent of the other cells."""
    predictions = []
    with watch(len(cells), "predicted") as advance:
        for cell in cells:
            predictions.append(predict_cell(cell, seed, Budget(advance=advance)))
            advance(1)
    return predictions


def predict_for_run(
    cells: Sequence[AnyCell], seed: int, watch: Watch = unwatched
) -> list[Prediction]:
    """One prediction a cell, with the costly ones held to a run's budget of work."""
    run, predictions = RunBudget(cells), []
    with watch(len(cells), "predicted") as advance:
        for cell in cells:
            with run.budget_of(cell, advance) as budget:
                prediction = predict_cell(cell, seed, budget)
            if prediction.relative_se > _ROUGHEST_IN_A_RUN:
                prediction = _prediction(cell, _NO_OUTCOME, math.nan, _OVER_BUDGET)
            predictions.append(prediction)
            advance(1)
    return predictions


def predict_cell(
    cell: AnyCell, seed: int, budget: Budget | None = None, common_draws: bool = False
) -> Prediction:
    """The cell's mean errors, or why there are none.

    `seed` keys any draws that they need; for `common_draws`, see `MonteCarlo`.
    """
    reason = why_not(cell)
    if isinstance(cell, Cell) and not reason:
        try:
            return _prediction(cell, *_mean_outcome(cell, seed, budget or Budget(), common_draws))
        except NoFixedPoint as failure:
            reason = str(failure)
        except OverBudget:
            reason = _OVER_BUDGET
    return _prediction(cell, _NO_OUTCOME, math.nan, reason)


def prediction_rows(
    study: Study, metric: str = "risk", watch: Watch = unwatched
) -> list[dict[str, Any]]:
    """The table that `fastsim predict` prints, with None for a missing value."""
    metric, study = metric_named(metric), with_choices(study, watch)
    pairs = zip(study.cells, predict_cells(study.cells, study.seed, watch), strict=True)
    return [cell_columns(cell) | prediction_columns(found, cell.p, metric) for cell, found in pairs]


def cell_columns(cell: AnyCell) -> dict[str, Any]:
    """The columns that name a cell, and say what theory chose for it."""
    chosen = cell.chosen if isinstance(cell, Cell) else {}
    named = {"estimator": cell.estimator, "n": cell.n, "p": cell.p, **cell.point}
    return named | {f"chosen_{key}": value for key, value in chosen.items()}


def prediction_columns(prediction: Prediction, p: int, metric: str) -> dict[str, Any]:
    """The columns that state a prediction."""
    predicted, floor = in_metric(prediction._asdict(), p, metric)
    reason = prediction.reason or (_NOT_UNIQUE if math.isnan(predicted) else None)
    return {
        "predicted": None if reason else predicted,
        "predicted_se": None if reason else predicted * prediction.relative_se,
        "floor": floor,
        "reason": reason,
    }


def why_not(cell: AnyCell) -> str:
    """Why the theory does not apply to the cell; empty if it does."""
    if not isinstance(cell.model, Model):
        return "the theory does not apply to your own data"
    if isinstance(cell.method, Procedure):
        return "the theory does not apply to your own estimator"
    if not isinstance(cell, Cell):
        return "the theory does not apply to values chosen from the data"
    if cell.is_concave and not isinstance(cell.covariance, Diagonal):
        return concave.CORRELATED
    if cell.entries.heavy_tailed:
        return "the theory covers sub-Gaussian entries, and Student-t entries have heavy tails"
    moments = risk_moments(cell.describe())
    return "" if moments.has_mean else moments.reason


def _prediction(cell: AnyCell, outcome: Outcome, error: float, reason: str = "") -> Prediction:
    if not isinstance(cell, Cell):
        return Prediction._make([*[math.nan] * (len(Prediction._fields) - 1), reason])
    l1, l2, _ = cell.shrinkage
    if l1 > 0 and l2 == 0 and is_sampled(cell) and is_singular(cell.covariance):
        outcome = outcome._replace(l2_error=math.nan)
    has_energy = math.isfinite(cell.clip) or cell.law.tail_index > 2
    return Prediction(
        **outcome._asdict(),
        relative_se=error / outcome.prediction_error if outcome.prediction_error else 0.0,
        floor=float(cell.covariance.quadratic(cell.delta)),
        l2_floor=float(cell.delta @ cell.delta),
        energy_mean=cell.variance if has_energy else math.nan,
        reason=reason,
    )


def _mean_outcome(
    cell: Cell, seed: int, budget: Budget, common_draws: bool
) -> tuple[Outcome, float]:
    """The fixed point's outcome, averaged over what stays random, and its standard error."""
    budget.charge(0)
    equations = Equations(LossSide(cell, budget), cell.n, _shrinkage(cell))
    side = _closed_form(cell)
    search = Search(side)
    tolerance = _STAND_IN_TOLERANCE if is_sampled(cell) else _TOLERANCE
    state, outcome = search.solve(equations, _first_guess(cell), tolerance)
    if cell.is_concave:
        return concave.concave_outcome(cell, equations, state, budget), 0.0
    if cell.rows_df and cell.selects:
        _check_rows(equations, side, state)
    rule = realisations(cell, equations, state, budget)
    # Under the squared loss the spread does not move the curvature, and the mean error is enough.
    dominant = None if cell.loss.quadratic else dominant_directions(cell.covariance)
    if is_sampled(cell):
        outcome, error = MonteCarlo(cell, seed, budget, dominant, common_draws).average(rule, state)
    else:
        draws = DominantDraws(side, dominant, cell.delta) if dominant else None
        outcome, error = _average(rule, search, side, draws, state, outcome), 0.0
    # The average over dominant directions has already allowed for this.
    if cell.selects and not (cell.loss.quadratic or dominant):
        floor = float(cell.covariance.quadratic(cell.delta))
        if sparse_shortfall(equations, state.step, outcome, floor) > _MOST_SHORTFALL:
            raise NoFixedPoint(_ALL_OR_NOTHING)
    return outcome, error


def _average(
    rule: Sequence[tuple[Equations, float]],
    search: Search,
    side: PenaltySide,
    draws: DominantDraws | None,
    state: State,
    outcome: Outcome,
) -> Outcome:
    """Over the noise's realisations and any dominant directions, from the plain fixed point."""
    total = np.zeros(3)
    for realised, weight in rule:
        if len(rule) > 1:
            state, outcome = search.solve(realised, state, _NODE_TOLERANCE)
        fields = np.array(outcome)
        if draws:
            deviations = draws.by_draw(realised.proxy(state)[0], draws.every)[0] - fields[0]
            if needs_averaging(realised, side, state, deviations, fields[0]):
                curve = Curve(realised, side, state, _NODE_TOLERANCE)
                fields[:2] = curve.fixed_points(draws.by_draw, len(draws.every)).mean(axis=1)
        total += weight * fields
    return Outcome(*total.tolist())


def _check_rows(equations: Equations, side: PenaltySide, state: State) -> None:
    """Withhold a sparse fit's prediction where the large rows are too few to average out."""

    def solve(other: PenaltySide) -> tuple[State, Outcome]:
        return Search(other).solve(equations, state, _ROUGH_TOLERANCE)

    shaking = Shaking(equations, side, solve(side)[0], solve)
    if shaking.by_curvature() > shaking.allowed(_MOST_BIAS_FROM_ROWS):
        raise NoFixedPoint(_FEW_ROWS)


def _shrinkage(cell: Cell) -> Shrinkage:
    """The cell's penalty; the minimum-norm fit is the limit of a vanishing ridge."""
    if cell.shrinkage.l1 == cell.shrinkage.l2 == 0:
        eigenvalues = eigenvalues_of(cell.covariance)
        if cell.p > cell.n or not eigenvalues.all():
            return Shrinkage(0.0, 1e-20 * float(eigenvalues[eigenvalues > 0].min()))
    return cell.shrinkage


def _closed_form(cell: Cell) -> RidgeSide | SeparableSide:
    """The cell's penalty side or, if that is sampled, a stand-in that brings the search close."""
    if cell.shrinkage.l1 == 0:
        return RidgeSide(cell.covariance, cell.delta)
    return SeparableSide(cell.covariance.diagonal, cell.delta)


def _first_guess(cell: Cell) -> State:
    return State(spread=max(cell.scale, 1e-3) * math.sqrt(cell.p / cell.n), step=cell.p / cell.n)
