"""Holding linear algebra to one thread, so that workers neither crowd the cores nor round apart."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
_SINGLE_THREADED = 1


class Libraries:
    """NumPy's and SciPy's BLAS, which are often two libraries, and any OpenMP of users' code."""

    def __init__(self) -> None:
        import scipy.linalg  # noqa: F401  (only a loaded library can be limited)

        self._controller = ThreadpoolController()

    def limit(self) -> None:
        """For good. Some builds keep a limit for each calling thread, so each worker calls this."""
        self._controller.limit(limits=1)
        if accelerate := _accelerate():
            accelerate.BLASSetThreading(_SINGLE_THREADED)

    @contextmanager
    def limited(self) -> Iterator[None]:
        """For the body alone."""
        accelerate = _accelerate()
        before = accelerate.BLASGetThreading() if accelerate else None
        with self._controller.limit(limits=1):
            self.limit()
            try:
                yield
            finally:
                if accelerate:
                    accelerate.BLASSetThreading(before)


@cache
def _accelerate() -> Any:
    """Apple's library, which threadpoolctl does not know. It has these functions from macOS 15."""
    library = ctypes.CDLL(_ACCELERATE) if sys.platform == "darwin" else None
    return library if hasattr(library, "BLASSetThreading") else None
