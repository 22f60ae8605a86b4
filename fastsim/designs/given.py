"""An X whose entries are all there in float64: a caller's own, or a draw that is written out."""

import math

import numpy as np

from fastsim.designs.covariance import CompiledCovariance
from fastsim.designs.design import DRAW_STATE, PRODUCTS, DesignMatrix, Draw, Panel, Request
from fastsim.designs.rounding import DOUBLE_ROUNDING
from fastsim.jit.compiler import helper
from fastsim.jit.matrices import MatrixView, multiply_rows
from fastsim.jit.system import view
from fastsim.jit.vectors import Vector

# A panel stays in a core's own cache. With fewer rows, BLAS loses more than the cache gains.
_PANEL_ENTRIES, _FEWEST_PANEL_ROWS = 40_000, 200


@PRODUCTS.routine
def explicit(design: DesignMatrix, request: int, panel: Panel, x: Vector, out: Vector) -> int:
    """Products with `design.matrix`."""
    transpose = request == Request.MULTIPLY_TRANSPOSED.value
    keep = 1.0 if transpose and not panel.opens else 0.0
    multiply_rows(design.matrix, panel.first, transpose, x, keep, out)
    return 0


@helper
def explicit_design(
    routine: int,
    matrix: MatrixView,
    random: bool,
    covariance: CompiledCovariance,
    variances: Vector,
    draw: Draw,
) -> DesignMatrix:
    """The matrix behind the design's interface; `routine` is the address of `explicit`."""
    p = variances.size
    n, height = matrix.data.size // p, _PANEL_ENTRIES // p
    panel = min(height, n) if height >= _FEWEST_PANEL_ROWS else n
    return DesignMatrix(
        routine,
        n,
        p,
        random,
        True,
        panel,
        DOUBLE_ROUNDING,
        0.0,
        covariance,
        variances,
        matrix,
        draw,
    )


@helper
def given_design(routine: int, matrix: MatrixView, variances: Vector) -> DesignMatrix:
    """A caller's X, for which the columns' mean squares stand in for Σ."""
    none, no_table = variances[:0], view(variances, (0, 0), np.float64)
    state, stream = view(none, 0, DRAW_STATE), view(none, 0, np.uint64)
    memory = state, stream, none, none, none, none, none, no_table, none
    no_draw = Draw(0, 0.0, 0, 0.0, 0, False, 0, routine, *memory)
    covariance = CompiledCovariance(
        0, True, 0.0, 0, math.inf, variances, no_table, no_table, no_table
    )
    return explicit_design(routine, matrix, False, covariance, variances, no_draw)
