"""Lets compiled code use a loss object as Python does: `loss.score(t)`, `self.k`.

To Numba a loss is a pointer to its parameters, typed by its class.
"""

import dataclasses
import functools
import inspect
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import (
    intrinsic,
    models,
    overload,
    overload_attribute,
    overload_method,
    register_model,
)

from fastsim.jit.compiler import IN_ORDER, INLINED, NO_ALLOCATION, inlined
from fastsim.jit.elementary import exp64, expm1_64, log64
from fastsim.losses import functions
from fastsim.losses.base import Loss

_compilable = functools.cache(inlined)


class LossType(types.Type):
    """The Numba type of the instances of one loss class."""

    def __init__(self, loss_class: type[Loss]) -> None:
        self.loss_class = loss_class
        # A notebook can redefine a class under the same name, and must then get new code.
        suffix = "" if loss_class.is_built_in() else f"@{id(loss_class)}"
        super().__init__(f"{loss_class.__name__}{suffix}")


@register_model(LossType)
class _LossModel(models.PrimitiveModel):
    def __init__(self, manager: Any, loss_type: LossType) -> None:
        super().__init__(manager, loss_type, ir.DoubleType().as_pointer())


def loss_type(loss_class: type[Loss]) -> LossType:
    """The class's Numba type, with its fields, constants and methods made known to Numba."""
    for name in _field_names(loss_class):
        _expose_number(name)
    for name, member in inspect.getmembers(loss_class):
        if inspect.isfunction(member) and not name.startswith("__"):
            _expose_method(name)
        elif isinstance(member, int | float):
            _expose_number(name)
    return LossType(loss_class)


def _field_names(loss_class: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(loss_class)]


@intrinsic
def _parameter(typing_context: Any, loss: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        load = builder.load(builder.gep(values[0], [values[1]]))
        # Otherwise any store might change the parameter, and loops would not vectorise.
        load.set_metadata("invariant.load", builder.module.add_metadata([]))
        return load

    return types.float64(loss, types.intp), generate


@functools.cache
def _expose_number(name: str) -> None:
    @overload_attribute(LossType, name, jit_options=NO_ALLOCATION, strict=False)
    def attribute(loss: Any) -> Any:
        fields = _field_names(loss.loss_class)
        if name in fields:
            index = fields.index(name)
            return lambda loss: _parameter(loss, index)
        constant = getattr(loss.loss_class, name, None)
        return (lambda loss: constant) if isinstance(constant, int | float) else None


@functools.cache
def _expose_method(name: str) -> None:
    @overload_method(LossType, name, jit_options=INLINED, strict=False)
    def method(loss: Any, *arguments: Any) -> Any:
        member = getattr(loss.loss_class, name, None)
        if not inspect.isfunction(member):
            return None
        body = _compilable(member)
        return lambda loss, *arguments: body(loss, *arguments)


@overload(functions.tanh, jit_options=IN_ORDER, strict=False)
def _tanh(x: Any) -> Any:
    def tanh(x: float) -> float:
        grown = expm1_64(2 * x)
        return grown / (grown + 2)

    return tanh


@overload(functions.signed_power, jit_options=IN_ORDER, strict=False)
def _signed_power(x: Any, exponent: Any) -> Any:
    def signed_power(x: float, exponent: float) -> float:
        return x * exp64((exponent - 1) * log64(max(abs(x), 1e-300)))

    return signed_power
