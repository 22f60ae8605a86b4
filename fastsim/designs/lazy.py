"""A Gaussian Z that is never drawn: each product comes from its law given the earlier ones.

With orthonormal rows V and U, and known A = VZᵀ and B = UZ, a new unit v ⊥ V has
Zv = g + Uᵀ(Bv − Ug) for a fresh standard normal g, and the transpose is symmetric
(Y. M. Lu, "Householder Dice", arXiv:2101.07464).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastsim.designs.covariance import apply_root
from fastsim.designs.design import PRODUCTS, DesignMatrix, Draw, Panel, Request
from fastsim.jit.compiler import Routine, helper
from fastsim.jit.rows import add_rows, constrain, load_unit, rescale, row_dots, squared_length
from fastsim.jit.system import row_namer, view
from fastsim.jit.vectors import Table, Vector, assign, fill, padded
from fastsim.sampling.entries import sample_entries


class Side(NamedTuple):
    """Revealed directions of one size, their images under Z or Zᵀ, and a spare row of each."""

    size: int
    known: int
    basis: Table
    images: Table


class Scratch(NamedTuple):
    """`rooted` is on Z's side of Σ's root; the next two have an entry for each direction."""

    rooted: Vector
    coordinates: Vector
    targets: Vector
    spare: Vector


_scratch = row_namer(Scratch)


@helper
def scratch_of(draw: Draw) -> Scratch:
    """The draw's scratch vectors, at their full length."""
    return _scratch(draw.scratch, draw.scratch.shape[1])


@helper
def sides(design: DesignMatrix, precision: Any) -> tuple[Side, Side]:
    """V with A, and U with B."""
    draw, p = design.draw, design.covariance.spectrum.size
    wide = view(draw.wide, (2, draw.capacity + 1, padded(p)), precision)
    tall = view(draw.tall, (2, draw.capacity + 1, padded(design.n)), precision)
    return (
        Side(p, draw.state[0].right, wide[0], tall[1]),
        Side(design.n, draw.state[0].left, tall[0], wide[1]),
    )


@helper
def orthogonalise(basis: Table, unit: Vector, coordinates: Vector, moves: Vector) -> float:
    """Remove the basis from a unit vector; return the length left, or 0 if that is rounding.

    A pass that removes more than it leaves magnifies the basis's own rounding, so it is repeated.
    """
    count, length = len(basis), 1.0
    fill(coordinates[: count + 1], 0.0)
    for _ in range(2):
        fill(moves[: count + 3], 0.0)
        constrain(basis, moves, unit)
        for k in range(count):
            coordinates[k] -= moves[k]
        before, length = length, math.sqrt(squared_length(unit))
        if length > 0.72 * before:
            return length
        if length < (2e-7 if unit.itemsize == 4 else 4e-16):
            break
    return 0.0


@helper
def draw_normals(draw: Draw, row: Vector, size: int) -> None:
    """Fill a padded row with `size` standard normals."""
    single = row if row.itemsize == 4 else view(scratch_of(draw).spare, 0, row.dtype)
    normals = view(single, row.size, np.float32)
    sample_entries(draw.sampler, (draw.stream, 0.0, normals))
    if row.itemsize != 4:
        assign(row, 1.0, normals)
    for i in range(size, row.size):
        row[i] = 0.0


@helper
def sum_rows(draw: Draw, rows: Table, weights: Vector, factor: float, out: Vector) -> None:
    """out = factor·rowsᵀ·weights."""
    total = view(scratch_of(draw).spare, rows.shape[1], rows.dtype)
    fill(total, 0.0)
    add_rows(rows, weights, total)
    assign(out, factor, total)


@helper
def _reveal(draw: Draw, near: Side, far: Side, x: Vector, out: Vector) -> int:
    """out = Zx or Zᵀx; returns the new count of `near`. Past the capacity, out is NaN."""
    count, (_, coordinates, targets, _) = near.known, scratch_of(draw)
    direction, image = near.basis[count], near.images[count]
    norm = load_unit(direction, x)
    length = orthogonalise(near.basis[:count], direction, coordinates, targets)
    if length > 0 and count < near.size:
        if count == draw.capacity:
            fill(out, math.nan)
            return count
        rescale(direction, 1 / length)
        draw_normals(draw, image, far.size)
        row_dots(far.images[: far.known], direction, targets)
        constrain(far.basis[: far.known], targets, image)
        coordinates[count] = length
        count += 1
    sum_rows(draw, near.images[:count], coordinates, norm, out)
    return count


def _products(precision: Any) -> Routine:
    def lazy(design: DesignMatrix, request: int, panel: Panel, x: Vector, out: Vector) -> int:
        draw, (right, left) = design.draw, sides(design, precision)
        state, scratch = draw.state[0], scratch_of(draw)
        rooted = scratch.rooted[: right.size]
        if request == Request.DRAW.value:
            state.right = state.left = 0
        elif request == Request.MULTIPLY.value:
            apply_root(design.covariance, True, x, rooted, scratch.spare)
            state.right = _reveal(draw, right, left, rooted, out)
        else:
            state.left = _reveal(draw, left, right, x, rooted)
            apply_root(design.covariance, False, rooted, out, scratch.spare)
        return 0

    return PRODUCTS.variant(lazy, precision.__name__)


LAZY = {"float32": _products(np.float32), "float64": _products(np.float64)}
