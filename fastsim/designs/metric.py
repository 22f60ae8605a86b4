"""The covariance Σ as a compiled operator: its root, its norm, and preconditioning with it."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numba.core import types

from fastsim.jit.compiler import MATRIX, VECTOR, Interface, lean, ordered, record_type
from fastsim.jit.matrices import Matrix, multiply
from fastsim.jit.vectors import Table, Vector, aligned, dot
from fastsim.model.covariance import AR1, Covariance


class Metric(NamedTuple):
    """Σ = RRᵀ, where a row of X is R times a row of Z.

    `root` is R where that is a symmetric matrix, zero beyond `band` of its diagonal, and otherwise
    empty. `table` holds what the routine needs besides; `spectrum` holds the eigenvalues.
    """

    routine: int
    diagonal: bool
    rho: float
    band: int
    spectrum: Vector
    table: Table
    root: Table


class Action(IntEnum):
    """What a metric's routine does to a vector."""

    ROOT = 0
    ROOT_TRANSPOSED = 1
    MULTIPLY = 2
    PRECONDITION = 3


METRIC = record_type(Metric, spectrum=VECTOR, table=MATRIX, root=MATRIX)
_OPERATOR = Interface(
    types.int64, METRIC, types.int64, types.float64, types.float64, VECTOR, VECTOR, VECTOR
)
_call = _OPERATOR.call
_NOTHING = np.empty((0, 0))


@lean
def apply_root(metric: Metric, transpose: bool, x: Vector, out: Vector) -> None:
    """out = Rx, or Rᵀx."""
    if metric.root.size == 0:
        action = Action.ROOT_TRANSPOSED if transpose else Action.ROOT
        _call(metric.routine, (metric, action.value, 0.0, 0.0, x, out, out))
        return
    for j in range(x.size):
        first, last = max(j - metric.band, 0), j + metric.band + 1
        out[j] = dot(x[first:last], metric.root[j, first:])


@lean
def apply_covariance(metric: Metric, x: Vector, out: Vector) -> None:
    """out = Σx."""
    _call(metric.routine, (metric, Action.MULTIPLY.value, 0.0, 0.0, x, out, out))


@lean
def squared_norm(metric: Metric, x: Vector, scratch: Vector) -> float:
    """xᵀΣx."""
    apply_covariance(metric, x, scratch)
    return abs(dot(x, scratch))


@lean
def precondition(
    metric: Metric, curvature: float, ridge: float, x: Vector, out: Vector, scratch: Vector
) -> None:
    """out = (curvature·Σ + ridge)⁻¹x, or very nearly."""
    _call(metric.routine, (metric, Action.PRECONDITION.value, curvature, ridge, x, out, scratch))


@_OPERATOR.routine
def diagonal_routine(
    metric: Metric, action: int, curvature: float, ridge: float, x: Vector, out: Vector, _: Vector
) -> int:
    if action == Action.PRECONDITION.value:
        for j in range(x.size):
            out[j] = x[j] / (curvature * metric.spectrum[j] + ridge)
    else:
        factors = metric.spectrum if action == Action.MULTIPLY.value else metric.table[0]
        for j in range(x.size):
            out[j] = x[j] * factors[j]
    return 0


