"""The covariance Σ as a compiled operator: its root, its norm, and preconditioning with it."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numba.core import types

from fastsim.jit.compiler import MATRIX, VECTOR, Interface, helper, record_type
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.vectors import Table, Vector, aligned, dot, multiply_each, padded, weighted_squares
from fastsim.model.covariance import Covariance


class CompiledCovariance(NamedTuple):
    """Σ = RRᵀ, where a row of X is R times a row of Z.

    `root` is R where that is a symmetric matrix, zero beyond `band` of its diagonal, and otherwise
    empty. `spectrum` holds the eigenvalues. A diagonal Σ has no routine, and its roots in `table`;
    any other has there what its routine needs. A vector may have one more entry than Σ has rows,
    for an intercept, whose column has mean square 1 and is uncorrelated with the rest.

    Where Σ is diagonal but for a few dominant eigenvectors, those are the rows of `spikes`. No
    other eigenvalue exceeds `bulk`.
    """

    routine: int
    diagonal: bool
    rho: float
    band: int
    bulk: float
    spectrum: Vector
    table: Table
    root: Table
    spikes: Table


class Action(IntEnum):
    """What a covariance's routine does to a vector."""

    ROOT = 0
    ROOT_TRANSPOSED = 1
    MULTIPLY = 2
    PRECONDITION = 3
    SQUARED_NORM = 4


COMPILED_COVARIANCE = record_type(
    CompiledCovariance, spectrum=VECTOR, table=MATRIX, root=MATRIX, spikes=MATRIX
)
OPERATOR = Interface(
    types.float64,
    COMPILED_COVARIANCE,
    types.int64,
    types.float64,
    types.float64,
    VECTOR,
    VECTOR,
    VECTOR,
)
_call = OPERATOR.call
NOTHING = np.empty((0, 0))


@helper
def apply_root(
    covariance: CompiledCovariance, transpose: bool, x: Vector, out: Vector, scratch: Vector
) -> None:
    """out = Rx, or Rᵀx. A banded root needs scratch for two padded vectors."""
    if covariance.diagonal:
        multiply_each(out[: x.size], covariance.table[0], x)
    else:
        action = Action.ROOT_TRANSPOSED if transpose else Action.ROOT
        _call(covariance.routine, (covariance, action.value, 0.0, 0.0, x, out, scratch))


@helper
def apply_covariance(covariance: CompiledCovariance, x: Vector, out: Vector) -> None:
    """out = Σx."""
    p = covariance.spectrum.size
    if covariance.diagonal:
        multiply_each(out[:p], covariance.spectrum, x)
    else:
        _call(
            covariance.routine, (covariance, Action.MULTIPLY.value, 0.0, 0.0, x[:p], out[:p], out)
        )
    if x.size > p:
        out[p] = x[p]


@helper
def squared_norm(covariance: CompiledCovariance, x: Vector, scratch: Vector) -> float:
    """xᵀΣx, in which an intercept has no part."""
    if covariance.diagonal:
        return weighted_squares(x, covariance.spectrum)
    p, action = covariance.spectrum.size, Action.SQUARED_NORM.value
    return _call(covariance.routine, (covariance, action, 0.0, 0.0, x[:p], scratch[:p], x))


@helper
def precondition(
    covariance: CompiledCovariance,
    curvature: float,
    ridge: float,
    weights: Vector,
    x: Vector,
    out: Vector,
    scratch: Vector,
) -> tuple[float, float]:
    """out = (curvature·Σ + ridge·weights)⁻¹x, or near enough; returns xᵀout and outᵀΣ·out.

    Only a diagonal Σ heeds the weights.
    """
    p, spectrum = covariance.spectrum.size, covariance.spectrum
    inner = squares = 0.0
    if covariance.diagonal:
        prefer_whole_registers()
        for j in range(p):
            out[j] = value = x[j] / (curvature * spectrum[j] + ridge * weights[j])
            inner += x[j] * value
            squares += spectrum[j] * value * value
    else:
        operands = (curvature, ridge, x[:p], out[:p], scratch[:p])
        _call(covariance.routine, (covariance, Action.PRECONDITION.value) + operands)  # noqa: RUF005
        inner, squares = dot(x[:p], out), squared_norm(covariance, out, scratch)
    if x.size > p:
        out[p] = x[p] / curvature
        inner += x[p] * out[p]
    return inner, squares


def diagonal_covariance(covariance: Covariance) -> CompiledCovariance:
    """Σ in its eigenbasis."""
    table, (places, bulk) = aligned((2, covariance.p)), covariance.spikes
    table[0], table[1] = np.sqrt(covariance.eigenvalues), covariance.eigenvalues
    spikes = spike_table(len(places), covariance.p)
    spikes[range(len(places)), places] = 1.0
    return CompiledCovariance(0, True, 0.0, 0, bulk, table[1], table, NOTHING, spikes)


def spike_table(count: int, p: int) -> Table:
    """Zeros for `spikes`, with an entry for an intercept."""
    spikes = aligned((count, padded(p + 1)))
    spikes[:] = 0.0
    return spikes
