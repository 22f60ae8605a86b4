"""A lazy Z for the squared loss, whose fit is unchanged by rotating the rows of Z and the noise.

Rotate them so that the noise lies along the first axis, and each new direction vₖ ⊥ V sends what is
not yet revealed of Z to the next axis. Row 0 is then standard normal, row k is χₙ₋ₖ·vₖ plus a
standard normal ⊥ v₁ … vₖ, and the later rows are ⊥ V (Bartlett's decomposition). So a product needs
no vector of length n: this is `lazy` with U made of axes, which need not be kept.

A solver's row vectors may stop after m < n entries, as the rest would be zero. They are then scaled
by √(m/n), which keeps every mean square over the rows.
"""

import math
from typing import Any

import numpy as np

from fastsim.designs.covariance import apply_root
from fastsim.designs.design import PRODUCTS, DesignMatrix, Draw, Panel, Request
from fastsim.designs.lazy import Side, draw_normals, orthogonalise, scratch_of, sides, sum_rows
from fastsim.jit.compiler import Routine, helper
from fastsim.jit.rows import add_rows, constrain, load_unit, rescale, row_dots
from fastsim.jit.vectors import Vector, assign, fill
from fastsim.sampling.chi import sample_chi


@helper
def _multiply(draw: Draw, right: Side, left: Side, x: Vector, out: Vector) -> None:
    """out = Zx, revealing a row if x leaves the span of V. Past the capacity, out is NaN."""
    count, (_, dots, moves, _) = left.known, scratch_of(draw)
    direction = right.basis[right.known]
    norm = load_unit(direction, x) * math.sqrt(out.size / left.size)
    row_dots(left.images[:count], direction, dots)
    assign(out[:count], norm, dots)
    fill(out[count:], 0.0)
    if count == left.size or right.known == right.size:
        return
    length = orthogonalise(right.basis[: right.known], direction, dots, moves)
    if length > 0 and count == out.size:
        fill(out, math.nan)
    elif length > 0:
        rescale(direction, 1 / length)
        row, chi = left.images[count], sample_chi(draw.stream, left.size - count)
        draw_normals(draw, row, right.size)
        fill(moves[: count + 3], 0.0)
        moves[count - 1] = chi
        constrain(right.basis[:count], moves, row)
        out[count] = norm * length * chi
        draw.state[0].right, draw.state[0].left = count, count + 1


def _products(precision: Any) -> Routine:
    def triangular(design: DesignMatrix, request: int, panel: Panel, x: Vector, out: Vector) -> int:
        draw, (right, left), scratch = (
            design.draw,
            sides(design, precision),
            scratch_of(design.draw),
        )
        rooted = scratch.rooted[: right.size]
        if request == Request.DRAW.value:
            draw.state[0].right, draw.state[0].left = 0, 1
            draw_normals(draw, left.images[0], right.size)
        elif request == Request.MULTIPLY.value:
            apply_root(design.covariance, True, x, rooted, scratch.spare)
            _multiply(draw, right, left, rooted, out)
        else:
            weights = scratch.coordinates[: left.known]
            norm = load_unit(weights, x[: left.known]) * math.sqrt(x.size / design.n)
            sum_rows(draw, left.images[: left.known], weights, norm, rooted)
            apply_root(design.covariance, False, rooted, out, scratch.spare)
        return 0

    return PRODUCTS.variant(triangular, precision.__name__)


TRIANGULAR = {"float32": _products(np.float32), "float64": _products(np.float64)}


@helper
def rotate_back(draw: Draw, right: Side, left: Side) -> None:
    """Draw the axes as rows of U, the first along the noise, and fill A: Z is then plainly lazy."""
    _, weights, moves, _ = scratch_of(draw)
    load_unit(left.basis[0], draw.noise)
    for k in range(1, left.known):
        axis, length = left.basis[k], 0.0
        while length == 0:
            draw_normals(draw, axis, left.size)
            load_unit(axis, axis[: left.size])
            length = orthogonalise(left.basis[:k], axis, weights, moves)
        rescale(axis, 1 / length)
    for k in range(right.known):
        row_dots(left.images[: left.known], right.basis[k], weights)
        fill(right.images[k], 0.0)
        add_rows(left.basis[: left.known], weights, right.images[k])
