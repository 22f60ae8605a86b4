"""The one interface to X: draw it, multiply by it, multiply by its transpose."""

from enum import IntEnum
from typing import NamedTuple

from numba.core import types

from fastsim.designs.metric import METRIC, Metric
from fastsim.jit import matrices
from fastsim.jit.compiler import MATRIX, VECTOR, Interface, lean, record_type
from fastsim.jit.matrices import MATRIX_VIEW, Matrix
from fastsim.jit.vectors import Table, Vector
from fastsim.sampling.streams import STREAM


class Draw(NamedTuple):
    """The memory of one random Z. Each kind of design lays out `wide` and `tall` in its own way.

    `wide` holds rows of length p and `tall` rows of length n; `revealed` counts a lazy design's
    known directions on those two sides.
    """

    sampler: int
    entries_df: float
    capacity: int
    stream: Vector
    revealed: Vector
    wide: Vector
    tall: Vector
    scratch: Table


class Design(NamedTuple):
    """An n × p matrix X whose rows have the covariance `metric`.

    `matrix` holds X itself once it is written out, and may be empty before. A solver that takes
    both products `panel` rows at a time reads a large X from memory once, not twice.
    """

    routine: int
    n: int
    p: int
    panel: int
    metric: Metric
    matrix: Matrix
    draw: Draw


class Request(IntEnum):
    """What a design's routine does."""

    DRAW = 0
    MULTIPLY = 1
    MULTIPLY_TRANSPOSED = 2


DRAW = record_type(
    Draw, stream=STREAM, revealed=types.int64[::1], wide=VECTOR, tall=VECTOR, scratch=MATRIX
)
DESIGN = record_type(Design, metric=METRIC, matrix=MATRIX_VIEW, draw=DRAW)
PRODUCTS = Interface(types.int64, DESIGN, types.int64, types.int64, VECTOR, VECTOR)
_call = PRODUCTS.call


@lean
def draw_afresh(design: Design) -> None:
    """Begin a new X from the design's stream."""
    _call(design.routine, (design, Request.DRAW.value, 0, design.draw.wide, design.draw.tall))


@lean
def multiply(design: Design, x: Vector, out: Vector, first: int = 0) -> None:
    """out = Xx; or a panel of it, from row `first` on. Panels are taken in order."""
    _call(design.routine, (design, Request.MULTIPLY.value, first, x, out))


@lean
def multiply_transposed(design: Design, x: Vector, out: Vector, first: int = 0) -> None:
    """out = Xᵀx. Given a panel of x, from row `first` on, out is ready after the last panel."""
    _call(design.routine, (design, Request.MULTIPLY_TRANSPOSED.value, first, x, out))


@PRODUCTS.routine
def explicit(design: Design, request: int, first: int, x: Vector, out: Vector) -> int:
    """Float64 products with `design.matrix`."""
    flipped = design.matrix.flipped != (request == Request.MULTIPLY_TRANSPOSED.value)
    matrices.multiply(Matrix(design.matrix.data, flipped), 1.0, x, out)
    return 0
