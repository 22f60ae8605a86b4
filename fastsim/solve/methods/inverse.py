"""The inverse of XᵀDX on a set of columns, kept up to date by changes of rank one.

X is stored by columns, each padded to whole registers.
"""

from typing import NamedTuple

import numpy as np

from fastsim.jit.compiler import helper
from fastsim.jit.rows import add_rows, listed_dots
from fastsim.jit.simd import fma, lanes, load, splat, store
from fastsim.jit.system import view
from fastsim.jit.vectors import Table, Vector, assign, dot, fill, multiply_each, padded

# The share of its variance that is added for each column. Where too few rows have any curvature,
# it turns a direction that nothing resists into a very long step.
DAMPING = 1e-7


class Inverse(NamedTuple):
    """`table` is the inverse on the first `size[0]` of the `members`, with D in `weights`.

    `places` holds one more than each column's place among them, or 0. The rest is scratch.
    """

    X: Table
    variances: Vector
    size: Vector
    members: Vector
    places: Vector
    weights: Vector
    table: Table
    weighted: Vector
    cross: Vector
    image: Vector


@helper
def inverse_in(memory: Vector, X: Table, variances: Vector, room: int) -> Inverse:
    """The inverse in memory that starts with zeros, or that held it before."""
    (p, n), stride = X.shape, padded(room + 4) + 8
    first = -np.int64(memory.ctypes.data) % 64 // 8
    lists = view(memory[first:], (3, padded(p)), np.int64)
    rows = view(memory[first + lists.size :], (2, n), np.float64)
    table = view(memory[first + lists.size + rows.size :], (room + 2, stride), np.float64)
    size, members, places = lists[0], lists[1], lists[2]
    return Inverse(
        X, variances, size, members, places, rows[0], table[2:], rows[1], table[0], table[1]
    )


@helper
def multiply_inverse(inverse: Inverse, x: Vector, out: Vector) -> None:
    """out = inverse·x. It needs room for whole registers."""
    size = inverse.size[0]
    whole = out[: (size + 7) // 8 * 8]
    fill(whole, 0.0)
    add_rows(inverse.table[:size], x, whole)


@helper
def _add_image(inverse: Inverse, factor: float) -> None:
    """inverse += factor·image·imageᵀ."""
    size, image = inverse.size[0], inverse.image
    for a in range(size):
        row, weight = inverse.table[a], splat(image, factor * image[a])
        for k in range(0, size, lanes(image)):
            store(row, k, fma(load(image, k), weight, load(row, k)))


@helper
def enter(inverse: Inverse, column: int) -> None:
    """Add a column, as the last member."""
    X, variances, sizes, members, places, weights, table, weighted, cross, image = inverse
    size, least = sizes[0], DAMPING * variances[column]
    multiply_each(weighted, weights, X[column])
    listed_dots(X, members[:size], weighted, cross)
    multiply_inverse(inverse, cross, image)
    gain = 1 / (least + max(dot(weighted, X[column]) - dot(cross[:size], image), 0.0))
    _add_image(inverse, gain)
    store(table[size], size // 8 * 8, splat(image, 0.0))  # Stray bits could slow the arithmetic.
    for a in range(size):
        if size % 8 == 0:
            store(table[a], size, splat(image, 0.0))
        table[a, size] = table[size, a] = -gain * image[a]
    table[size, size], members[size] = gain, column
    places[column] = sizes[0] = size + 1


@helper
def leave(inverse: Inverse, place: int) -> None:
    """Remove a member, whose place the last one takes."""
    table, members, last = inverse.table, inverse.members, inverse.size[0] - 1
    assign(inverse.image[: last + 1], 1.0, table[place])
    _add_image(inverse, -1 / inverse.image[place])
    for a in range(last + 1):
        table[a, place] = table[a, last]
    assign(table[place, :last], 1.0, table[last])
    inverse.places[members[last]] = place + 1
    inverse.places[members[place]] = 0
    members[place], inverse.size[0] = members[last], last


@helper
def clear(inverse: Inverse) -> None:
    """Remove every member, and with them the rounding that has built up."""
    for column in inverse.members[: inverse.size[0]]:
        inverse.places[column] = 0
    inverse.size[0] = 0


@helper
def set_weights(inverse: Inverse, weights: Vector) -> None:
    """Change D, or clear the inverse where building it again would cost less or be surer."""
    known, cross, changes = inverse.weights, inverse.cross, 0
    for i in range(weights.size):
        changes += weights[i] != known[i]
    if 4 * changes > weights.size + inverse.size[0]:
        clear(inverse)
    # Rows that gain weight go first, so that no matrix on the way is needlessly singular.
    for gaining in range(1 if changes else -1, -1, -1):
        for i in range(weights.size):
            change, size = weights[i] - known[i], inverse.size[0]
            if change == 0 or (gaining and change < 0):
                continue
            for a in range(size):
                cross[a] = inverse.X[inverse.members[a], i]
            multiply_inverse(inverse, cross, inverse.image)
            divisor, known[i] = 1 + change * dot(cross[:size], inverse.image), weights[i]
            if divisor > DAMPING / 1000:
                _add_image(inverse, -change / divisor)
            else:
                clear(inverse)
