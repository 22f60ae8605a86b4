"""Calling one of the user's estimators on a data set, whatever it does or returns."""

import copy
import math
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fastsim.errors import InputError
from fastsim.jit.vectors import Table, Vector
from fastsim.model.arrays import as_numbers, require_finite
from fastsim.status import Status
from fastsim.study import Procedure
from fastsim.study.documents import Absent
from fastsim.study.samples import seed_generators, users_traceback


class Fitted(NamedTuple):
    """A fit to arrays. `columns` holds what a rule chose, and `messages` a text for some kinds."""

    coef: Vector
    intercept: float = math.nan
    status: int = Status.CONVERGED.value
    iterations: int = 0
    backward_error: float = math.nan
    columns: Mapping[str, float] = {}
    messages: Mapping[str, str] = {}


def call_procedure(
    procedure: Procedure, point: Mapping[str, Any], X: Table, y: Vector, seed: int, replication: int
) -> Fitted:
    """The procedure gets copies of the data. The caller has `borrowed_generators`."""
    arguments, words = procedure.arguments_at(point), seed_generators(seed, replication, 1)
    if procedure.takes_rng:
        arguments["rng"] = np.random.default_rng(words)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            if procedure.is_object:
                result = _configured(procedure.function, arguments)
                result.fit(X.copy(), y.copy())
            else:
                result = procedure.function(X.copy(), y.copy(), **arguments)
        except (Exception, SystemExit) as error:
            if isinstance(procedure.function, Absent):
                raise
            return _failed(X, users_traceback(error))
    try:
        fitted = _read(result, X.shape[1], procedure.is_object)
    except InputError as error:
        return _failed(X, f"{procedure.name} must give the {X.shape[1]} coefficients, but {error}")
    if not caught:
        return fitted
    return fitted._replace(
        messages={"warning": f"{caught[0].category.__name__}: {caught[0].message}"}
    )


def _configured(template: Any, parameters: Mapping[str, Any]) -> Any:
    """A copy, so that no fit starts from what another left behind."""
    model = copy.deepcopy(template)
    if parameters and hasattr(model, "set_params"):
        model.set_params(**parameters)
    else:
        for name, value in parameters.items():
            setattr(model, name, value)
    return model


def _read(result: Any, p: int, is_object: bool) -> Fitted:
    """Coefficients, or what holds them: a fitted object, or the result of `fastsim.fit`."""
    if hasattr(result, "coef_"):
        intercept = as_numbers("intercept_", getattr(result, "intercept_", math.nan)).ravel()
        return Fitted(_coefficients(result.coef_, p), intercept[0] if intercept.size else math.nan)
    if is_object:
        raise InputError("it has no coef_ after fit")
    if hasattr(result, "backward_error"):
        how = Status[result.status.upper()].value, result.iterations, result.backward_error
        return Fitted(_coefficients(result.coef, p), result.intercept, *how)
    return Fitted(_coefficients(result, p))


def _coefficients(values: Any, p: int) -> Vector:
    if values is None:
        raise InputError("it returned None")
    if isinstance(values, tuple) and any(np.ndim(item) for item in values):
        raise InputError(f"it returned a tuple of {len(values)} items")
    coef = as_numbers("its result", values)
    if coef.shape not in ((p,), (p, 1), (1, p)) and (coef.shape, p) != ((), 1):
        hint = " (leave out any intercept)" * (coef.size == p + 1)
        raise InputError(f"its result has shape {coef.shape}{hint}")
    require_finite("its result", coef)
    return coef.flatten()


def _failed(X: Table, reason: str) -> Fitted:
    coef = np.full(X.shape[1], math.nan)
    return Fitted(coef, status=Status.FAILED.value, messages={"failure": reason})
