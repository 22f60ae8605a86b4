"""Products with a table whose rows are padded to whole registers, four rows to a pass.

Coefficient vectors need room for three entries past the last row.
"""

from fastsim.jit.compiler import lean, ordered
from fastsim.jit.simd import fma, lanes, load, prefetch, splat, store, totals
from fastsim.jit.vectors import Table, Vector

Four = tuple[float, float, float, float]


@ordered
def _four_rows(rows: Table, first: int) -> tuple[Vector, Vector, Vector, Vector]:
    """The last row stands in for those past the end."""
    last = rows.shape[0] - 1
    return (
        rows[first],
        rows[min(first + 1, last)],
        rows[min(first + 2, last)],
        rows[min(first + 3, last)],
    )


@ordered
def _dot_four(rows: Table, first: int, x: Vector) -> Four:
    a, b, c, d = _four_rows(rows, first)
    sum_a = sum_b = sum_c = sum_d = splat(x, 0.0)
    for i in range(0, x.size, lanes(x)):
        part = load(x, i)
        sum_a, sum_b = fma(load(a, i), part, sum_a), fma(load(b, i), part, sum_b)
        sum_c, sum_d = fma(load(c, i), part, sum_c), fma(load(d, i), part, sum_d)
    return totals(sum_a, sum_b, sum_c, sum_d)


@ordered
def _add_four(rows: Table, first: int, weights: Vector, out: Vector, ahead: int) -> None:
    a, b, c, d = _four_rows(rows, first)
    left = rows.shape[0] - first
    weight_a = splat(out, weights[first])
    weight_b = splat(out, weights[first + 1] if left > 1 else 0.0)
    weight_c = splat(out, weights[first + 2] if left > 2 else 0.0)
    weight_d = splat(out, weights[first + 3] if left > 3 else 0.0)
    for i in range(0, out.size, lanes(out)):
        if ahead:
            for row in (a, b, c, d):
                prefetch(row, ahead + i)
        part = fma(load(b, i), weight_b, fma(load(a, i), weight_a, load(out, i)))
        store(out, i, fma(load(d, i), weight_d, fma(load(c, i), weight_c, part)))


@lean
def row_dots(rows: Table, x: Vector, out: Vector) -> None:
    """out = rows·x."""
    for j in range(0, rows.shape[0], 4):
        out[j], out[j + 1], out[j + 2], out[j + 3] = _dot_four(rows, j, x)


@lean
def add_rows(rows: Table, weights: Vector, out: Vector) -> None:
    """out += rowsᵀ·weights."""
    for j in range(0, rows.shape[0], 4):
        _add_four(rows, j, weights, out, 0)


@lean
def add_panel(rows: Table, weights: Vector, out: Vector) -> None:
    """`add_rows` for rows that are in the cache, while fetching as many again that follow them."""
    for j in range(0, rows.shape[0], 4):
        _add_four(rows, j, weights, out, rows.size)


@lean
def constrain(rows: Table, targets: Vector, x: Vector) -> None:
    """Move x along orthonormal rows until rows·x = targets, leaving the moves in `targets`.

    Each four rows are used twice while they are still in the nearest cache. The last go first: a
    solver's query lies mostly along them, and the earlier ones then remove their rounding error.
    """
    for stop in range(rows.shape[0], 0, -4):
        first = max(stop - 4, 0)
        dots = _dot_four(rows[:stop], first, x)
        for k in range(4):
            targets[first + k] -= dots[k] if first + k < stop else 0.0
        _add_four(rows[:stop], first, targets, x, 0)


@lean
def rescale(out: Vector, factor: float, x: Vector) -> None:
    """out = factor·x, for padded vectors of one type."""
    weight, zero = splat(x, factor), splat(x, 0.0)
    for i in range(0, out.size, lanes(x)):
        store(out, i, fma(load(x, i), weight, zero))


@lean
def squared_length(x: Vector) -> float:
    """xᵀx, for a padded vector."""
    total = zero = splat(x, 0.0)
    for i in range(0, x.size, lanes(x)):
        total = fma(load(x, i), load(x, i), total)
    return totals(total, zero, zero, zero)[0]
