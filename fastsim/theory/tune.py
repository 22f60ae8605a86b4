"""The Huber threshold and the penalty strength that minimise the predicted risk."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from fastsim.errors import InputError
from fastsim.study import AnyCell, Cell, Study
from fastsim.study.values import choice
from fastsim.theory.budget import CELL_WORK, Advance, Budget, Watch, is_sampled, unseen, unwatched
from fastsim.theory.choice import with_choices
from fastsim.theory.predict import cell_columns, predict_cell, prediction_columns, why_not
from fastsim.theory.prediction import Prediction

TUNABLE = ("k", "lam")

_STRIDE = math.log(4)
_MOST_STRIDES = 30
_BESIDE = {"larger": 1.02, "smaller": 0.98}
# Where a start has no prediction, these are tried in turn. Larger values give steadier fits.
_RESTARTS = [_STRIDE * strides for strides in (0, 0.5, 1, -1, 2, 3)]


class _Resolution(NamedTuple):
    """The least relative fall that counts, the accuracy in a logarithm, and the widest plateau."""

    fall: float
    position: float
    plateau: int


# A sampled error is rough at fine scales. Near its minimum, 3% in a value costs next to nothing.
_EXACT, _SAMPLED = _Resolution(1e-7, 1e-3, _MOST_STRIDES), _Resolution(1e-3, 0.05, 4)


class Tuned(NamedTuple):
    """A cell at its best values, and notes on any value that is only a limit.

    An `obstacle` says why these may not be the best: there is no prediction at or beside them.
    """

    cell: Cell
    notes: list[str]
    obstacle: str = ""


def tune(
    study: Study, over: str | Sequence[str] = TUNABLE, watch: Watch = unwatched
) -> list[dict[str, Any]]:
    """For each cell, the best values of the parameters in `over` and the risk predicted there.

    The study's own values and grids for those parameters are ignored. An estimator that has none
    of them keeps its row, for comparison. `note` says when the best value is only a limit, or why
    there is none.
    """
    asked = {choice("over", key, TUNABLE) for key in ([over] if isinstance(over, str) else over)}
    keys = [key for key in TUNABLE if key in asked]
    cells = with_choices(study, watch).cells
    if all(isinstance(cell, Cell) and not _free_keys(cell, keys) for cell in cells):
        raise InputError(
            f"no estimator has {' or '.join(keys or TUNABLE)} to tune; "
            "k belongs to the Huber loss and lam to a penalty"
        )
    ignored = {*keys, "solver", *(["lam_tilde"] if "lam" in keys else [])}
    distinct: dict[tuple[Any, ...], AnyCell] = {}
    for cell in cells:
        if isinstance(cell, Cell):
            point = {key: value for key, value in cell.point.items() if key not in ignored}
            chosen = {key: value for key, value in cell.chosen.items() if key not in ignored}
            cell = dataclasses.replace(cell, point=point, chosen=chosen)
        distinct[cell.estimator, *cell.point.items()] = cell
    rows = []
    with watch(len(distinct), "tuned") as advance:
        for cell in distinct.values():
            rows.append(_row(cell, keys, study.seed, advance))
            advance(1)
    return rows


def tune_cell(cell: Cell, keys: Sequence[str], seed: int, advance: Advance = unseen) -> Tuned:
    """The cell at the best values of those `keys` that it has."""
    free = _free_keys(cell, keys)
    cell = _penalised(cell, free)
    if reason := why_not(cell):
        return Tuned(cell, [], reason)
    tuning = _Tuning(cell, seed, advance)
    least, best = tuning.best(cell, free)
    if obstacle := tuning.obstacle(best, free):
        return Tuned(best, [], obstacle)
    return Tuned(best, list(tuning.notes(best, least, free)))


def _row(cell: AnyCell, keys: list[str], seed: int, advance: Advance) -> dict[str, Any]:
    values: dict[str, float | None] = {}
    notes: list[str] = []
    if isinstance(cell, Cell) and (free := _free_keys(cell, keys)):
        cell, notes, obstacle = tune_cell(cell, free, seed, advance)
        notes, values = [obstacle] if obstacle else notes, {key: _value(cell, key) for key in free}
        if "lam" in free and "lam_tilde" in cell.settings:
            values["lam_tilde"] = cell.lam / cell.variance
    prediction = predict_cell(cell, seed, Budget(advance=advance))
    if prediction.reason:
        notes, values = [prediction.reason], {}
    columns = cell_columns(cell)
    columns |= {key: columns.get(key) for key in keys} | values
    columns |= prediction_columns(prediction, cell.p, "risk")
    del columns["reason"]
    return columns | {"note": "; ".join(notes) or None}


class _Tuning:
    """Nested searches, each of which starts where the last one for its key found a minimum."""

    def __init__(self, cell: Cell, seed: int, advance: Advance) -> None:
        self._seed, self._advance = seed, advance
        self._resolution = _SAMPLED if is_sampled(cell) else _EXACT
        self._offsets: dict[str, float] = {}

    def best(self, cell: Cell, keys: list[str]) -> tuple[float, Cell]:
        """The least error and its cell; later keys are tuned afresh at each value of the first."""
        if not keys:
            return self._error(cell), cell
        key, *later = keys
        natural = math.log(_natural_size(cell, key))

        @functools.cache
        def tuned(offset: float) -> tuple[float, Cell]:
            return self.best(_at(cell, key, math.exp(natural + offset)), later)

        start = self._offsets.get(key, 0.0)
        offset = _minimise(lambda x: tuned(x)[0], start, self._resolution)
        # A value far out lies on a plateau, which is a poor place to start from.
        self._offsets[key] = offset if abs(offset) < 2 * _STRIDE else 0.0
        return tuned(offset)

    def notes(self, best: Cell, least: float, keys: list[str]) -> Iterator[str]:
        """A note for each key whose best value is only a limit."""
        tie = least * (1 + max(1e-4, self._resolution.fall))
        for place, key in enumerate(keys):
            far = {
                word: _at(best, key, _value(best, key) * math.exp(strides * _STRIDE))
                for word, strides in (("larger", 3), ("smaller", -3))
            }
            later = keys[place + 1 :]
            if ties := [word for word, there in far.items() if self.best(there, later)[0] <= tie]:
                yield f"a far {' or '.join(ties)} {key} does as well"

    def obstacle(self, best: Cell, keys: list[str]) -> str:
        """Why there is no prediction at the best values, or just beside them."""
        if reason := self._prediction(best).reason:
            return reason
        for key, (word, factor) in itertools.product(keys, _BESIDE.items()):
            if reason := self._prediction(_at(best, key, factor * _value(best, key))).reason:
                return f"a {word} {key} may do better, but has no prediction: {reason}"
        return ""

    def _error(self, cell: Cell) -> float:
        prediction = self._prediction(cell)
        return math.inf if prediction.reason else prediction.prediction_error

    def _prediction(self, cell: Cell) -> Prediction:
        # Candidates near interpolation can be very slow to predict, and are rarely the best.
        budget = Budget(limit=CELL_WORK, advance=self._advance)
        return predict_cell(cell, self._seed, budget, common_draws=True)


def _minimise(error_at: Callable[[float], float], start: float, resolution: _Resolution) -> float:
    """Stride downhill until the error stops falling, then close in on the lowest point."""
    from scipy.optimize import minimize_scalar

    def improves(position: float, move: float) -> bool:
        return error_at(position + move) < error_at(position) * (1 - resolution.fall)

    starts = (start + move for move in _RESTARTS)
    start = next((each for each in starts if math.isfinite(error_at(each))), start)
    if math.isinf(error_at(start)):
        return start
    move = _STRIDE if improves(start, _STRIDE) else -_STRIDE
    position, falling = start, False
    for stride in range(_MOST_STRIDES):
        falling = falling or improves(position, move)
        # A large k or lam lies on a plateau, which has to be crossed before the slope shows.
        level = stride < resolution.plateau and not improves(position + move, -move)
        if not (improves(position, move) or (level and not falling)):
            break
        position += move
    bounds = (position - _STRIDE, position + _STRIDE)
    if all(error_at(bound) == error_at(position) for bound in bounds):
        return position if falling else start

    def finite_error(x: float) -> float:
        """Where there is no prediction, it slopes towards the position that has one."""
        error = error_at(x)
        return error if math.isfinite(error) else error_at(position) * (2 + abs(x - position))

    found = minimize_scalar(
        finite_error, bounds=bounds, method="bounded", options={"xatol": resolution.position}
    )
    return min(position, float(found.x), key=error_at)


def _natural_size(cell: Cell, key: str) -> float:
    """A start for the search: a typical residual for k, and its pull on the fit for lam."""
    residual = cell.scale + math.sqrt(cell.covariance.quadratic(cell.delta) * cell.p / cell.n)
    if key == "k":
        return cell.scale if cell.penalty is None else residual
    pull = (cell.loss.score(residual) - cell.loss.score(-residual)) / 2
    return pull * math.sqrt(cell.covariance.diagonal.mean() / cell.n)


def _free_keys(cell: Cell, keys: Sequence[str]) -> list[str]:
    present = {"k": "k" in cell.loss.parameters, "lam": cell.penalty is not None}
    return [key for key in keys if present[key]]


def _penalised(cell: Cell, free: list[str]) -> Cell:
    """A cell of the kind that the search visits, whose λ is not zero even if this one's is."""
    return _at(cell, "lam", 1.0) if "lam" in free else cell


def _at(cell: Cell, key: str, value: float) -> Cell:
    if key == "lam":
        return dataclasses.replace(cell, lam=value)
    return dataclasses.replace(cell, loss=type(cell.loss)(**cell.loss.parameters | {key: value}))


def _value(cell: Cell, key: str) -> float:
    return cell.lam if key == "lam" else cell.loss.parameters[key]
