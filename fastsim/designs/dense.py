"""Z drawn in full, with the root of Σ applied as an operator.

Entries are stored as float32, or as int8 where they are ±1.
"""

import math
from typing import Any

import numpy as np

from fastsim.designs.design import PRODUCTS, Design, Draw, Request
from fastsim.designs.metric import apply_root
from fastsim.jit.compiler import Routine, lean
from fastsim.jit.rows import add_panel, add_rows, row_dots
from fastsim.jit.system import view
from fastsim.jit.vectors import LANES, Vector, add, aligned, assign, dot, fill, padded
from fastsim.sampling.entries import SAMPLERS, sample_entries
from fastsim.sampling.streams import new_stream

# A matrix of this size stays in a core's own cache, and a panel of a larger one should too.
CACHED_BYTES, PANEL_BYTES = 1_000_000, 200_000
_STAGED_ENTRIES = 4096


def storage_of(entries: str) -> str:
    """The type that holds such entries exactly."""
    return "int8" if entries == "rademacher" else "float32"


def panel_rows(n: int, p: int, entries: str) -> int:
    """`Design.panel`."""
    row_bytes = padded(p) * np.dtype(storage_of(entries)).itemsize
    return n if n * row_bytes <= CACHED_BYTES else padded(max(PANEL_BYTES // row_bytes, LANES))


def dense_draw(n: int, p: int, entries: str, entries_df: float | None) -> Draw:
    """Memory for Z."""
    return Draw(
        sampler=SAMPLERS[entries].address,
        entries_df=float(entries_df or 0),
        capacity=0,
        stream=new_stream(),
        revealed=np.zeros(2, np.int64),
        wide=aligned(n * padded(p), storage_of(entries)).view(np.float64),
        tall=aligned(max(n + 8, _STAGED_ENTRIES)),
        scratch=aligned((3, padded(p))),
    )


@lean
def load_unit(out: Vector, x: Vector) -> float:
    """Copy x/‖x‖ into a padded vector, so that float32 holds it at any scale; return ‖x‖."""
    norm = math.sqrt(dot(x, x))
    assign(out[: x.size], 1 / norm if norm > 0 else 0.0, x)
    for i in range(x.size, out.size):
        out[i] = 0.0
    return norm


@lean
def _draw(draw: Draw, entries: Vector) -> None:
    if entries.itemsize == 4:
        sample_entries(
            draw.sampler, (draw.stream, draw.entries_df, view(entries, entries.size, np.float32))
        )
        return
    for start in range(0, entries.size, _STAGED_ENTRIES):
        part = entries[start : start + _STAGED_ENTRIES]
        staged = view(draw.tall, part.size, np.float32)
        sample_entries(draw.sampler, (draw.stream, draw.entries_df, staged))
        for i in range(part.size):
            part[i] = staged[i]


def _products(storage: Any) -> Routine:
    def dense(design: Design, request: int, first: int, x: Vector, out: Vector) -> int:
        draw, p, rows = (
            design.draw,
            design.p,
            view(design.draw.wide, (design.n, padded(design.p)), storage),
        )
        # The last entry of `long` keeps the norm of the vector being multiplied, between panels.
        long, total = draw.tall, draw.scratch[0, :p]
        unit, part = (
            view(draw.scratch[1], padded(p), np.float32),
            view(draw.scratch[2], padded(p), np.float32),
        )
        if request == Request.DRAW.value:
            _draw(draw, view(rows, rows.size, storage))
        elif request == Request.MULTIPLY.value:
            if first == 0:
                apply_root(design.metric, True, x, total)
                long[-1] = load_unit(unit, total)
            row_dots(rows[first : first + out.size], unit, long)
            assign(out, long[-1], long)
        else:
            norm = load_unit(long[: x.size], x)
            fill(part, 0.0)
            if x.size == design.n:
                add_rows(rows, long, part)
            else:
                add_panel(rows[first : first + x.size], long, part)
            if first == 0:
                fill(total, 0.0)
            add(total, norm, part)
            if first + x.size == design.n:
                apply_root(design.metric, False, total, out)
        return 0

    return PRODUCTS.variant(dense, storage.__name__)


DENSE = {"float32": _products(np.float32), "int8": _products(np.int8)}
