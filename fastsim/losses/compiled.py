"""A loss as machine code: for solvers as a `CompiledLoss`, for NumPy arrays as `vectorised`."""

import functools
from typing import NamedTuple

import numpy as np
from numba import types
from numba.core import errors
from numpy.typing import ArrayLike

from fastsim.errors import InputError
from fastsim.jit.binding import formula_type
from fastsim.jit.compiler import (
    VECTOR,
    Interface,
    Routine,
    helper,
    in_place_kernel,
    record_type,
)
from fastsim.jit.system import view
from fastsim.jit.vectors import Vector
from fastsim.losses import compiled_functions  # noqa: F401  (it registers them with Numba)
from fastsim.losses.base import Loss
from fastsim.losses.loops import Loop, Sums, run_loop

MASK = types.boolean[::1]
_ARGUMENTS = (types.int64, MASK, VECTOR, types.float64, VECTOR, VECTOR)
_LOOP = Interface(types.UniTuple(types.float64, 2), types.voidptr, *_ARGUMENTS)
_call = _LOOP.call
_PROBES = np.outer([-1, 1], np.geomspace(1e-3, 1e4, 22)).ravel()


class CompiledLoss(NamedTuple):
    """The address of a loss's loops, its parameters, and the two facts that solvers branch on."""

    routine: int
    parameters: Vector
    kinked: bool
    quadratic: bool


COMPILED_LOSS = record_type(CompiledLoss, parameters=VECTOR)


@functools.cache
def _routine(loss_class: type[Loss]) -> Routine:
    signature = _LOOP.signature.return_type(formula_type(loss_class), *_ARGUMENTS)
    return Routine(run_loop, signature, cached=loss_class.is_built_in())


def compile_loss(loss: Loss) -> CompiledLoss:
    """Compile the loss's class if it is new, and bind these parameters to it."""
    compiled = _bound(loss)
    if not loss.is_built_in():
        _check_current(loss, compiled)
    return compiled


def _check_current(loss: Loss, compiled: CompiledLoss) -> None:
    """Numba freezes the globals and constants that a method reads when it compiles the class."""
    scores = _run(compiled, Loop.DERIVATIVES, _PROBES, 0.0)[0]
    if not np.allclose(scores, list(map(loss.score, _PROBES.tolist())), rtol=1e-9, atol=1e-13):
        raise InputError(
            f"the loss {type(loss).__name__} reads a value that has changed since it was compiled; "
            "run its class definition again, or make that value a field"
        )


@functools.lru_cache(maxsize=256)
def _bound(loss: Loss) -> CompiledLoss:
    try:
        address = _routine(type(loss)).address  # type: ignore[arg-type]
    except errors.NumbaError as error:
        raise InputError(
            f"the loss {type(loss).__name__} cannot be compiled; its methods may use arithmetic, "
            f"math and NumPy functions of one number, and each other. Numba says: {error}"
        ) from error
    parameters = np.array(list(loss.parameters.values()), dtype=float)
    return CompiledLoss(address, parameters, bool(loss.kinked), loss.quadratic)


@helper
def apply(
    loss: CompiledLoss,
    loop: Loop,
    kept: Vector,
    points: Vector,
    step: float,
    first: Vector,
    second: Vector,
) -> Sums:
    """Run one of the loss's loops."""
    arguments = (loss.parameters.ctypes, loop.value, kept, points, step, first, second)
    return _call(loss.routine, arguments)


@helper
def score_at(loss: CompiledLoss, residual: float) -> float:
    """L′ at one residual."""
    unused = loss.parameters
    return apply(loss, Loop.AT, view(unused, 0, np.bool_), unused, residual, unused, unused)[0]


@in_place_kernel
def _apply(
    routine: int,
    parameters: Vector,
    loop: int,
    kept: Vector,
    points: Vector,
    step: float,
    first: Vector,
    second: Vector,
) -> None:
    _call(routine, (parameters.ctypes, loop, kept, points, step, first, second))


def _run(loss: CompiledLoss, loop: Loop, points: ArrayLike, step: float) -> tuple[Vector, Vector]:
    flat = np.array(points, dtype=float, order="C").reshape(-1)
    kept, first, second = np.ones(flat.size, bool), np.empty_like(flat), np.empty_like(flat)
    _apply(loss.routine, loss.parameters, loop.value, kept, flat, float(step), first, second)
    return first.reshape(np.shape(points)), second.reshape(np.shape(points))


class VectorisedLoss:
    """A loss's functions on arrays of any shape."""

    def __init__(self, loss: Loss) -> None:
        self._loss = compile_loss(loss)

    def value(self, residuals: ArrayLike) -> Vector:
        """L."""
        return _run(self._loss, Loop.VALUE, residuals, 0.0)[0]

    def score(self, residuals: ArrayLike) -> Vector:
        """L′."""
        return _run(self._loss, Loop.DERIVATIVES, residuals, 0.0)[0]

    def curvature(self, residuals: ArrayLike) -> Vector:
        """L″."""
        return _run(self._loss, Loop.DERIVATIVES, residuals, 0.0)[1]

    def prox(self, points: ArrayLike, step: float) -> Vector:
        """The prox of step·L."""
        return _run(self._loss, Loop.PROX, points, step)[0]

    def envelope(self, points: ArrayLike, step: float) -> tuple[Vector, Vector]:
        """ψ(z) = (z − prox(z))/step, and ψ′(z)."""
        return _run(self._loss, Loop.ENVELOPE, points, step)


vectorised = VectorisedLoss
