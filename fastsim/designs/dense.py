"""Z drawn in full, with the root of Σ applied as an operator.

Products with a large Z wait on memory, so it is stored as compactly as it can be: ±1 as int8, and
float32 beside a rough copy in int16, which serves the products that are taken by panels.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fastsim.designs.design import PRODUCTS, Design, Draw, Request, is_transposed
from fastsim.designs.metric import apply_root
from fastsim.jit.compiler import Routine, lean
from fastsim.jit.rows import add_listed, listed_dots, load_unit
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.system import view
from fastsim.jit.vectors import LANES, Table, Vector, add, aligned, dot, fill, padded
from fastsim.sampling.entries import SAMPLERS, sample_entries
from fastsim.sampling.streams import new_stream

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


def storage_of(n: int, p: int, entries: str) -> Storage:
    """The quickest for such a Z."""
    if entries == "rademacher":
        return SIGNS
    return SINGLE if entries == "student_t" or 4 * n * padded(p) <= CACHED_BYTES else DOUBLED


def dense_draw(n: int, p: int, entries: str, entries_df: float | None) -> Draw:
    """Memory for Z."""
    storage = storage_of(n, p, entries)
    entry_bytes = sum(np.dtype(kind).itemsize for kind in {*storage})
    row_bytes = padded(p) * np.dtype(storage.rough).itemsize
    is_cached = n * padded(p) * entry_bytes <= CACHED_BYTES
    return Draw(
        sampler=SAMPLERS[entries].address,
        entries_df=float(entries_df or 0),
        capacity=0,
        panel=n if is_cached else min(padded(max(PANEL_BYTES // row_bytes, LANES)), n),
        roughness=ROUGH_UNIT / math.sqrt(12) if storage is DOUBLED else 0.0,
        stream=new_stream(),
        revealed=np.empty(n + 1, np.int64),
        wide=aligned(n * padded(p) * entry_bytes // 8),
        tall=aligned(max(n + 8, _STAGED_ENTRIES)),
        scratch=aligned((3, 2 * padded(p))),
    )


@lean
def _draw(draw: Draw, exact: Vector, rough: Vector) -> None:
    """A stretch at a time, which is converted while it is in the cache."""
    prefer_whole_registers()
    per_unit = np.float32(1 / ROUGH_UNIT if draw.roughness else 1.0)
    for start in range(0, exact.size, _STAGED_ENTRIES):
        part, copy = exact[start : start + _STAGED_ENTRIES], rough[start:]
        drawn = view(
            part if part.itemsize == 4 else view(draw.tall, 0, part.dtype), part.size, np.float32
        )
        sample_entries(draw.sampler, (draw.stream, draw.entries_df, drawn))
        for i in range(part.size if copy.itemsize < 4 else 0):
            copy[i] = np.int32(np.rint(drawn[i] * per_unit))
    draw.tall[-2] = 0


@lean
def _list_rows(marks: Vector, every: bool, listed: Vector, kept: Vector) -> int:
    """List the rows whose marks are not zero, or all, keeping those marks; return how many."""
    count = 0
    for i in range(marks.size):
        listed[count], kept[count] = i, marks[i]
        count += every or marks[i] != 0
    return count


@lean
def _product(design: Design, rows: Table, request: int, first: int, x: Vector, out: Vector) -> None:
    """Between panels, the scratch keeps x or the sum so far, and `tall` ends with the count of
    rows done and x's norm.
    """
    draw, rooted, weights = design.draw, design.draw.scratch[0, : design.p], design.draw.tall
    short = view(draw.scratch[1, padded(design.p) :], rows.shape[1], np.float32)
    unit, begins = ROUGH_UNIT if rows.itemsize == 2 else 1.0, weights[-2] == 0
    if not is_transposed(request):
        if begins:
            apply_root(design.metric, True, x, rooted, draw.scratch[2])
            weights[-1] = unit * load_unit(short, rooted)
        count = _list_rows(out, request == Request.MULTIPLY.value, draw.revealed, weights)
        listed_dots(rows[first:], draw.revealed[:count], short, weights)
        for k in range(count):
            out[draw.revealed[k]] = weights[-1] * weights[k]
        return
    part = view(draw.scratch[1], rows.shape[1], np.float32)
    count = _list_rows(x, False, draw.revealed, weights)
    norm = math.sqrt(dot(weights[:count], weights)) + 1e-300
    for k in range(count):
        weights[k] *= 1 / norm
    if begins:
        fill(rooted, 0.0)
    for start in range(0, count, _SUMMED_ROWS):
        listed = draw.revealed[start : min(start + _SUMMED_ROWS, count)]
        fill(part, 0.0)
        add_listed(rows[first:], listed, weights[start:], part)
        add(rooted, unit * norm, part)
    weights[-2] += x.size
    if weights[-2] == design.n:
        weights[-2] = 0
        apply_root(design.metric, False, rooted, out, draw.scratch[2])


def _products(exact_type: Any, rough_type: Any) -> Routine:
    def dense(design: Design, request: int, first: int, x: Vector, out: Vector) -> int:
        wide, shape = design.draw.wide, (design.n, padded(design.p))
        exact = view(wide, shape, exact_type)
        rough = view(wide[exact.size // 2 if design.draw.roughness else 0 :], shape, rough_type)
        if request == Request.DRAW.value:
            _draw(
                design.draw,
                view(exact, exact.size, exact_type),
                view(rough, rough.size, rough_type),
            )
        elif request >= Request.MULTIPLY_PANEL.value:
            _product(design, rough, request, first, x, out)
        else:
            _product(design, exact, request, first, x, out)
        return 0

    return PRODUCTS.variant(dense, rough_type.__name__)


DENSE = {storage: _products(*storage) for storage in (SIGNS, SINGLE, DOUBLED)}
