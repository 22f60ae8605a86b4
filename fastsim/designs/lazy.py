"""A Gaussian Z that is never drawn: each product comes from its law given the earlier ones.

With orthonormal rows V and U, and known A = VZᵀ and B = UZ, a new unit v ⊥ V has
Zv = g + Uᵀ(Bv − Ug) for a fresh standard normal g, and the transpose is symmetric
(Y. M. Lu, "Householder Dice", arXiv:2101.07464).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastsim.designs.design import PRODUCTS, Design, Draw, Request, is_transposed
from fastsim.designs.metric import apply_root
from fastsim.jit.compiler import Routine, lean
from fastsim.jit.rows import add_rows, constrain, load_unit, rescale, row_dots, squared_length
from fastsim.jit.system import view
from fastsim.jit.vectors import Table, Vector, aligned, assign, fill, padded
from fastsim.sampling.entries import SAMPLERS, sample_entries
from fastsim.sampling.streams import new_stream


class Side(NamedTuple):
    """Revealed directions of one size, their images under Z or Zᵀ, and a spare row of each."""

    size: int
    known: int
    basis: Table
    images: Table


def lazy_draw(n: int, p: int, capacity: int, precision: str, panel: int) -> Draw:
    """Memory for `capacity` directions on each side; pages that are never reached cost nothing."""
    wide, tall = (aligned(2 * (capacity + 1) * padded(size), precision) for size in (p, n))
    return Draw(
        sampler=SAMPLERS["gaussian"].address,
        entries_df=0.0,
        capacity=capacity,
        panel=panel,
        roughness=0.0,
        stream=new_stream(),
        revealed=np.zeros(2, np.int64),
        wide=wide.view(np.float64),
        tall=tall.view(np.float64),
        scratch=aligned((3, padded(max(n, p, capacity + 4)))),
    )


@lean
def sides(design: Design, precision: Any) -> tuple[Side, Side]:
    """V with A, and U with B."""
    draw = design.draw
    wide = view(draw.wide, (2, draw.capacity + 1, padded(design.p)), precision)
    tall = view(draw.tall, (2, draw.capacity + 1, padded(design.n)), precision)
    return (
        Side(design.p, draw.revealed[0], wide[0], tall[1]),
        Side(design.n, draw.revealed[1], tall[0], wide[1]),
    )


@lean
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
    return 0.0


@lean
def draw_normals(draw: Draw, row: Vector, size: int) -> None:
    """Fill a padded row with `size` standard normals; uses the last row of scratch."""
    single = row if row.itemsize == 4 else view(draw.scratch[2], 0, row.dtype)
    normals = view(single, row.size, np.float32)
    sample_entries(draw.sampler, (draw.stream, 0.0, normals))
    if row.itemsize != 4:
        assign(row, 1.0, normals)
    for i in range(size, row.size):
        row[i] = 0.0


@lean
def sum_rows(draw: Draw, rows: Table, weights: Vector, factor: float, out: Vector) -> None:
    """out = factor·rowsᵀ·weights; uses the last row of scratch."""
    total = view(draw.scratch[2], rows.shape[1], rows.dtype)
    fill(total, 0.0)
    add_rows(rows, weights, total)
    assign(out, factor, total)


@lean
def _reveal(draw: Draw, near: Side, far: Side, x: Vector, out: Vector) -> int:
    """out = Zx or Zᵀx; returns the new count of `near`. Past the capacity, out is NaN."""
    count, coordinates, targets = near.known, draw.scratch[1], draw.scratch[2]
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
    def lazy(design: Design, request: int, first: int, x: Vector, out: Vector) -> int:
        draw, rooted = design.draw, design.draw.scratch[0, : design.p]
        right, left = sides(design, precision)
        if request == Request.DRAW.value:
            draw.revealed[0] = draw.revealed[1] = 0
        elif not is_transposed(request):
            apply_root(design.metric, True, x, rooted, draw.scratch[1])
            draw.revealed[0] = _reveal(draw, right, left, rooted, out)
        else:
            draw.revealed[1] = _reveal(draw, left, right, x, rooted)
            apply_root(design.metric, False, rooted, out, draw.scratch[1])
        return 0

    return PRODUCTS.variant(lazy, precision.__name__)


LAZY = {"float32": _products(np.float32), "float64": _products(np.float64)}
