"""Compiled code that runs its own copies of its helpers.

Numba links a copy of each helper into its caller as a weak symbol, and the process then runs
whichever copy it loaded first. Copies are optimised apart and so round differently: results would
depend on whether the code came from the cache, and on what the process had run before.
"""

import gc
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _SealedLibrary(JITCodeLibrary):
    def _finalize_final_module(self) -> None:
        for function in self.get_defined_functions():
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._finalize_final_module()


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
