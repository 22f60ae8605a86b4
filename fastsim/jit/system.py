"""Raw memory, the clock and Fortran calls, for code that may not allocate."""

import ctypes
import sys
import time
from typing import Any

import scipy
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from fastsim.errors import FastsimError

_BYTES = cgutils.voidptr_t


def _data(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return builder.bitcast(context.make_array(array_type)(context, builder, array).data, _BYTES)


def _array_at(context: Any, builder: Any, array_type: Any, data: Any, shape: list[Any]) -> Any:
    entry = context.get_data_type(array_type.dtype)
    itemsize = context.get_constant(types.intp, context.get_abi_sizeof(entry))
    strides = [itemsize]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    out = context.make_array(array_type)(context, builder)
    data = builder.bitcast(data, out.data.type)
    context.populate_array(
        out, data=data, shape=shape, strides=strides, itemsize=itemsize, meminfo=None
    )
    return out._getvalue()


@intrinsic
def view(typing_context: Any, array: Any, shape: Any, dtype: Any) -> Any:
    """The memory at the start of an array, as a C-ordered array of this shape and type."""
    sizes = shape if isinstance(shape, types.BaseTuple) else [shape]
    result = types.Array(dtype.dtype, len(sizes), "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = cgutils.unpack_tuple(builder, values[1]) if sizes is shape else [values[1]]
        return _array_at(context, builder, result, _data(context, builder, array, values[0]), given)

    return result(array, shape, dtype), generate


def row_namer(names: Any) -> Any:
    """A function of a table and a size, which gives its rows the `names` of a NamedTuple class."""

    @intrinsic
    def name_rows(typing_context: Any, table: Any, size: Any) -> Any:
        row = types.Array(table.dtype, 1, "C")
        result = types.NamedUniTuple(row, len(names._fields), names)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            whole = context.make_array(table)(context, builder, values[0])
            rows, start = [], whole.data
            for _ in names._fields:
                rows.append(_array_at(context, builder, row, start, [values[1]]))
                start = builder.gep(start, [builder.extract_value(whole.shape, 1)])
            return context.make_tuple(builder, result, rows)

        return result(table, types.intp), generate

    return name_rows


if sys.platform == "win32":
    _ticks = ctypes.c_int64()
    ctypes.windll.kernel32.QueryPerformanceFrequency(ctypes.byref(_ticks))
    _counter = ctypes.cast(ctypes.windll.kernel32.QueryPerformanceCounter, ctypes.c_void_p)
    binding.add_symbol("QueryPerformanceCounter", _counter.value)
    TICK_SECONDS = 1 / _ticks.value
else:
    TICK_SECONDS = 1e-9


@intrinsic
def clock(typing_context: Any) -> Any:
    """The ticks of a clock that never goes back, each of `TICK_SECONDS`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole, int32 = ir.IntType(64), cgutils.int32_t
        slots = cgutils.alloca_once(builder, whole, size=2)

        def call(name: str, *arguments: Any) -> None:
            shape = ir.FunctionType(int32, [each.type for each in arguments])
            builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)

        if sys.platform == "win32":
            call("QueryPerformanceCounter", slots)
            return builder.load(slots)
        call("clock_gettime", int32(time.CLOCK_MONOTONIC), slots)
        nanoseconds = builder.load(builder.gep(slots, [int32(1)]))
        return builder.add(builder.mul(builder.load(slots), whole(10**9)), nanoseconds)

    return types.int64(), generate


def fortran(library: str, name: str) -> Any:
    """A routine of SciPy's BLAS or LAPACK, called with one tuple of numbers and arrays.

    Characters are passed by their code. The call returns its last integer, LAPACK's `info`.
    """
    if scipy.show_config("dicts")["Build Dependencies"]["blas"].get("cython blas ilp64"):
        raise FastsimError(
            "this SciPy passes 64-bit integers to BLAS, and fastsim needs the usual 32-bit ones: "
            "install SciPy from PyPI or conda-forge"
        )
    symbol = f"fastsim_{name}"
    binding.add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))

    @intrinsic
    def call(typing_context: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            references, integers = [], []
            for kind, value in zip(arguments, cgutils.unpack_tuple(builder, *values), strict=True):
                if isinstance(kind, types.Array):
                    references.append(_data(context, builder, kind, value))
                    continue
                if isinstance(kind, types.Integer):
                    value = context.cast(builder, value, kind, types.int32)
                slot = cgutils.alloca_once_value(builder, value)
                references.append(builder.bitcast(slot, _BYTES))
                if isinstance(kind, types.Integer):
                    integers.append(slot)
            shape = ir.FunctionType(ir.VoidType(), [_BYTES] * len(references))
            builder.call(cgutils.get_or_insert_function(builder.module, shape, symbol), references)
            return builder.load(integers[-1])

        return types.int32(arguments), generate

    return call
