"""Numba's pipeline, changed so that each kernel and routine runs its own copies of its helpers.

Numba links a copy of each helper into its caller as a weak symbol, and the process then runs
whichever copy it loaded first. Copies are optimised apart and so round differently: results would
depend on whether the code came from the cache, and on what the process had run before. Once callers
keep their copies to themselves, a helper needs no machine code of its own, which saves compiling.
"""

import gc
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from fastsim.jit.simd import WHOLE_REGISTERS


class _Library(JITCodeLibrary):
    """Without the first of the three rounds in which Numba optimises a module."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _SealedLibrary(_Library):
    def _finalize_final_module(self) -> None:
        for function in self.get_defined_functions():
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._finalize_final_module()


class _NoEngine:
    """A code generator that has no running module in which to set a function's environment."""

    def __init__(self, codegen: Any) -> None:
        self._codegen = codegen

    def __getattr__(self, name: str) -> Any:
        return getattr(self._codegen, name)

    def set_env(self, name: str, environment: Any) -> None:
        pass


class _HelperLibrary(_Library):
    """It is optimised with its caller, unless inlining would lose its choice of registers."""

    _chooses_registers = False

    def add_ir_module(self, module: Any) -> None:
        self._chooses_registers |= any(WHOLE_REGISTERS in f.attributes for f in module.functions)
        super().add_ir_module(module)

    def _optimize_final_module(self) -> None:
        if self._chooses_registers:
            passes, builder = self._codegen._module_pass_manager()
            passes.run(self._final_module, builder)

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class LinkedOnly(Compiler):
    """The `pipeline_class` of every helper."""

    def compile_extra(self, function: Any) -> Any:
        """Numba's own pipeline, stopping short of machine code."""
        codegen = _NoEngine(self.state.targetctx.codegen())
        self.state.library = _HelperLibrary(codegen, function.__qualname__)
        return super().compile_extra(function)


class Sealed(Compiler):
    """The `pipeline_class` of every kernel and routine."""

    def compile_extra(self, function: Any) -> Any:
        """Numba's own pipeline, into a library that keeps its helpers to itself."""
        self.state.library = _SealedLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # Compiling makes millions of objects, and searching them only slows it.
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()
