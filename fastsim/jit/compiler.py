"""The three kinds of compiled function: kernels, their helpers, and routines.

A routine is compiled on its own and called through its address. Solvers reach losses, designs and
samplers that way, so each is compiled once, when first needed, instead of once per combination.
Routines and their helpers never allocate, which frees them from reference counting.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils, event
from numba.core.ccallback import CFunc
from numba.extending import intrinsic, register_jitable

from fastsim.jit.cache import CodeCache
from fastsim.jit.sealing import LinkedOnly, Sealed
from fastsim.jit.stopwatch import paused

# Sums may be reordered so that they vectorise, but NaN and infinity keep their meaning.
OPTIONS = {"fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}
IN_PLACE = {**OPTIONS, "_nrt": False}
# The options of helpers.
NO_ALLOCATION = {**IN_PLACE, "pipeline_class": LinkedOnly}
INLINED = {**NO_ALLOCATION, "forceinline": True}
IN_ORDER = {**INLINED, "fastmath": {"contract"}}

VECTOR = types.float64[::1]
MATRIX = types.float64[:, ::1]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """An entry point from Python that releases the GIL and is cached on disk."""
    return _entry_point(function, OPTIONS)


def in_place_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that allocates nothing, and so may pass its arrays to routines."""
    return _entry_point(function, IN_PLACE)


def _entry_point[Function: Callable[..., Any]](
    function: Function, options: dict[str, Any]
) -> Function:
    dispatcher = numba.njit(nogil=True, pipeline_class=Sealed, **options)(function)
    dispatcher._cache = CodeCache(function)
    return cast(Function, dispatcher)


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that is compiled into its callers, and allocates nothing."""
    return cast(Function, register_jitable(**NO_ALLOCATION)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A helper that is always inlined, so that a loop which calls it can vectorise."""
    return cast(Function, register_jitable(**INLINED)(function))


def ordered[Function: Callable[..., Any]](function: Function) -> Function:
    """A small helper, always inlined, whose arithmetic keeps the order written."""
    return cast(Function, register_jitable(**IN_ORDER)(function))


class Routine:
    """A function with a fixed signature, compiled when its address is first asked for.

    Users' code is never `cached`. A routine that is `flat` has all its helpers inlined, which
    speeds up short calls and slows compiling.
    """

    def __init__(
        self, function: Callable[..., Any], signature: Any, cached: bool = True, flat: bool = True
    ) -> None:
        self._function, self._signature = function, signature
        self._cache = CodeCache(function) if cached else None
        self._options = {**IN_PLACE, "forceinline": flat}
        self._compiled: Any = None
        self._compiling = threading.Lock()

    @property
    def address(self) -> int:
        """Where the machine code starts."""
        self.compile(wait=True)
        return int(self._compiled.address)

    @property
    def is_ready(self) -> bool:
        """Whether it is compiled, here or in the cache."""
        return bool(self._compiled or (self._cache and self._cache.holds(self._signature)))

    def compile(self, wait: bool) -> None:
        """Compile or load it. If another process is compiling it, `wait` for that or leave it."""
        with paused(), self._compiling:
            if self._compiled is not None:
                return
            claim = self._cache.claim(self._signature, wait) if self._cache else nullcontext(True)
            with claim as mine:
                if mine:
                    signature = self._signature.args, self._signature.return_type
                    compiled = CFunc(self._function, signature, {}, self._options, Sealed)
                    compiled._cache = self._cache or compiled._cache  # type: ignore[attr-defined]
                    compiled.compile()
                    self._compiled = compiled


class Interface:
    """A signature that several routines share; `call(address, arguments)` calls one of them."""

    def __init__(self, result: Any, *parameters: Any) -> None:
        self.signature = result(*parameters)
        self.call = _caller(self.signature)

    def routine(self, function: Callable[..., Any]) -> Routine:
        """Decorator for a function that implements the interface."""
        return Routine(function, self.signature)

    def long_routine(self, function: Callable[..., Any]) -> Routine:
        """The same, for one whose steps are too long to gain from having every helper inlined."""
        return Routine(function, self.signature, flat=False)

    def variant(self, closure: Callable[..., Any], name: str, flat: bool = True) -> Routine:
        """One of several routines that a factory makes from the same source."""
        # Symbols and cached files are named after the function.
        closure.__qualname__ = f"{closure.__name__}_{name}"
        return Routine(closure, self.signature, flat=flat)


def _caller(callee: Any) -> Any:
    @intrinsic
    def call(typing_context: Any, address: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            given = cgutils.unpack_tuple(builder, values[1])
            passed = [
                context.cast(builder, *conversion)
                for conversion in zip(given, arguments, callee.args, strict=True)
            ]
            shape = ir.FunctionType(
                context.get_value_type(callee.return_type), [value.type for value in passed]
            )
            return builder.call(builder.inttoptr(values[0], shape.as_pointer()), passed)

        return callee.return_type(types.int64, arguments), generate

    return call


def record_type(record: type, **fields: Any) -> Any:
    """The Numba type of a NamedTuple class, from its annotations or the types given by name."""
    scalars = {int: types.int64, float: types.float64, bool: types.boolean}
    members = [fields.get(name) or scalars[kind] for name, kind in record.__annotations__.items()]
    return types.BaseTuple.from_types(members, record)


@contextmanager
def on_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` for each function that the block compiles and does not find in the cache."""

    class Announcer(event.Listener):
        def on_start(self, happening: Any) -> None:
            if happening.data["name"].startswith("translate_bytecode"):
                callback()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:run_pass", Announcer()):
        yield
