"""The covariance Σ as a compiled operator: its root, its norm, and preconditioning with it."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numba.core import types

from fastsim.jit.compiler import MATRIX, VECTOR, Interface, lean, record_type
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.vectors import Table, Vector, aligned, dot


class Metric(NamedTuple):
    """Σ = RRᵀ, where a row of X is R times a row of Z.

    `root` is R where that is a symmetric matrix, zero beyond `band` of its diagonal, and otherwise
    empty. `spectrum` holds the eigenvalues. A diagonal Σ has no routine, and its roots in `table`;
    any other has there what its routine needs.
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
    SQUARED_NORM = 4


METRIC = record_type(Metric, spectrum=VECTOR, table=MATRIX, root=MATRIX)
OPERATOR = Interface(
    types.float64, METRIC, types.int64, types.float64, types.float64, VECTOR, VECTOR, VECTOR
)
_call = OPERATOR.call
NOTHING = np.empty((0, 0))


@lean
def _scale(x: Vector, factors: Vector, out: Vector) -> None:
    prefer_whole_registers()
    for j in range(x.size):
        out[j] = x[j] * factors[j]


@lean
def apply_root(metric: Metric, transpose: bool, x: Vector, out: Vector, scratch: Vector) -> None:
    """out = Rx, or Rᵀx. A banded root needs scratch for two padded vectors."""
    if metric.diagonal:
        _scale(x, metric.table[0], out)
    else:
        action = Action.ROOT_TRANSPOSED if transpose else Action.ROOT
        _call(metric.routine, (metric, action.value, 0.0, 0.0, x, out, scratch))


@lean
def apply_covariance(metric: Metric, x: Vector, out: Vector) -> None:
    """out = Σx."""
    if metric.diagonal:
        _scale(x, metric.spectrum, out)
    else:
        _call(metric.routine, (metric, Action.MULTIPLY.value, 0.0, 0.0, x, out, out))


@lean
def squared_norm(metric: Metric, x: Vector, scratch: Vector) -> float:
    """xᵀΣx."""
    if not metric.diagonal:
        return _call(metric.routine, (metric, Action.SQUARED_NORM.value, 0.0, 0.0, x, scratch, x))
    total = 0.0
    for j in range(x.size):
        total += metric.spectrum[j] * x[j] * x[j]
    return total


@lean
def squared_distance(metric: Metric, x: Vector, y: Vector, gap: Vector, scratch: Vector) -> float:
    """gap = x − y; returns gapᵀΣ·gap."""
    prefer_whole_registers()
    total = 0.0
    for j in range(x.size):
        gap[j] = difference = x[j] - y[j]
        total += metric.spectrum[j] * difference * difference
    return total if metric.diagonal else squared_norm(metric, gap, scratch)


@lean
def precondition(
    metric: Metric, curvature: float, ridge: float, x: Vector, out: Vector, scratch: Vector
) -> tuple[float, float]:
    """out = (curvature·Σ + ridge)⁻¹x, or very nearly; returns xᵀout and outᵀΣ·out."""
    if metric.diagonal:
        return divide(metric.spectrum, curvature, ridge, x, out)
    _call(metric.routine, (metric, Action.PRECONDITION.value, curvature, ridge, x, out, scratch))
    return dot(x, out), squared_norm(metric, out, scratch)


@lean
def divide(
    spectrum: Vector, curvature: float, ridge: float, x: Vector, out: Vector
) -> tuple[float, float]:
    """`precondition` in Σ's eigenbasis."""
    inner = squares = 0.0
    for j in range(x.size):
        out[j] = value = x[j] / (curvature * spectrum[j] + ridge)
        inner += x[j] * value
        squares += spectrum[j] * value * value
    return inner, squares


def diagonal_metric(variances: Vector) -> Metric:
    """Σ with these variances and no correlation."""
    table = aligned((2, len(variances)))
    table[0], table[1] = np.sqrt(variances), variances
    return Metric(0, True, 0.0, 0, table[1], table, NOTHING)
