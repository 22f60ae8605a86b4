"""The predicted risk of a cell, for every loss, penalty, noise law and covariance."""

import dataclasses
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from fastsim.model.covariance import Diagonal
from fastsim.penalties import Shrinkage
from fastsim.study import Cell, Study
from fastsim.theory.energy import concentrates, energy_ratios, given_energy
from fastsim.theory.exact_side import RidgeSide, SeparableSide
from fastsim.theory.fixed_point import Equations, Outcome, PenaltySide, Search, State
from fastsim.theory.loss_side import LossSide
from fastsim.theory.metrics import in_metric, metric_named
from fastsim.theory.moments import risk_moments
from fastsim.theory.monte_carlo import MonteCarlo
from fastsim.theory.prediction import Prediction
from fastsim.theory.roots import NoFixedPoint

_TOLERANCE = 1e-8
# The rule over the noise's energy is itself no closer than this.
_NODE_TOLERANCE = 1e-5
_STANDARD_ERROR_GOAL = 0.003


def predict_cells(cells: Iterable[Cell], seed: int) -> list[Prediction]:
    """One prediction a cell, each independent of the other cells."""
    return [predict_cell(cell, seed) for cell in cells]


def predict_cell(cell: Cell, seed: int) -> Prediction:
    """The cell's mean errors, or why there are none. `seed` keys any draws that they need."""
    outcome, standard_error = Outcome(math.nan, math.nan, math.nan), math.nan
    reason = _why_not(cell)
    if not reason:
        try:
            outcome, standard_error = _mean_outcome(cell, seed)
        except NoFixedPoint as failure:
            reason = str(failure)
    has_energy = math.isfinite(cell.clip) or cell.law.tail_index > 2
    return Prediction(
        **outcome._asdict(),
        relative_se=standard_error / outcome.prediction_error if outcome.prediction_error else 0.0,
        floor=float(cell.covariance.quadratic(cell.delta)),
        l2_floor=float(cell.delta @ cell.delta),
        energy_mean=cell.variance if has_energy else math.nan,
        reason=reason,
    )


def prediction_rows(study: Study, metric: str = "risk") -> list[dict[str, Any]]:
    """The table that `fastsim predict` prints, with None for a missing value."""
    metric = metric_named(metric)
    pairs = zip(study.cells, predict_cells(study.cells, study.seed), strict=True)
    return [cell_columns(cell) | prediction_columns(found, cell.p, metric) for cell, found in pairs]


def cell_columns(cell: Cell) -> dict[str, Any]:
    """The columns that name a cell."""
    return {"estimator": cell.estimator, "n": cell.n, "p": cell.p, **cell.point}


def prediction_columns(prediction: Prediction, p: int, metric: str) -> dict[str, Any]:
    """The columns that state a prediction."""
    predicted, floor = in_metric(prediction._asdict(), p, metric)
    return {
        "predicted": None if prediction.reason else predicted,
        "predicted_se": None if prediction.reason else predicted * prediction.relative_se,
        "floor": floor,
        "reason": prediction.reason or None,
    }


def _why_not(cell: Cell) -> str:
    if cell.entries.heavy_tailed:
        return "the theory covers sub-Gaussian entries, and Student-t entries have heavy tails"
    moments = risk_moments(cell.describe())
    return "" if moments.has_mean else moments.reason


def _mean_outcome(cell: Cell, seed: int) -> tuple[Outcome, float]:
    """The fixed point's outcome, averaged over the noise's energy, and its standard error."""
    equations = Equations(LossSide(cell), cell.n, _shrinkage(cell))
    side = _closed_form(cell)
    sampler = None if side else MonteCarlo(cell, seed)
    # A diagonal Σ and a plain lasso stand in for the rest until the search is close.
    side = side or SeparableSide(cell.covariance.diagonal, cell.delta)
    search = Search(side)
    state, outcome = search.solve(equations, _first_guess(cell), 1e-4 if sampler else _TOLERANCE)
    total, variance = np.zeros(3), 0.0
    for realised, weight in _over_energies(cell, equations, state):
        if sampler:
            state = sampler.search(realised, state)
            outcome, error = sampler.estimate(realised, state, _STANDARD_ERROR_GOAL / weight**0.5)
            variance += (weight * error) ** 2
        elif realised is not equations:
            state, outcome = search.solve(realised, state, _NODE_TOLERANCE)
        total += weight * np.array(outcome)
    return Outcome(*total.tolist()), math.sqrt(variance)


def _shrinkage(cell: Cell) -> Shrinkage:
    """The cell's penalty; the minimum-norm fit is the limit of a vanishing ridge."""
    if cell.p > cell.n and cell.shrinkage.l1 == cell.shrinkage.l2 == 0:
        return Shrinkage(0.0, 1e-20 * float(cell.covariance.eigenvalues.min()))
    return cell.shrinkage


def _closed_form(cell: Cell) -> PenaltySide | None:
    if cell.shrinkage.l1 == 0:
        return RidgeSide(cell.covariance, cell.delta)
    if isinstance(cell.covariance, Diagonal) and cell.shrinkage.group_size == 1:
        return SeparableSide(cell.covariance.diagonal, cell.delta)
    return None


def _first_guess(cell: Cell) -> State:
    return State(spread=max(cell.scale, 1e-3) * math.sqrt(cell.p / cell.n), step=cell.p / cell.n)


def _over_energies(cell: Cell, equations: Equations, state: State) -> list[tuple[Equations, float]]:
    """The equations at each node of a rule over the noise's realised energy, with its weight.

    Under a ridge the error is linear in that energy wherever the loss is quadratic or Lipschitz,
    so there the mean energy gives the mean risk.
    """
    if cell.shrinkage.l1 > 0 or 1 < cell.loss.growth < 2:
        scores = equations.loss_side.noise_scores(state.step)
        if not concentrates(scores, cell.n):
            return [
                (
                    dataclasses.replace(equations, realised=given_energy(scores, cell.n, ratio)),
                    weight,
                )
                for ratio, weight in zip(*energy_ratios(scores, cell.n), strict=True)
            ]
    return [(equations, 1.0)]
