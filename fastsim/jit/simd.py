"""Explicit 64-byte registers, which LLVM splits to fit narrower machines.

Products with the design are too short and too hot to leave to the auto-vectoriser.
"""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WHOLE_REGISTERS = '"prefer-vector-width"="512"'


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
    entries = ir.VectorType(data.type.pointee, _register_for(array_type).lanes)
    return builder.bitcast(builder.gep(data, [index]), entries.as_pointer())


def _register_for(array_type: Any) -> Register:
    """Small integers are a compact way to store float32 values."""
    is_integer = isinstance(array_type.dtype, types.Integer)
    return Register(types.float32 if is_integer else array_type.dtype)


def _shuffle(builder: Any, vector: Any, lanes: Any, other: Any = None) -> Any:
    """The listed lanes of the vector, followed by those of `other` or by zeros."""
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, other or ir.Constant(vector.type, None), mask)


@intrinsic
def prefer_whole_registers(typing_context: Any) -> Any:
    """Let the calling function's loops use 64 bytes where LLVM's default for the chip is 32."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # llvmlite's own `add` knows no attributes that take a value.
        builder.function.attributes.update({WHOLE_REGISTERS})

    return types.void(), generate


@intrinsic
def lanes(typing_context: Any, array: Any) -> Any:
    """How many of the array's entries fill a register."""
    count = Register(array.dtype).lanes
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """The register that starts at array[index]."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        entries = builder.load(_address(context, builder, array, *values), align=1)
        floats = context.get_value_type(signature.return_type)
        return entries if entries.type == floats else builder.sitofp(entries, floats)

    return _register_for(array)(array, types.intp), generate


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
def totals(typing_context: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """The sum of the lanes of each of four registers, which share the shuffles."""

    def fold(builder: Any, x: Any, y: Any, run: int) -> Any:
        """Halve each run of lanes, of x and then of y."""
        lower = [lane for lane in range(2 * x.type.count) if lane % run < run // 2]
        upper = [lane + run // 2 for lane in lower]
        return builder.fadd(_shuffle(builder, x, lower, y), _shuffle(builder, x, upper, y))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second = (fold(builder, values[k], values[k + 1], a.lanes) for k in (0, 2))
        sums, run = fold(builder, first, second, a.lanes // 2), a.lanes // 4
        while run := run // 2:
            sums = builder.fadd(sums, _shuffle(builder, sums, [k ^ run for k in range(a.lanes)]))
        firsts = (cgutils.int32_t(k * a.lanes // 4) for k in range(4))
        lanes = [builder.extract_element(sums, place) for place in firsts]
        return context.make_tuple(builder, signature.return_type, lanes)

    return types.UniTuple(a.dtype, 4)(a, b, c, d), generate


def shuffler(lanes: Sequence[int]) -> Any:
    """A function that picks these lanes of a register; one past its last is zero."""

    @intrinsic
    def shuffle(typing_context: Any, register: Any) -> Any:
        return register(register), lambda _, builder, __, values: _shuffle(
            builder, values[0], lanes
        )

    return shuffle
