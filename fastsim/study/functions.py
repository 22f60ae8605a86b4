"""The user's own estimators and data: Python functions, whose keyword arguments may be grids."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastsim.errors import InputError
from fastsim.study.values import Numbers, is_list, refusal, show, sweep, swept


class Sample(NamedTuple):
    """One data set, with its true coefficients.

    Errors are measured in the norm of `covariance`: a p × p matrix, a vector of variances, or None
    for XᵀX/n.
    """

    X: ArrayLike
    y: ArrayLike
    beta: ArrayLike
    covariance: ArrayLike | None = None


class UserFunction:
    """A function with keyword arguments. A list of numbers or of words is a grid."""

    def __init__(self, function: Any, arguments: Mapping[str, Any]) -> None:
        self.function = function
        self.arguments = {key: _argument(key, arguments[key]) for key in sorted(arguments)}

    @property
    def name(self) -> str:
        """What its author calls it."""
        return str(getattr(self.function, "__name__", type(self.function).__name__))

    def settings(self) -> dict[str, Any]:
        """The grids, whose keys become columns of the results."""
        return swept(self.arguments)

    def plain_arguments(self) -> dict[str, Any]:
        """The arguments that a store can hold: grids, numbers and words."""
        plain = tuple | str | bool | int | float
        return {key: value for key, value in self.arguments.items() if isinstance(value, plain)}

    def arguments_at(self, point: Mapping[str, Any]) -> dict[str, Any]:
        """The keyword arguments of one call."""
        return {key: point.get(key, value) for key, value in self.arguments.items()}

    def __repr__(self) -> str:
        arguments = "".join(f", {key}={show(value)}" for key, value in self.arguments.items())
        return f"{type(self).__name__}({self.name}{arguments})"

    def _check_call(self, *leading: str, **more: Any) -> None:
        signature = _signature(self.function)
        try:
            if signature:
                signature.bind(*leading, **self.arguments, **more)
        except TypeError as error:
            call = ", ".join([*leading, *(f"{key}=…" for key in {**self.arguments, **more})])
            raise InputError(f"cannot call {self.name}({call}): {error}") from None


class Procedure(UserFunction):
    """An estimator of your own: `function(X, y, **arguments)` returns the p coefficients.

    A function that names `rng` gets a NumPy generator for it. In place of a function, give an
    object with `fit` and then `coef_`; the arguments are set as its parameters.
    """

    def __init__(self, function: Any, /, **arguments: Any) -> None:
        super().__init__(function, arguments)
        self.is_object = hasattr(function, "fit") and not inspect.ismodule(function)
        if inspect.isclass(function):
            raise InputError(f"{self.name} is a class; pass an object, such as {self.name}()")
        if not (self.is_object or callable(function)):
            raise refusal("a procedure", function, "a function, or an object with fit and coef_")
        if "rng" in arguments:
            raise InputError("rng is supplied afresh for each replication; leave it out here")
        signature = None if self.is_object else _signature(function)
        self.takes_rng = signature is not None and "rng" in signature.parameters
        if self.is_object:
            self._check_parameters()
        else:
            self._check_call("X", "y", **({"rng": None} if self.takes_rng else {}))

    def _check_parameters(self) -> None:
        known = getattr(self.function, "get_params", lambda: vars(self.function))
        if self.arguments and (unknown := [key for key in self.arguments if key not in known()]):
            raise InputError(f"{self.name} has no parameter {unknown[0]}")


class Data(UserFunction):
    """Data of your own: `draw(rng, **arguments)` returns a `Sample`, using only that generator."""

    def __init__(self, draw: Callable[..., Sample], /, **arguments: Any) -> None:
        super().__init__(draw, arguments)
        if not callable(draw):
            raise refusal("draw", draw, "a function that returns a fastsim.Sample")
        self._check_call("rng")


def _signature(function: Any) -> inspect.Signature | None:
    try:
        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    except TypeError, ValueError:  # Some compiled functions do not show theirs.
        return None


def _argument(key: str, value: Any) -> Any:
    """A table, a mapping or any other object is passed as it is."""
    if isinstance(value, np.generic):
        return value.item()
    if not is_list(value) or getattr(value, "ndim", 1) > 1:
        return value
    items = [item.item() if isinstance(item, np.generic) else item for item in value]
    if not any(all(isinstance(item, kind) for item in items) for kind in (Real, str)):
        raise refusal(
            key, value, "a grid of numbers or of words; pass any other list by functools.partial"
        )
    for item in items:
        if isinstance(item, float):
            Numbers().one(key, item)
    return sweep(key, items, lambda item: item)
