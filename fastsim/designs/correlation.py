"""The covariances that are not diagonal: AR(1), equicorrelation, and any other Σ as a matrix."""

import math

import numpy as np

from fastsim.designs.covariance import NOTHING, OPERATOR, Action, CompiledCovariance, spike_table
from fastsim.jit.compiler import helper
from fastsim.jit.matrices import MatrixView, multiply
from fastsim.jit.recursions import discount_backwards, discount_forwards
from fastsim.jit.rows import load_unit, row_dots
from fastsim.jit.system import view
from fastsim.jit.vectors import LANES, Table, Vector, aligned, assign, dot, padded, sum_of
from fastsim.model.covariance import AR1, Covariance, Equicorrelated


@helper
def _window_start(row: int, band: int, width: int, p: int) -> int:
    """The first column that the table keeps for the block of rows from `row`."""
    return min(max(row - band, 0), padded(p) - width)


@helper
def _apply_band(compiled: CompiledCovariance, x: Vector, out: Vector, scratch: Vector) -> None:
    """out = Σ^½x, from a float32 table of the root's rows near its diagonal."""
    size, width = len(compiled.table), 2 * compiled.table.shape[1]
    table, unit = view(compiled.table, (size, width), np.float32), view(scratch, size, np.float32)
    norm = load_unit(unit, x)
    for row in range(0, size, LANES):
        first = _window_start(row, compiled.band, width, x.size)
        row_dots(table[row : row + LANES], unit[first : first + width], scratch[size + row :])
    assign(out, norm, scratch[size:])


@helper
def _correct_start(pole: float, excess: float, x: Vector) -> None:
    """x = (I + excess·qqᵀ)⁻¹x for qⱼ = poleʲ, by Sherman and Morrison's formula."""
    power, along, squares, reach = 1.0, 0.0, 0.0, 0
    while reach < x.size and abs(power) > 1e-6:
        along, squares = along + power * x[reach], squares + power * power
        power, reach = power * pole, reach + 1
    power = excess * along / (1 + excess * squares)
    for j in range(reach):
        x[j] -= power
        power *= pole


@helper
def _whiten_twice(
    rho: float, curvature: float, ridge: float, x: Vector, out: Vector, scratch: Vector
) -> None:
    """curvature·Σ + ridge is the covariance of an ARMA(1, 1) process: apply its whitening filter
    forwards, then backwards. The filter starts as if from rest, which one rank corrects.
    """
    middle = curvature * (1 - rho * rho) + ridge * (1 + rho * rho)
    ratio = ridge * rho / middle
    innovation = middle * (1 + math.sqrt(1 - 4 * ratio * ratio)) / 2
    pole = ridge * rho / innovation
    discount_forwards(x, pole, 1 / innovation, scratch)
    out[0] = scratch[0]
    for j in range(x.size - 1):
        out[j + 1] = scratch[j + 1] - rho * scratch[j]
    _correct_start(pole, (curvature + ridge) / innovation - 1, out)
    discount_backwards(out, pole, 1.0, scratch)
    out[-1] = scratch[-1]
    for j in range(x.size - 1):
        out[j] = scratch[j] - rho * scratch[j + 1]


@OPERATOR.routine
def _autoregressive(
    compiled: CompiledCovariance,
    action: int,
    curvature: float,
    ridge: float,
    x: Vector,
    out: Vector,
    scratch: Vector,
) -> float:
    """Without a `root`, R is the Cholesky factor: the recursion that generates the process."""
    rho = compiled.rho
    innovation = math.sqrt(1 - rho * rho)
    if action == Action.PRECONDITION.value:
        _whiten_twice(rho, curvature, ridge, x, out, scratch)
    elif action <= Action.ROOT_TRANSPOSED.value and compiled.root.size:
        _apply_band(compiled, x, out, scratch)
    elif action == Action.ROOT.value:
        assign(out, innovation, x)
        out[0] = x[0]
        discount_forwards(out, rho, 1.0, out)
    else:
        discount_backwards(x, rho, innovation, out)
        out[0] /= innovation
        if action == Action.MULTIPLY.value:
            out[0] /= innovation
            discount_forwards(out, rho, innovation, out)
    return dot(out, out) if action == Action.SQUARED_NORM.value else 0.0


