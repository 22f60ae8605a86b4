"""Z drawn in full, with the root of Σ applied as an operator.

Products with a large Z wait on memory, so it is stored as compactly as it can be: ±1 as int8, and
float32 beside a rough copy in int16, which serves the products that are taken by panels.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastsim.designs.covariance import apply_root
from fastsim.designs.design import PRODUCTS, DesignMatrix, Draw, Panel, Request
from fastsim.jit.compiler import Routine, helper
from fastsim.jit.rows import add_listed, load_unit, row_dots
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.system import row_namer, view
from fastsim.jit.vectors import LANES, Table, Vector, add, assign, dot, fill, padded
from fastsim.model.entries import Entries
from fastsim.sampling.entries import sample_entries

# A matrix of this size stays in a core's own cache, and a panel of a larger one should too.
CACHED_BYTES, PANEL_BYTES = 1_000_000, 400_000
# One unit of the rough copy, whose range of ±8 holds every Gaussian and uniform draw.
ROUGH_UNIT = 2.0**-12
_STAGED_ENTRIES = 4096
# A float32 sum of more rows than this would round by more than the solvers allow for.
_SUMMED_ROWS = 256


class Storage(NamedTuple):
    """The type that holds Z exactly, and the type that panels are read in."""

    exact: Any
    rough: Any


SIGNS = Storage(np.int8, np.int8)
SINGLE = Storage(np.float32, np.float32)
DOUBLED = Storage(np.float32, np.int16)


class Scratch(NamedTuple):
    """Between panels, `unit` keeps Rᵀx in float32 and `total` the sum of the rows so far."""

    unit: Vector
    total: Vector
    part: Vector
    spare: Vector


_scratch = row_namer(Scratch)


class DenseLayout(NamedTuple):
    """How a Z is held: its storage, its panel and roughness, and the numbers in each memory."""

    storage: Storage
    panel: int
    roughness: float
    wide: int
    tall: int
    scratch: int


def dense_layout(n: int, p: int, entries: Entries) -> DenseLayout:
    """The quickest for such a Z."""
    rough_helps = not entries.heavy_tailed and 4 * n * padded(p) > CACHED_BYTES
    storage = SIGNS if entries.signs else DOUBLED if rough_helps else SINGLE
    size = n * padded(p) * sum(np.dtype(kind).itemsize for kind in {*storage})
    row_bytes = padded(p) * np.dtype(storage.rough).itemsize
    return DenseLayout(
        storage,
        panel=n if size <= CACHED_BYTES else min(padded(max(PANEL_BYTES // row_bytes, LANES)), n),
        roughness=ROUGH_UNIT / math.sqrt(12) if storage is DOUBLED else 0.0,
        wide=size // 8,
        tall=max(2 * padded(n + 4), _STAGED_ENTRIES),
        scratch=2 * padded(p),
    )


@helper
def _draw(draw: Draw, exact: Vector, rough: Vector) -> None:
    """A stretch at a time, which is converted while it is in the cache."""
    prefer_whole_registers()
    per_unit = np.float32(1 / ROUGH_UNIT if rough.itemsize == 2 else 1.0)
    for start in range(0, exact.size, _STAGED_ENTRIES):
        part, copy = exact[start : start + _STAGED_ENTRIES], rough[start:]
        drawn = view(
            part if part.itemsize == 4 else view(draw.tall, 0, part.dtype), part.size, np.float32
        )
        sample_entries(draw.sampler, (draw.stream, draw.entries_df, drawn))
        for i in range(part.size if copy.itemsize < 4 else 0):
            copy[i] = np.int32(np.rint(drawn[i] * per_unit))


@helper
def _multiply(design: DesignMatrix, rows: Table, panel: Panel, x: Vector, out: Vector) -> None:
    draw, scratch = design.draw, _scratch(design.draw.scratch, design.draw.scratch.shape[1])
    unit, dots = view(scratch.unit, rows.shape[1], np.float32), draw.tall
    if panel.opens:
        apply_root(design.covariance, True, x, scratch.part[: x.size], scratch.spare)
        draw.state[0].norm = load_unit(unit, scratch.part[: x.size])
    row_dots(rows[panel.first : panel.first + out.size], unit, dots)
    assign(out, draw.state[0].norm * (ROUGH_UNIT if rows.itemsize == 2 else 1.0), dots)


@helper
def _multiply_transposed(
    design: DesignMatrix, rows: Table, panel: Panel, x: Vector, out: Vector
) -> None:
    """Rows whose entries of x are zero, as on the linear part of a loss, are not read."""
    draw, scratch = design.draw, _scratch(design.draw.scratch, design.draw.scratch.shape[1])
    total, part = scratch.total[: out.size], view(scratch.part, rows.shape[1], np.float32)
    listed, weights, count = view(draw.tall, x.size, np.int64), draw.tall[x.size :], 0
    norm = math.sqrt(dot(x, x)) + 1e-300
    for i in range(x.size):
        listed[count], weights[count] = panel.first + i, x[i] * (1 / norm)
        count += x[i] != 0
    if panel.opens:
        fill(total, 0.0)
    for start in range(0, count, _SUMMED_ROWS):
        fill(part, 0.0)
        add_listed(rows, listed[start : min(start + _SUMMED_ROWS, count)], weights[start:], part)
        add(total, norm * (ROUGH_UNIT if rows.itemsize == 2 else 1.0), part)
    if panel.closes:
        apply_root(design.covariance, False, total, out, scratch.spare)


def _products(exact_type: Any, rough_type: Any) -> Routine:
    def dense(design: DesignMatrix, request: int, panel: Panel, x: Vector, out: Vector) -> int:
        wide, shape = design.draw.wide, (design.n, padded(design.covariance.spectrum.size))
        exact = view(wide, shape, exact_type)
        rough = view(wide[exact.size // 2 if design.roughness else 0 :], shape, rough_type)
        if request == Request.DRAW.value:
            size = exact.size
            _draw(design.draw, view(exact, size, exact_type), view(rough, size, rough_type))
        elif request == Request.MULTIPLY.value and panel.rough:
            _multiply(design, rough, panel, x, out)
        elif request == Request.MULTIPLY.value:
            _multiply(design, exact, panel, x, out)
        elif panel.rough:
            _multiply_transposed(design, rough, panel, x, out)
        else:
            _multiply_transposed(design, exact, panel, x, out)
        return 0

    return PRODUCTS.variant(dense, rough_type.__name__)


DENSE = {storage: _products(*storage) for storage in (SIGNS, SINGLE, DOUBLED)}
