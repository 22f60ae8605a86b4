"""The Huber threshold and the penalty strength that minimise the predicted risk."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from fastsim.errors import InputError
from fastsim.study import Cell, Study
from fastsim.study.values import choice
from fastsim.theory.predict import cell_columns, predict_cell, prediction_columns

TUNABLE = ("k", "lam")

_STRIDE = math.log(4)
_MOST_STRIDES = 30
_FLAT = 1e-7


def tune(study: Study, over: str | Sequence[str] = TUNABLE) -> list[dict[str, Any]]:
    """For each cell, the best values of the parameters in `over` and the risk predicted there.

    The study's own values and grids for those parameters are ignored. An estimator that has none
    of them keeps its row, for comparison. `note` says when the best value is only a limit.
    """
    asked = {choice("over", key, TUNABLE) for key in ([over] if isinstance(over, str) else over)}
    keys = [key for key in TUNABLE if key in asked]
    if not any(_free_keys(cell, keys) for cell in study.cells):
        raise InputError(
            f"no estimator has {' or '.join(keys or TUNABLE)} to tune; "
            "k belongs to the Huber loss and lam to a penalty"
        )
    ignored = {*keys, "solver", *(["lam_tilde"] if "lam" in keys else [])}
    distinct = {}
    for cell in study.cells:
        point = {key: value for key, value in cell.point.items() if key not in ignored}
        distinct[cell.estimator, *point.items()] = dataclasses.replace(cell, point=point)
    return [_row(cell, keys, study.seed) for cell in distinct.values()]


def _row(cell: Cell, keys: list[str], seed: int) -> dict[str, Any]:
    free = _free_keys(cell, keys)
    prediction = predict_cell(_at(cell, "lam", 1.0) if "lam" in free else cell, seed)
    values: dict[str, float | None] = dict.fromkeys(keys)
    notes = [prediction.reason]
    if not prediction.reason:
        cell, notes = _best(cell, free, seed)
        prediction = predict_cell(cell, seed)
        values |= {key: _value(cell, key) for key in free}
        if "lam" in free and "lam_tilde" in cell.settings:
            values["lam_tilde"] = cell.lam / cell.variance
    columns = cell_columns(cell) | values | prediction_columns(prediction, cell.p, "risk")
    del columns["reason"]
    return columns | {"note": "; ".join(notes) or None}


def _best(cell: Cell, keys: list[str], seed: int) -> tuple[Cell, list[str]]:
    """The best cell, with the later keys tuned afresh at each value of the first."""
    if not keys:
        return cell, []
    key, *later = keys

    @functools.cache
    def tuned(log_value: float) -> tuple[float, Cell, list[str]]:
        best, notes = _best(_at(cell, key, math.exp(log_value)), later, seed)
        prediction = predict_cell(best, seed)
        return math.inf if prediction.reason else prediction.prediction_error, best, notes

    position = _minimise(lambda x: tuned(x)[0], math.log(_natural_size(cell, key)))
    least, best, notes = tuned(position)
    far = {"larger": position + 3 * _STRIDE, "smaller": position - 3 * _STRIDE}
    if ties := [word for word, there in far.items() if tuned(there)[0] <= least * (1 + 1e-4)]:
        notes = [f"a far {' or '.join(ties)} {key} does as well", *notes]
    return best, notes


def _minimise(error_at: Callable[[float], float], start: float) -> float:
    """Stride downhill until the error stops falling, then close in on the lowest point."""
    from scipy.optimize import minimize_scalar

    def improves(position: float, move: float) -> bool:
        return error_at(position + move) < error_at(position) * (1 - _FLAT)

    move = _STRIDE if improves(start, _STRIDE) else -_STRIDE
    position, falling = start, False
    for _ in range(_MOST_STRIDES):
        falling = falling or improves(position, move)
        # A large k or lam lies on a plateau, which has to be crossed before the slope shows.
        level = not improves(position + move, -move)
        if not (improves(position, move) or (level and not falling)):
            break
        position += move
    bounds = (position - _STRIDE, position + _STRIDE)
    found = minimize_scalar(error_at, bounds=bounds, method="bounded", options={"xatol": 1e-3})
    return min(position, float(found.x), key=error_at)


def _natural_size(cell: Cell, key: str) -> float:
    """A start for the search: a typical residual for k, and its pull on the fit for lam."""
    residual = cell.scale + math.sqrt(cell.covariance.quadratic(cell.delta) * cell.p / cell.n)
    if key == "k":
        return cell.scale if cell.penalty is None else residual
    pull = (cell.loss.score(residual) - cell.loss.score(-residual)) / 2
    return pull * math.sqrt(cell.covariance.diagonal.mean() / cell.n)


def _free_keys(cell: Cell, keys: list[str]) -> list[str]:
    present = {"k": "k" in cell.loss.parameters, "lam": cell.penalty is not None}
    return [key for key in keys if present[key]]


def _at(cell: Cell, key: str, value: float) -> Cell:
    if key == "lam":
        return dataclasses.replace(cell, lam=value)
    return dataclasses.replace(cell, loss=type(cell.loss)(**cell.loss.parameters | {key: value}))


def _value(cell: Cell, key: str) -> float:
    return cell.lam if key == "lam" else cell.loss.parameters[key]
