"""The one interface to X: draw it, multiply by it, multiply by its transpose."""

from enum import IntEnum
from typing import NamedTuple

import numba
import numpy as np
from numba.core import types

from fastsim.designs.covariance import COMPILED_COVARIANCE, CompiledCovariance
from fastsim.jit.compiler import MATRIX, VECTOR, Interface, helper, record_type
from fastsim.jit.matrices import MATRIX_VIEW, MatrixView
from fastsim.jit.system import view
from fastsim.jit.vectors import Table, Vector, dot, multiply_each, record_dtype, sum_of
from fastsim.sampling.chi import sample_scales
from fastsim.sampling.streams import STREAM

# How far a draw has got: the directions that a lazy Z has revealed on each side, and whether X has
# been written out. `norm` is that of the vector which a dense Z is multiplying by panels.
DRAW_STATE = record_dtype(right=int, left=int, written=bool, norm=float)


class Draw(NamedTuple):
    """The memory of one random Z, in which each kind of design lays out `wide` and `tall`.

    `wide` holds rows of length p and `tall` rows of length n. A lazy Z has room for `capacity`
    directions on each side, and a `triangular` one shows only its first panel of rows, of which the
    very first lies along `noise`. The routine `completion` writes X out, working in `blocks`, and
    the routine `explicit` multiplies by that.

    Multivariate-t rows are those of Z times `row_scales`, which `scale_sampler` draws, and `scaled`
    is scratch for them. Both vectors are empty for any other rows.
    """

    sampler: int
    entries_df: float
    scale_sampler: int
    rows_df: float
    capacity: int
    triangular: bool
    completion: int
    explicit: int
    state: Vector
    stream: Vector
    noise: Vector
    row_scales: Vector
    scaled: Vector
    wide: Vector
    tall: Vector
    scratch: Table
    blocks: Vector


class DesignMatrix(NamedTuple):
    """An n × p matrix X, whose last column is ones if the `covariance` has one row fewer.

    Random-matrix laws may be used only if it is `random`. `variances` are the columns' mean
    squares, or any positive number for a column of zeros. Products have the relative error
    `rounding`. Taking both products `panel` rows at a time reads a large X from memory once and not
    twice, and a rough panel is quicker still but adds the error `roughness`. An `explicit` X is all
    in `matrix`.
    """

    routine: int
    n: int
    p: int
    random: bool
    explicit: bool
    panel: int
    rounding: float
    roughness: float
    covariance: CompiledCovariance
    variances: Vector
    matrix: MatrixView
    draw: Draw


class Panel(NamedTuple):
    """The rows from `first` on, in a pass over X that this panel may open or close."""

    first: int
    opens: bool
    closes: bool
    rough: bool


class Request(IntEnum):
    """What a design's routine does."""

    DRAW = 0
    MULTIPLY = 1
    MULTIPLY_TRANSPOSED = 2


DRAW = record_type(
    Draw,
    state=numba.from_dtype(DRAW_STATE)[::1],
    stream=STREAM,
    noise=VECTOR,
    row_scales=VECTOR,
    scaled=VECTOR,
    wide=VECTOR,
    tall=VECTOR,
    scratch=MATRIX,
    blocks=VECTOR,
)
DESIGN_MATRIX = record_type(
    DesignMatrix, covariance=COMPILED_COVARIANCE, variances=VECTOR, matrix=MATRIX_VIEW, draw=DRAW
)
PRODUCTS = Interface(types.int64, DESIGN_MATRIX, types.int64, record_type(Panel), VECTOR, VECTOR)
_call = PRODUCTS.call


@helper
def draw_afresh(design: DesignMatrix) -> None:
    """Begin a new X from the design's stream."""
    draw, unused = design.draw, design.variances
    draw.state[0].written = False
    _call(design.routine, (design, Request.DRAW.value, Panel(0, True, True, False), unused, unused))
    if draw.row_scales.size:
        sample_scales(draw.scale_sampler, (draw.stream, draw.rows_df, draw.row_scales))


@helper
def row_power(design: DesignMatrix) -> float:
    """The share of Σ that the rows are sure to show. Near 2 degrees of freedom, most of it lies in
    rows too rare to have been drawn.
    """
    scales = design.draw.row_scales
    return min(dot(scales, scales) / scales.size, 1.0) if scales.size else 1.0


@helper
def _needs_scaling(design: DesignMatrix) -> bool:
    """Whether the routine leaves the rows' scales to its caller."""
    return design.draw.row_scales.size > 0 and not design.explicit


@helper
def _own_columns(design: DesignMatrix) -> int:
    """The columns that the routine knows. It leaves a column of ones to its caller."""
    return design.p if design.explicit else design.covariance.spectrum.size


@helper
def multiply_panel(design: DesignMatrix, panel: Panel, x: Vector, out: Vector) -> None:
    """out = the panel of Xx; a pass may take its panels in any order."""
    own = _own_columns(design)
    _call(design.routine, (design, Request.MULTIPLY.value, panel, x[:own], out))
    if _needs_scaling(design):
        scales = design.draw.row_scales[panel.first :]
        for i in range(out.size):
            out[i] *= scales[i]
    for i in range(out.size if own < design.p else 0):
        out[i] += x[own]


@helper
def multiply_panel_transposed(design: DesignMatrix, panel: Panel, x: Vector, out: Vector) -> None:
    """Take in the panel of x. Once the pass has closed, out = Xᵀx."""
    own, weights = _own_columns(design), x
    if _needs_scaling(design):
        weights = design.draw.scaled[: x.size]
        multiply_each(weights, design.draw.row_scales[panel.first :], x)
    _call(design.routine, (design, Request.MULTIPLY_TRANSPOSED.value, panel, weights, out[:own]))
    if own < design.p:
        out[own] = sum_of(x) + (0.0 if panel.opens else out[own])


@helper
def multiply(design: DesignMatrix, x: Vector, out: Vector) -> None:
    """out = Xx."""
    multiply_panel(design, Panel(0, True, True, False), x, out)


@helper
def multiply_transposed(design: DesignMatrix, x: Vector, out: Vector) -> None:
    """out = Xᵀx."""
    multiply_panel_transposed(design, Panel(0, True, True, False), x, out)


@helper
def with_intercept(design: DesignMatrix, intercept: bool) -> DesignMatrix:
    """The same draw of X, with or without a column of ones."""
    routine, n, _, random, explicit, panel, rounding, roughness = design[:8]
    p = design.covariance.spectrum.size + intercept
    arrays = design.covariance, view(design.variances, p, np.float64), design.matrix, design.draw
    return DesignMatrix(routine, n, p, random, explicit, panel, rounding, roughness, *arrays)