@OPERATOR.routine
def _equicorrelated(
    compiled: CompiledCovariance,
    action: int,
    curvature: float,
    ridge: float,
    x: Vector,
    out: Vector,
    scratch: Vector,
) -> float:
    """Every function of Σ scales the mean of x by one number, and the rest of x by another."""
    along, across = compiled.spectrum[0], 1 - compiled.rho
    if action == Action.PRECONDITION.value:
        along, across = 1 / (curvature * along + ridge), 1 / (curvature * across + ridge)
    elif action != Action.MULTIPLY.value:
        along, across = math.sqrt(along), math.sqrt(across)
    mean = sum_of(x) / x.size
    for j in range(x.size):
        out[j] = across * (x[j] - mean) + along * mean
    return dot(out, out) if action == Action.SQUARED_NORM.value else 0.0


@OPERATOR.routine
def _general(
    compiled: CompiledCovariance,
    action: int,
    curvature: float,
    ridge: float,
    x: Vector,
    out: Vector,
    scratch: Vector,
) -> float:
    """The table is Σ above its eigenvectors."""
    if action == Action.PRECONDITION.value:
        eigenvectors = compiled.table[x.size :]
        multiply(MatrixView(eigenvectors, True), 1.0, x, out)
        for j in range(x.size):
            scratch[j] = out[j] / (curvature * compiled.spectrum[j] + ridge)
        multiply(MatrixView(eigenvectors, False), 1.0, scratch, out)
    elif action == Action.MULTIPLY.value:
        multiply(MatrixView(compiled.table[: x.size], False), 1.0, x, out)
    else:
        multiply(MatrixView(compiled.root, False), 1.0, x, out)
    return dot(out, out) if action == Action.SQUARED_NORM.value else 0.0


def correlated_covariance(covariance: Covariance, symmetric: bool) -> CompiledCovariance:
    """A Σ that is not diagonal. Only Gaussian entries have the same law under every root."""
    spectrum = np.array(covariance.eigenvalues)
    bare = CompiledCovariance(0, False, 0.0, 0, spectrum.max(), spectrum, NOTHING, NOTHING, NOTHING)
    if isinstance(covariance, Equicorrelated):
        places, bulk = covariance.spikes
        spikes = spike_table(len(places), covariance.p)
        spikes[:, : covariance.p] = covariance.p**-0.5
        routine = _equicorrelated.address
        return bare._replace(routine=routine, rho=covariance.rho, bulk=bulk, spikes=spikes)
    if isinstance(covariance, AR1):
        band, table, root = _banded_root(covariance) if symmetric else (0, NOTHING, NOTHING)
        routine, rho = _autoregressive.address, covariance.rho
        return bare._replace(routine=routine, rho=rho, band=band, table=table, root=root)
    table = np.ascontiguousarray(
        np.vstack([covariance.matrix(), np.array(covariance.eigenvectors)])
    )
    root = np.ascontiguousarray(covariance.symmetric_root())
    return bare._replace(routine=_general.address, table=table, root=root)


def _banded_root(covariance: Covariance) -> tuple[int, Table, Table]:
    """The band of Σ^½ that float32 can see, its table for `_apply_band`, and the root."""
    p, root = covariance.p, np.ascontiguousarray(covariance.symmetric_root())
    negligible = 1e-8 * root.diagonal().min()
    band = p - 1
    while band and np.abs(root.diagonal(band)).max() < negligible:
        band -= 1
    table = aligned((padded(p), min(padded(2 * band + LANES), padded(p))), np.float32)
    table[:] = 0
    for row in range(0, p, LANES):
        first = _window_start(row, band, table.shape[1], p)
        block = root[row : row + LANES, first : first + table.shape[1]]
        table[row : row + len(block), : block.shape[1]] = block
    return band, table.view(np.float64), root
