"""The best of one estimator's candidates at one point of the model, by predicted risk."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from fastsim.errors import InputError
from fastsim.study import Cell, Estimator, Model
from fastsim.study.cell import Place
from fastsim.study.estimator import WEIGHT_KEYS
from fastsim.theory.budget import Advance, Budget
from fastsim.theory.moments import risk_moments
from fastsim.theory.predict import predict_cell
from fastsim.theory.tune import tune_cell

# Errors this close are the same to the accuracy of the fixed point.
_TIE = 1e-6


def best_candidate(
    place: Place, model: Model, method: Estimator, seed: int, advance: Advance
) -> dict[str, float]:
    """A value for each of the method's `chosen_keys`. Ties go to the larger λ."""
    cells = list(_candidates(place, model, method, seed, advance))
    # A risk with no mean is infinite, and so loses. Any other gap might hide the best candidate.
    finite = [cell for cell in cells if risk_moments(cell.describe()).has_mean]
    errors = {}
    for cell in finite or cells:
        prediction = predict_cell(cell, seed, Budget(advance=advance), common_draws=True)
        if prediction.reason:
            raise _refusal(place.point | cell.chosen, prediction.reason)
        errors[cell] = prediction.prediction_error
    tie = min(errors.values()) * (1 + _TIE)
    return max((cell for cell in errors if errors[cell] <= tie), key=lambda cell: cell.lam).chosen


def _candidates(
    place: Place, model: Model, method: Estimator, seed: int, advance: Advance
) -> Iterator[Cell]:
    grids = method.candidate_grids
    weights = [{key: value} for key in WEIGHT_KEYS for value in grids.get(key, ())]
    for point, _, _ in method.families():
        if not method.finds_lams:
            yield from (Cell.of(place, model, method, point | each) for each in weights or [{}])
            continue
        cell = Cell.of(place, model, method, point | {"lam": 1.0})
        tuned = tune_cell(cell, ["lam"], seed, advance)
        if tuned.obstacle and risk_moments(cell.describe()).has_mean:
            raise _refusal(place.point | point, tuned.obstacle)
        # The last digits of a search may differ from one machine to the next.
        lam = round(tuned.cell.lam, 3 - math.floor(math.log10(tuned.cell.lam)))
        yield Cell.of(place, model, method, point | {"lam": lam})


def _refusal(point: Mapping[str, Any], reason: str) -> InputError:
    where = ", ".join(f"{key} = {value}" for key, value in point.items())
    return InputError(
        f'select = "theory" cannot choose{where and " at " + where}, because {reason}; use '
        'select = "cv" or "oracle"'
    )