@ordered
def _discount(x: Vector, pole: float, gain: float, out: Vector) -> None:
    """outᵢ = gain·xᵢ + pole·outᵢ₋₁, four at a time so that one product in four waits its turn."""
    square = pole * pole
    carry = 0.0
    whole = x.size - x.size % 4
    for block in range(whole // 4):
        i = 4 * block
        a = gain * x[i]
        b = gain * x[i + 1] + pole * a
        c = gain * x[i + 2] + pole * b
        d = gain * x[i + 3] + pole * c
        out[i], out[i + 1] = a + pole * carry, b + square * carry
        out[i + 2] = c + square * pole * carry
        out[i + 3] = carry = d + square * square * carry
    for i in range(whole, x.size):
        out[i] = carry = gain * x[i] + pole * carry


@lean
def _whiten_twice(
    rho: float, curvature: float, ridge: float, x: Vector, out: Vector, scratch: Vector
) -> None:
    """curvature·Σ + ridge is the covariance of an ARMA(1, 1) process: apply its whitening filter
    forwards, then backwards. Only the first few rows are inexact.
    """
    middle = curvature * (1 - rho * rho) + ridge * (1 + rho * rho)
    ratio = ridge * rho / middle
    innovation = middle * (1 + math.sqrt(1 - 4 * ratio * ratio)) / 2
    pole = ridge * rho / innovation
    _discount(x, pole, 1 / innovation, scratch)
    out[0] = x[0] / (curvature + ridge)
    for j in range(x.size - 1):
        out[j + 1] = scratch[j + 1] - rho * scratch[j]
    _discount(out[::-1], pole, 1.0, scratch[::-1])
    out[-1] = scratch[-1]
    for j in range(x.size - 1):
        out[j] = scratch[j] - rho * scratch[j + 1]


@_OPERATOR.routine
def _autoregressive(
    metric: Metric,
    action: int,
    curvature: float,
    ridge: float,
    x: Vector,
    out: Vector,
    scratch: Vector,
) -> int:
    """R is the Cholesky factor: the recursion that generates the process."""
    rho = metric.rho
    innovation = math.sqrt(1 - rho * rho)
    if action == Action.PRECONDITION.value:
        _whiten_twice(rho, curvature, ridge, x, out, scratch)
        return 0
    if action != Action.ROOT.value:
        _discount(x[::-1], rho, innovation, out[::-1])
        out[0] /= innovation
        x = out
    if action != Action.ROOT_TRANSPOSED.value:
        first = x[0]
        x[0] = first / innovation
        _discount(x, rho, innovation, out)
        x[0] = first
    return 0


@_OPERATOR.routine
def _general(
    metric: Metric,
    action: int,
    curvature: float,
    ridge: float,
    x: Vector,
    out: Vector,
    scratch: Vector,
) -> int:
    """The table is Σ above its eigenvectors."""
    if action == Action.MULTIPLY.value:
        multiply(Matrix(metric.table[: x.size], False), 1.0, x, out)
        return 0
    eigenvectors = metric.table[x.size :]
    multiply(Matrix(eigenvectors, True), 1.0, x, scratch)
    for j in range(x.size):
        scratch[j] /= curvature * metric.spectrum[j] + ridge
    multiply(Matrix(eigenvectors, False), 1.0, scratch, out)
    return 0


def diagonal_metric(variances: Vector) -> Metric:
    """Σ with these variances and no correlation."""
    table = aligned((2, len(variances)))
    table[0], table[1] = np.sqrt(variances), variances
    return Metric(diagonal_routine.address, True, 0.0, 0, table[1], table, _NOTHING)


def correlated_metric(covariance: Covariance, symmetric: bool) -> Metric:
    """A Σ that is not diagonal. Only Gaussian entries have the same law under every root."""
    spectrum = np.array(covariance.eigenvalues)
    recursive = isinstance(covariance, AR1)
    root, band = (_NOTHING, 0) if recursive and not symmetric else _banded_root(covariance)
    if isinstance(covariance, AR1):
        return Metric(
            _autoregressive.address, False, covariance.rho, band, spectrum, _NOTHING, root
        )
    table = np.ascontiguousarray(
        np.vstack([covariance.matrix(), np.array(covariance.eigenvectors)])
    )
    return Metric(_general.address, False, 0.0, band, spectrum, table, root)


def _banded_root(covariance: Covariance) -> tuple[Table, int]:
    """Σ^½ without the diagonals that lie below its own rounding error."""
    root = covariance.symmetric_root()
    negligible = 1e-12 * root.diagonal().min()
    band = covariance.p - 1
    while band and np.abs(root.diagonal(band)).max() < negligible:
        band -= 1
    return np.ascontiguousarray(np.triu(np.tril(root, band), -band)), band
