"""Products with a table whose rows are padded to whole registers, four rows to a pass.

Coefficient vectors need room for three entries past the last row.
"""

import math

import numpy as np

from fastsim.jit.compiler import helper, ordered
from fastsim.jit.simd import fma, lanes, load, prefer_whole_registers, splat, store, totals
from fastsim.jit.vectors import Table, Vector, dot

Four = tuple[Vector, Vector, Vector, Vector]
# Longer float32 sums would round by more than one product does, so they go on in float64.
_STRETCH = 4096


@ordered
def _four_places(first: int, stop: int) -> tuple[int, int, int, int]:
    """The last place stands in for those past the end."""
    return first, min(first + 1, stop - 1), min(first + 2, stop - 1), min(first + 3, stop - 1)


@ordered
def _next_four(rows: Table, first: int, stop: int) -> Four:
    a, b, c, d = _four_places(first, stop)
    return rows[a], rows[b], rows[c], rows[d]


@ordered
def _listed_four(rows: Table, listed: Vector, first: int) -> Four:
    a, b, c, d = _four_places(first, listed.size)
    return rows[listed[a]], rows[listed[b]], rows[listed[c]], rows[listed[d]]


@ordered
def _dot_stretch(four: Four, x: Vector, start: int) -> tuple[float, float, float, float]:
    a, b, c, d = four
    sum_a = sum_b = sum_c = sum_d = splat(x, 0.0)
    for i in range(start, min(start + _STRETCH, x.size), lanes(x)):
        part = load(x, i)
        sum_a, sum_b = fma(load(a, i), part, sum_a), fma(load(b, i), part, sum_b)
        sum_c, sum_d = fma(load(c, i), part, sum_c), fma(load(d, i), part, sum_d)
    return totals(sum_a, sum_b, sum_c, sum_d)


@ordered
def _dot_four(four: Four, x: Vector) -> tuple[float, float, float, float]:
    first = _dot_stretch(four, x, 0)
    a, b, c, d = (
        np.float64(first[0]),
        np.float64(first[1]),
        np.float64(first[2]),
        np.float64(first[3]),
    )
    for start in range(_STRETCH, x.size, _STRETCH):
        more = _dot_stretch(four, x, start)
        a, b, c, d = a + more[0], b + more[1], c + more[2], d + more[3]
    return a, b, c, d


@ordered
def _add_four(four: Four, weights: Vector, first: int, stop: int, out: Vector) -> None:
    a, b, c, d = four
    weight_a = splat(out, weights[first])
    weight_b = splat(out, weights[first + 1] if first + 1 < stop else 0.0)
    weight_c = splat(out, weights[first + 2] if first + 2 < stop else 0.0)
    weight_d = splat(out, weights[first + 3] if first + 3 < stop else 0.0)
    for i in range(0, out.size, lanes(out)):
        part = fma(load(b, i), weight_b, fma(load(a, i), weight_a, load(out, i)))
        store(out, i, fma(load(d, i), weight_d, fma(load(c, i), weight_c, part)))


@helper
def row_dots(rows: Table, x: Vector, out: Vector) -> None:
    """out = rows·x."""
    for j in range(0, len(rows), 4):
        out[j], out[j + 1], out[j + 2], out[j + 3] = _dot_four(_next_four(rows, j, len(rows)), x)


@helper
def listed_dots(rows: Table, listed: Vector, x: Vector, out: Vector) -> None:
    """out = rows[listed]·x."""
    for j in range(0, listed.size, 4):
        dots = _dot_four(_listed_four(rows, listed, j), x)
        for k in range(min(4, listed.size - j)):
            out[j + k] = dots[k]


@helper
def cross_dots(rows: Table, others: Table, out: Table) -> None:
    """out = rows·othersᵀ. Each four of the others are read from memory once."""
    for j in range(0, len(others), 4):
        four = _next_four(others, j, len(others))
        for i in range(len(rows)):
            dots = _dot_four(four, rows[i])
            for k in range(min(4, len(others) - j)):
                out[i, j + k] = dots[k]


@helper
def add_rows(rows: Table, weights: Vector, out: Vector) -> None:
    """out += rowsᵀ·weights."""
    for j in range(0, len(rows), 4):
        _add_four(_next_four(rows, j, len(rows)), weights, j, len(rows), out)


@helper
def add_listed(rows: Table, listed: Vector, weights: Vector, out: Vector) -> None:
    """out += rows[listed]ᵀ·weights."""
    for j in range(0, listed.size, 4):
        _add_four(_listed_four(rows, listed, j), weights, j, listed.size, out)


@helper
def constrain(rows: Table, targets: Vector, x: Vector) -> None:
    """Move x along orthonormal rows until rows·x = targets, leaving the moves in `targets`.

    Each four rows are used twice while they are still in the nearest cache.
    """
    for j in range(0, len(rows), 4):
        four = _next_four(rows, j, len(rows))
        dots = _dot_four(four, x)
        for k in range(4):
            targets[j + k] -= dots[k]
        _add_four(four, targets, j, len(rows), x)


@helper
def load_unit(out: Vector, x: Vector) -> float:
    """Copy x/‖x‖ into a padded vector, so that float32 holds it at any scale; return ‖x‖."""
    prefer_whole_registers()
    norm = math.sqrt(dot(x, x))
    factor = 1 / norm if norm > 0 else 0.0
    for i in range(x.size):
        # A coefficient that dies away would turn subnormal, and slow every product tenfold.
        out[i] = 0.0 if abs(factor * x[i]) < 1e-25 else factor * x[i]
    for i in range(x.size, out.size):
        out[i] = 0.0
    return norm


@helper
def rescale(x: Vector, factor: float) -> None:
    """x *= factor, for a padded vector."""
    weight, zero = splat(x, factor), splat(x, 0.0)
    for i in range(0, x.size, lanes(x)):
        store(x, i, fma(load(x, i), weight, zero))


@helper
def squared_length(x: Vector) -> float:
    """xᵀx, for a padded vector."""
    return _dot_four((x, x, x, x), x)[0]
