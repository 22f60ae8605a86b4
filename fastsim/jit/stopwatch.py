"""A clock that stands still while its thread compiles or waits to, so that timings are of fits."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba.core import event


class _Pauses(threading.local, event.Listener):
    """Each thread's pauses, which may be nested."""

    depth, began, total = 0, 0.0, 0.0

    def on_start(self, _: Any = None) -> None:
        self.began = self.began if self.depth else time.perf_counter()
        self.depth += 1

    def on_end(self, _: Any = None) -> None:
        self.depth -= 1
        self.total += 0.0 if self.depth else time.perf_counter() - self.began


_pauses = _Pauses()
event.register("numba:compiler_lock", _pauses)


def working_seconds() -> float:
    """The clock's reading on this thread."""
    return time.perf_counter() - _pauses.total


@contextmanager
def paused() -> Iterator[None]:
    """Stop the clock for a wait that Numba does not know of."""
    _pauses.on_start()
    try:
        yield
    finally:
        _pauses.on_end()
