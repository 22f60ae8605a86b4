"""Lets compiled code use a loss or a penalty as Python does: `loss.score(t)`, `self.k`.

To Numba such a formula is a pointer to its parameters, typed by its class.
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
    overload_attribute,
    overload_method,
    register_model,
)

from fastsim.jit.compiler import INLINED, NO_ALLOCATION, inlined

_compilable = functools.cache(inlined)


class FormulaType(types.Type):
    """The Numba type of the instances of one class."""

    def __init__(self, kind: Any) -> None:
        self.kind = kind
        # A notebook can redefine a class under the same name, and must then get new code.
        suffix = "" if kind.is_built_in() else f"@{id(kind)}"
        super().__init__(f"{kind.__name__}{suffix}")


@register_model(FormulaType)
class _FormulaModel(models.PrimitiveModel):
    def __init__(self, manager: Any, formula_type: FormulaType) -> None:
        super().__init__(manager, formula_type, ir.DoubleType().as_pointer())


def formula_type(kind: Any) -> FormulaType:
    """The class's Numba type, with its fields, constants and methods made known to Numba."""
    for name in _field_names(kind):
        _expose_number(name)
    for name, member in inspect.getmembers(kind):
        if inspect.isfunction(member) and not name.startswith("__"):
            _expose_method(name)
        elif isinstance(member, int | float):
            _expose_number(name)
    return FormulaType(kind)


def _field_names(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


@intrinsic
def _parameter(typing_context: Any, formula: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        load = builder.load(builder.gep(values[0], [values[1]]))
        # Otherwise any store might change the parameter, and loops would not vectorise.
        load.set_metadata("invariant.load", builder.module.add_metadata([]))
        return load

    return types.float64(formula, types.intp), generate


@functools.cache
def _expose_number(name: str) -> None:
    @overload_attribute(FormulaType, name, jit_options=NO_ALLOCATION, strict=False)
    def attribute(formula: Any) -> Any:
        fields = _field_names(formula.kind)
        if name in fields:
            index = fields.index(name)
            return lambda formula: _parameter(formula, index)
        constant = getattr(formula.kind, name, None)
        return (lambda formula: constant) if isinstance(constant, int | float) else None


@functools.cache
def _expose_method(name: str) -> None:
    @overload_method(FormulaType, name, jit_options=INLINED, strict=False)
    def method(formula: Any, *arguments: Any) -> Any:
        member = getattr(formula.kind, name, None)
        if not inspect.isfunction(member):
            return None
        body = _compilable(member)
        return lambda formula, *arguments: body(formula, *arguments)
