"""Loops over vectors. Array expressions would allocate, and take far longer to compile."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from fastsim.jit.compiler import helper
from fastsim.jit.simd import prefer_whole_registers

Vector = NDArray[Any]
Table = NDArray[Any]

LANES = 16
_MARGIN = 1024


def aligned(shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Unset memory that starts on a cache line, well apart from any other array.

    A vectorised loop falls back to scalar code, which sums in another order, when its arrays lie
    close together. The margins keep results independent of where the allocator puts them.
    """
    size = math.prod(shape if isinstance(shape, tuple) else (shape,)) * np.dtype(dtype).itemsize
    memory = np.empty(size + 2 * _MARGIN, dtype=np.uint8)
    start = _MARGIN - memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def record_dtype(**fields: Any) -> np.dtype:
    """The type of a record with named fields, which compiled code can update in place."""
    return np.dtype(list(fields.items()), align=True)


@helper
def padded(size: int) -> int:
    """The size rounded up to whole SIMD registers."""
    return (size + LANES - 1) // LANES * LANES


@helper
def dot(x: Vector, y: Vector) -> float:
    """xᵀy."""
    prefer_whole_registers()
    total = 0.0
    for i in range(x.size):
        total += x[i] * y[i]
    return total


@helper
def weighted_squares(x: Vector, weights: Vector) -> float:
    """Σ weightᵢ·xᵢ², over as many entries as there are weights."""
    prefer_whole_registers()
    total = 0.0
    for i in range(weights.size):
        total += weights[i] * x[i] * x[i]
    return total


@helper
def multiply_each(out: Vector, factors: Vector, x: Vector) -> None:
    """outᵢ = factorᵢ·xᵢ."""
    prefer_whole_registers()
    for i in range(out.size):
        out[i] = factors[i] * x[i]


@helper
def sum_of(x: Vector) -> float:
    """Σx."""
    total = 0.0
    for i in range(x.size):
        total += x[i]
    return total


@helper
def fill(out: Vector, value: float) -> None:
    """out = value."""
    for i in range(out.size):
        out[i] = value


@helper
def assign(out: Vector, factor: float, x: Vector) -> None:
    """out = factor·x."""
    prefer_whole_registers()
    for i in range(out.size):
        out[i] = factor * x[i]


@helper
def add(out: Vector, factor: float, x: Vector) -> None:
    """out += factor·x."""
    prefer_whole_registers()
    for i in range(out.size):
        out[i] += factor * x[i]


@helper
def blend(out: Vector, keep: float, factor: float, x: Vector) -> None:
    """out = keep·out + factor·x."""
    prefer_whole_registers()
    for i in range(out.size):
        out[i] = keep * out[i] + factor * x[i]


@helper
def combine(out: Vector, a: float, x: Vector, b: float, y: Vector) -> None:
    """out = a·x + b·y. If out were x or y, the loop would not vectorise."""
    prefer_whole_registers()
    for i in range(out.size):
        out[i] = a * x[i] + b * y[i]


@helper
def extremes(x: Vector) -> tuple[float, float]:
    """The least and the largest entry."""
    least = most = x[0]
    for i in range(x.size):
        least, most = min(least, x[i]), max(most, x[i])
    return least, most


@helper
def level_exceeded_by(x: Vector, count: int) -> float:
    """A positive level that at most `count` of the |x| exceed, within 7% of the least such."""
    bits: Any = np.int64(0)  # Positive floats are in the order of their bits.
    for place in range(62, 47, -1):
        trial: Any = np.int64(bits | (1 << place))
        bits = trial if count_above(x, trial.view(np.float64)) > count else bits
    return max(np.int64(bits + (1 << 48)).view(np.float64), 1e-150)


@helper
def count_above(x: Vector, level: float) -> int:
    """How many of the |x| exceed the level."""
    count = 0
    for i in range(x.size):
        count += abs(x[i]) > level
    return count


@helper
def typical_size(x: Vector, share: float) -> float:
    """Roughly the size that this share of the non-zero |x| exceed, which no outlier can move."""
    sample = x[:: 2 * (x.size // 2000) + 1]
    count = count_above(sample, 0.0) if x.size > 10_000 else 0
    if count > 100:
        return level_exceeded_by(sample, int(share * count))
    return level_exceeded_by(x, int(share * count_above(x, 0.0)))
