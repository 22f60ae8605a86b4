"""A concave penalty as machine code: its slope, or its value, at every coefficient."""

import functools
from typing import NamedTuple

import numpy as np
from numba import types
from numba.core import errors

from fastsim.errors import InputError
from fastsim.jit.binding import formula_type
from fastsim.jit.compiler import VECTOR, Interface, Routine, helper, in_place_kernel
from fastsim.jit.vectors import Vector
from fastsim.penalties.concave import ConcavePenalty

_ARGUMENTS = (types.boolean, types.float64, VECTOR, VECTOR)
_LOOP = Interface(types.int64, types.voidptr, *_ARGUMENTS)
_call = _LOOP.call
_PROBES = np.geomspace(1e-3, 1e3, 40)


class CompiledSlopes(NamedTuple):
    """The address of a penalty's loop, which is zero for none, and its parameters."""

    routine: int
    parameters: Vector


NO_SLOPES = CompiledSlopes(0, np.empty(0))


def compile_slopes(penalty: ConcavePenalty) -> CompiledSlopes:
    """Compile the penalty's class if it is new, and bind these parameters to it."""
    name = type(penalty).__name__
    try:
        address = _routine(type(penalty)).address  # type: ignore[arg-type]
    except errors.NumbaError as error:
        raise InputError(
            f"the penalty {name} cannot be compiled; its methods may use arithmetic, math and "
            f"NumPy functions of one number, and each other. Numba says: {error}"
        ) from error
    compiled = CompiledSlopes(address, np.array(list(penalty.parameters.values()), dtype=float))
    if not penalty.is_built_in():
        _slopes(*compiled, _PROBES, slopes := np.empty_like(_PROBES))
        if not np.allclose(slopes, [penalty.slope(size, 1.0) for size in _PROBES], 1e-9, 1e-13):
            raise InputError(
                f"the penalty {name} reads a value that has changed since it was compiled; run "
                "its class definition again, or make that value a field"
            )
    return compiled


@helper
def evaluate(penalty: CompiledSlopes, values: bool, lam: float, coef: Vector, out: Vector) -> None:
    """Fill `out` with the penalty's `values` at the sizes of these coefficients, or its slopes."""
    _call(penalty.routine, (penalty.parameters.ctypes, values, lam, coef, out))


def _loop(penalty: ConcavePenalty, values: bool, lam: float, coef: Vector, out: Vector) -> int:
    for j in range(coef.size):
        out[j] = penalty.value(abs(coef[j]), lam) if values else penalty.slope(abs(coef[j]), lam)
    return 0


@functools.cache
def _routine(kind: type[ConcavePenalty]) -> Routine:
    signature = types.int64(formula_type(kind), *_ARGUMENTS)
    return Routine(_loop, signature, cached=kind.is_built_in())


@in_place_kernel
def _slopes(routine: int, parameters: Vector, sizes: Vector, out: Vector) -> None:
    evaluate(CompiledSlopes(routine, parameters), False, 1.0, sizes, out)
