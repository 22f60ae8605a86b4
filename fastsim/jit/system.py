"""Raw memory, the clock and Fortran calls, for code that may not allocate."""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

_BYTES = cgutils.voidptr_t


def _data(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return builder.bitcast(context.make_array(array_type)(context, builder, array).data, _BYTES)


@intrinsic
def view(typing_context: Any, array: Any, shape: Any, dtype: Any) -> Any:
    """The memory at the start of an array, as a C-ordered array of this shape and type."""
    sizes = shape if isinstance(shape, types.BaseTuple) else [shape]
    result = types.Array(dtype.dtype, len(sizes), "C")

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = cgutils.unpack_tuple(builder, values[1]) if sizes is shape else [values[1]]
        itemsize = context.get_constant(types.intp, result.dtype.bitwidth // 8)
        strides = [itemsize]
        for size in given[:0:-1]:
            strides.insert(0, builder.mul(strides[0], size))
        out = context.make_array(result)(context, builder)
        data = builder.bitcast(_data(context, builder, array, values[0]), out.data.type)
        context.populate_array(
            out, data=data, shape=given, strides=strides, itemsize=itemsize, meminfo=None
        )
        return out._getvalue()

    return result(array, shape, dtype), generate


@intrinsic
def clock(typing_context: Any) -> Any:
    """The time in nanoseconds, from C11's `timespec_get`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole, int32 = ir.IntType(64), cgutils.int32_t
        time = cgutils.alloca_once(builder, whole, size=2)
        shape = ir.FunctionType(int32, [whole.as_pointer(), int32])
        function = cgutils.get_or_insert_function(builder.module, shape, "timespec_get")
        builder.call(function, [time, int32(1)])
        # Nanoseconds are a C long, which on Windows leaves the upper half unset.
        nanoseconds = builder.and_(builder.load(builder.gep(time, [int32(1)])), whole(2**31 - 1))
        return builder.add(builder.mul(builder.load(time), whole(10**9)), nanoseconds)

    return types.int64(), generate


def fortran(library: str, name: str) -> Any:
    """A routine of SciPy's BLAS or LAPACK, called with one tuple of numbers and arrays.

    Characters are passed by their code. The call returns its last integer, LAPACK's `info`.
    """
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
