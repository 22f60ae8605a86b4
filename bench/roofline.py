"""Sets the hot kernels beside this machine's limits: BLAS's arithmetic, and reading memory.

A product with a design reads each entry once, so its limit is BLAS's float32 matrix-vector product
over as many bytes, which sit in the same cache.
"""

import dataclasses
from functools import partial

import numpy as np

from bench import contest, measure
from bench.cells import CELLS
from fastsim.jit.compiler import in_place_kernel
from fastsim.jit.rows import add_rows, constrain, row_dots
from fastsim.jit.vectors import aligned

N, P = 2000, 1000
LAZY_DIRECTIONS = 24
REPEATS = 50


@in_place_kernel
def repeat(kernel, rows, x, weights):
    for _ in range(REPEATS):
        if kernel == 0:
            row_dots(rows, x, weights)
        elif kernel == 1:
            add_rows(rows, weights, x)
        else:
            constrain(rows, weights, x)


def zeros(shape, dtype):
    array = aligned(shape, dtype)
    array[...] = 0
    return array


def print_products(height: int, width: int, kernels: dict[str, int]) -> None:
    """One row for each kernel, on a float32 table of this shape."""
    rows, x = zeros((height, width), np.float32), zeros(width, np.float32)
    weights, gigabytes = zeros(height + 4, float), REPEATS * rows.nbytes / 1e9
    limit = gigabytes / measure.best_seconds(lambda: [rows @ x for _ in range(REPEATS)])
    repeat(0, rows, x, weights)  # compiles
    for name, kernel in kernels.items():
        speed = gigabytes / measure.best_seconds(partial(repeat, kernel, rows, x, weights))
        print_share(f"{name}, {height} × {width}", speed, limit, "GB/s")


def print_irls() -> None:
    """A whole fit, counting only its Gram matrices and factorisations as work."""
    square = np.ones((P, P))
    limit = 2 * P**3 / 1e9 / measure.best_seconds(lambda: square @ square)
    block = contest.compiled(
        dataclasses.replace(CELLS["huber-ridge"][0], solver="irls").study(N, P)
    ).run(0, 2)
    work = block.columns["iterations"].sum() * (N * P * P + P**3 / 3) / 1e9
    print_share(f"`irls`, Huber + ridge, {N} × {P}", work / block.seconds.sum(), limit, "GFLOP/s")


def print_share(name: str, speed: float, limit: float, unit: str) -> None:
    """One row."""
    figures = (f"{measure.figure(value)} {unit}" for value in (speed, limit))
    measure.print_row(name, *figures, f"{speed / limit:.0%}")


def main() -> None:
    """Print the table."""
    measure.begin(measure.parser(__doc__))
    measure.print_header("kernel", "fastsim", "BLAS", "share")
    print_products(N, P + 8, {"Zv": 0, "Zᵀu": 1})
    print_products(LAZY_DIRECTIONS, N, {"lazy dots": 0, "lazy sums": 1, "lazy projection": 2})
    print_irls()


if __name__ == "__main__":
    main()
