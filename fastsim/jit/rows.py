"""Products with a table whose rows are padded to whole registers, four rows to a pass.

Coefficient vectors need room for three entries past the last row.
"""

from fastsim.jit.compiler import lean, ordered
from fastsim.jit.simd import fma, lanes, load, splat, store, total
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
    return total(sum_a), total(sum_b), total(sum_c), total(sum_d)


@ordered
def _add_four(rows: Table, first: int, weights: Vector, out: Vector) -> None:
    a, b, c, d = _four_rows(rows, first)
    left = rows.shape[0] - first
    weight_a = splat(out, weights[first])
    weight_b = splat(out, weights[first + 1] if left > 1 else 0.0)
    weight_c = splat(out, weights[first + 2] if left > 2 else 0.0)
    weight_d = splat(out, weights[first + 3] if left > 3 else 0.0)
    for i in range(0, out.size, lanes(out)):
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
        _add_four(rows, j, weights, out)


@lean
def constrain(rows: Table, targets: Vector, x: Vector) -> None:
    """Move x along orthonormal rows until rows·x = targets, leaving the moves in `targets`.

    Each four rows are used twice while they are still in the nearest cache.
    """
    for j in range(0, rows.shape[0], 4):
        dots = _dot_four(rows, j, x)
        for k in range(4):
            targets[j + k] -= dots[k]
        _add_four(rows, j, targets, x)
