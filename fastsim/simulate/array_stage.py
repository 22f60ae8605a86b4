"""The cells that are fitted to arrays: users' estimators and data, rules, and concave penalties."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import CancelledError
from contextlib import nullcontext
from functools import cache

import numpy as np

from fastsim.fitting.arguments import checked_objective
from fastsim.fitting.arrays import FULL, Solution
from fastsim.fitting.selection import choose
from fastsim.fitting.single import Centred, solve_single
from fastsim.jit.stopwatch import working_seconds
from fastsim.jit.vectors import Table, Vector
from fastsim.metrics import BY_COORDINATE, Solved
from fastsim.metrics.compiled import measure
from fastsim.penalties import ConcavePenalty
from fastsim.simulate.data_sets import Drawn, ModelDraws, UsersDraws
from fastsim.simulate.plan import dense_form
from fastsim.simulate.procedures import Fitted, call_procedure
from fastsim.simulate.tally import Tally
from fastsim.status import Status
from fastsim.study import AnyCell, Cell, Estimator, Model, Procedure, Study
from fastsim.study.samples import borrowed_generators

Fitter = Callable[[Drawn, int], Fitted]

# The share of y below which a fit to arrays cannot be checked.
_ROUNDING = 1e-13


class ArrayStage:
    """All the cells at one model point are fitted to one draw of its data."""

    def __init__(self, study: Study, indices: list[int], wanted: Vector) -> None:
        self._study, self._wanted = study, wanted
        self._fitter = cache(self._new_fitter)
        designs: dict[Hashable, dict[Hashable, list[int]]] = defaultdict(lambda: defaultdict(list))
        for index in indices:
            cell = study.cells[index]
            form = dense_form(cell.model) if isinstance(cell.model, Model) else None
            designs[form][cell.model_point].append(index)
        self._groups = [self._group(list(points.values())) for points in designs.values()]

    def run(self, numbers: range, tally: Tally, cancelled: Vector) -> None:
        """Fill in these replications."""
        before = working_seconds()
        with borrowed_generators() if self._study.code else nullcontext():
            for row, index, drawn, fitted in self.fits(numbers):
                if cancelled[0]:
                    raise CancelledError
                self._record(tally, index, row, drawn, fitted)
                tally.add_messages(index, numbers[row], fitted.messages)
                now = working_seconds()
                tally.seconds[index] += now - before
                before = now

    def fits(self, numbers: range) -> Iterator[tuple[int, int, Drawn, Fitted]]:
        """Each fit, with its row, its cell's index and its data."""
        for source, points in self._groups:
            cells = [self._study.cells[indices[0]] for indices in points]
            for row, place, drawn in source.draws(cells, numbers):
                for index in points[place]:
                    yield row, index, drawn, self._fitter(index)(drawn, numbers[row])

    def _group(self, points: list[list[int]]) -> tuple[ModelDraws | UsersDraws, list[list[int]]]:
        model, seed = self._study.cells[points[0][0]].model, self._study.seed
        return ModelDraws(model, seed) if isinstance(model, Model) else UsersDraws(seed), points

    def _new_fitter(self, index: int) -> Fitter:
        cell, seed = self._study.cells[index], self._study.seed
        if isinstance(method := cell.method, Procedure):
            return lambda data, number: call_procedure(method, cell.point, *data[:2], seed, number)
        return _BuiltIn(cell, method, self._study.tol)

    def _record(self, tally: Tally, index: int, row: int, drawn: Drawn, fitted: Fitted) -> None:
        cell, values = self._study.cells[index], tally.values[index, row]
        error = fitted.coef - drawn.beta
        solved = Solved(
            coef=fitted.coef - cell.center,
            truth=drawn.beta - cell.center,
            error=error,
            intercept=float(fitted.intercept),
            prediction_error=float(drawn.errors(error[None])[0]),
            noise_energy=float(drawn.noise @ drawn.noise) / len(drawn.y),
            backward_error=float(fitted.backward_error),
            iterations=int(fitted.iterations),
            status=int(fitted.status),
        )
        failed = fitted.status == Status.FAILED
        measure(solved, self._wanted & ~(failed & BY_COORDINATE), values)
        for name, value in fitted.columns.items():
            tally.extras[name][index, row] = value
        if "coefficients" in tally.extras:
            tally.extras["coefficients"][index, row, : cell.p] = fitted.coef


class _BuiltIn:
    """A built-in estimator's `Fitter`. Only the oracle is shown more of the data than X and y."""

    def __init__(self, cell: AnyCell, method: Estimator, tol: float) -> None:
        self._cell, self._tol = cell, tol
        self._accuracy = FULL._replace(tol=min(FULL.tol, tol / 100))
        if isinstance(cell, Cell):
            fixed = cell.loss, cell.penalty, cell.lam if cell.penalty else None
            self._method = Estimator(*fixed, solver=cell.solver, intercept=cell.intercept)
            self._lams: list[float] | None = [cell.lam]
        else:
            self._method, self._lams = method.at(cell.point), cell.lams
        self._moved = bool(cell.center.any())

    def __call__(self, drawn: Drawn, replication: int) -> Fitted:
        cell, X = self._cell, drawn.X
        y = drawn.y - X @ cell.center if self._moved else drawn.y
        if cell.intercept:
            centred = (
                Centred.of(X, y) if drawn.with_ones is None else Centred.as_is(drawn.with_ones, y)
            )
            found, columns = self._solve(centred.X, centred.y, centred.offsets, drawn)
            centred.restored(found)
        else:
            found, columns = self._solve(X, y, 0.0, drawn)
        coef, intercept = found.coef[: cell.p] + cell.center, found.coef[cell.p :]
        status = found.status or (Status.STALLED if self._is_blurred(drawn, coef) else 0)
        how = status, found.iterations, found.backward_error
        return Fitted(coef, intercept[0] if cell.intercept else math.nan, *how, columns)

    def _solve(
        self, X: Table, y: Vector, offsets: Vector | float, drawn: Drawn
    ) -> tuple[Solution, dict[str, float]]:
        method, lams = self._method, self._lams
        if lams and not (method.select or isinstance(method.penalty, ConcavePenalty)):
            lam = lams[0] if method.penalty else None
            objective = checked_objective(method.loss, method.penalty, lam, method.intercept)
            return solve_single(X, y, objective, str(method.solver), self._accuracy, offsets), {}
        delta = drawn.beta - self._cell.center
        oracle = (lambda coefs: drawn.errors(coefs - delta)) if method.select == "oracle" else None
        choice = choose(X, y, method, lams, self._accuracy, offsets, oracle=oracle)
        values = choice.point | {"lam": choice.lam}
        if isinstance(method.lam_tilde, tuple) and lams:
            values["lam_tilde"] = method.lam_tilde[lams.index(choice.lam)]
        columns = {f"chosen_{key}": values[key] for key in method.chosen_keys}
        return choice.solution, columns | {"lam_position": choice.position} if not lams else columns

    def _is_blurred(self, drawn: Drawn, coef: Vector) -> bool:
        """Whether a far larger signal has cost y digits of the noise that the risk needs."""
        if not isinstance(drawn.model, Model):
            return False
        error, size = drawn.errors((coef - drawn.beta)[None])[0], np.median(np.abs(drawn.y))
        return bool(_ROUNDING * size > self._tol * math.sqrt(error))
