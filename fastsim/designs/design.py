"""The one interface to X: draw it, multiply by it, multiply by its transpose."""

from enum import IntEnum
from typing import NamedTuple

from numba.core import types

from fastsim.designs.metric import METRIC, Metric
from fastsim.jit import matrices
from fastsim.jit.compiler import MATRIX, VECTOR, Interface, lean, ordered, record_type
from fastsim.jit.matrices import MATRIX_VIEW, Matrix
from fastsim.jit.vectors import Table, Vector
from fastsim.sampling.streams import STREAM


class Draw(NamedTuple):
    """The memory of one random Z. Each kind of design lays out `wide` and `tall` in its own way.

    `wide` holds rows of length p and `tall` rows of length n; `revealed` counts a lazy design's
    known directions on those two sides, and is a dense one's list of rows to visit. A solver that
    takes both products `panel` rows at a time reads a large X from memory once, not twice, but may
    get them only to the relative error `roughness`. A triangular design shows only one panel.
    """

    sampler: int
    entries_df: float
    capacity: int
    panel: int
    roughness: float
    stream: Vector
    revealed: Vector
    wide: Vector
    tall: Vector
    scratch: Table


class Design(NamedTuple):
    """An n × p matrix X whose rows have the covariance `metric`.

    `matrix` holds X itself once it is written out, and may be empty before.
    """

    routine: int
    n: int
    p: int
    metric: Metric
    matrix: Matrix
    draw: Draw


class Request(IntEnum):
    """What a design's routine does."""

    DRAW = 0
    MULTIPLY = 1
    MULTIPLY_TRANSPOSED = 2
    MULTIPLY_PANEL = 3
    MULTIPLY_PANEL_TRANSPOSED = 4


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
def multiply(design: Design, x: Vector, out: Vector) -> None:
    """out = Xx."""
    _call(design.routine, (design, Request.MULTIPLY.value, 0, x, out))


@lean
def multiply_panel(design: Design, x: Vector, out: Vector, first: int) -> None:
    """The panel of Xx from row `first` on; panels may be taken in any order.

    Entries of out that start as zero are not needed, and may be left so.
    """
    _call(design.routine, (design, Request.MULTIPLY_PANEL.value, first, x, out))


@lean
def multiply_transposed(design: Design, x: Vector, out: Vector) -> None:
    """out = Xᵀx."""
    _call(design.routine, (design, Request.MULTIPLY_TRANSPOSED.value, 0, x, out))


@lean
def multiply_panel_transposed(design: Design, x: Vector, out: Vector, first: int) -> None:
    """Follows `multiply_panel`, on the same rows. Once all have been taken, out = Xᵀx."""
    _call(design.routine, (design, Request.MULTIPLY_PANEL_TRANSPOSED.value, first, x, out))


@ordered
def is_transposed(request: int) -> bool:
    """Whether a product is with Xᵀ."""
    return request % 2 == 0


@PRODUCTS.routine
def explicit(design: Design, request: int, first: int, x: Vector, out: Vector) -> int:
    """Float64 products with `design.matrix`, which is one panel."""
    flipped = design.matrix.flipped != is_transposed(request)
    matrices.multiply(Matrix(design.matrix.data, flipped), 1.0, x, out)
    return 0


@lean
def written_out(design: Design, routine: int) -> Design:
    """The same X, to be multiplied by `explicit`, whose address this is."""
    old = design.draw
    draw = Draw(0, 0.0, 0, design.n, 0.0, old.stream, old.revealed, old.wide, old.tall, old.scratch)
    return Design(routine, design.n, design.p, design.metric, design.matrix, draw)
