"""Z drawn in full, in float32, with the root of Σ applied as an operator."""

import math

import numpy as np

from fastsim.designs.design import PRODUCTS, Design, Draw, Request
from fastsim.designs.metric import apply_root
from fastsim.jit.compiler import lean
from fastsim.jit.rows import add_rows, row_dots
from fastsim.jit.system import view
from fastsim.jit.vectors import Vector, aligned, assign, dot, fill, padded
from fastsim.sampling.entries import SAMPLERS, sample_entries
from fastsim.sampling.streams import new_stream


def dense_draw(n: int, p: int, entries: str, entries_df: float | None) -> Draw:
    """Memory for the n rows of Z, and one more to work in."""
    return Draw(
        sampler=SAMPLERS[entries].address,
        entries_df=float(entries_df or 0),
        capacity=0,
        stream=new_stream(),
        revealed=np.zeros(2, np.int64),
        wide=aligned((n + 1) * padded(p) // 2),
        tall=aligned(n + 4),
        scratch=aligned((1, p)),
    )


@lean
def load_unit(out: Vector, x: Vector) -> float:
    """Copy x/‖x‖ into a padded vector, so that float32 holds it at any scale; return ‖x‖."""
    norm = math.sqrt(dot(x, x))
    assign(out[: x.size], 1 / norm if norm > 0 else 0.0, x)
    fill(out[x.size :], 0.0)
    return norm


@PRODUCTS.routine
def dense(design: Design, request: int, x: Vector, out: Vector) -> int:
    """Products with a drawn Z."""
    n, p, draw = design.n, design.p, design.draw
    table = view(draw.wide, (n + 1, padded(p)), np.float32)
    rows, short, long, rooted = table[:n], table[n], draw.tall, draw.scratch[0]
    if request == Request.DRAW.value:
        entries = view(rows, rows.size, np.float32)
        sample_entries(draw.sampler, (draw.stream, draw.entries_df, entries))
    elif request == Request.MULTIPLY.value:
        apply_root(design.metric, True, x, rooted)
        norm = load_unit(short, rooted)
        row_dots(rows, short, long)
        assign(out, norm, long)
    else:
        norm = load_unit(long, x)
        fill(short, 0.0)
        add_rows(rows, long, short)
        assign(rooted, norm, short)
        apply_root(design.metric, False, rooted, out)
    return 0
