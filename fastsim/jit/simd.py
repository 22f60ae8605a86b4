"""Explicit 64-byte registers, which LLVM splits to fit narrower machines.

Products with the design are too short and too hot to leave to the auto-vectoriser.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model


class Register(types.Type):
    """64 bytes of one floating-point type."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.lanes = 512 // dtype.bitwidth
        super().__init__(f"Register({dtype})")


@register_model(Register)
class _RegisterModel(models.PrimitiveModel):
    def __init__(self, manager: Any, register: Register) -> None:
        lane = manager.lookup(register.dtype).get_value_type()
        super().__init__(manager, register, ir.VectorType(lane, register.lanes))


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    register = context.get_value_type(Register(array_type.dtype))
    return builder.bitcast(builder.gep(data, [index]), register.as_pointer())


def _shuffle(builder: Any, vector: Any, lanes: Any) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, mask)


@intrinsic
def lanes(typing_context: Any, array: Any) -> Any:
    """How many of the array's entries fill a register."""
    count = Register(array.dtype).lanes
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """The register that starts at array[index]."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return Register(array.dtype)(array, types.intp), generate


@intrinsic
def store(typing_context: Any, array: Any, index: Any, register: Any) -> Any:
    """Write a register from array[index] on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, register), generate


@intrinsic
def splat(typing_context: Any, array: Any, value: Any) -> Any:
    """A register of the array's type with `value` in every lane."""
    register = Register(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        empty = ir.Constant(context.get_value_type(register), ir.Undefined)
        first = builder.insert_element(empty, values[1], cgutils.int32_t(0))
        return _shuffle(builder, first, [0] * register.lanes)

    return register(array, array.dtype), generate


@intrinsic
def fma(typing_context: Any, x: Any, y: Any, z: Any) -> Any:
    """x·y + z."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        product = builder.fmul(values[0], values[1], flags=["contract"])
        return builder.fadd(product, values[2], flags=["contract"])

    return x(x, y, z), generate


@intrinsic
def total(typing_context: Any, register: Any) -> Any:
    """The sum of the lanes, by halving."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, half = values[0], register.lanes // 2
        while half:
            lower, upper = range(half), range(half, 2 * half)
            vector = builder.fadd(*(_shuffle(builder, vector, part) for part in (lower, upper)))
            half //= 2
        lane = builder.extract_element(vector, cgutils.int32_t(0))
        return context.cast(builder, lane, register.dtype, types.float64)

    return types.float64(register), generate
