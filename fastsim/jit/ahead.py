"""Compiling on every core. Numba compiles one function at a time, so more processes fill the cache.

Run as a program, this compiles those of the named routines that no other process has claimed.
"""

import os
import pkgutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from fastsim.jit.cache import PACKAGE, cache_directory
from fastsim.machine import spare_memory, usable_cores

_PROCESS_BYTES = 1e9


@contextmanager
def compiling_ahead(names: Sequence[str]) -> Iterator[None]:
    """Have these routines, each named "module:routine" and the slowest first, compiled by the end.

    The other cores start on them at once, and this one joins in after the body.
    """
    routines = [pkgutil.resolve_name(name) for name in names]
    missing = [name for name, each in zip(names, routines, strict=True) if not each.is_ready]
    helpers: list[subprocess.Popen[bytes]] = []
    try:
        if missing and cache_directory() and sys.executable:
            count = min(usable_cores() - 1, len(missing), spare_memory() // _PROCESS_BYTES - 1)
            with suppress(OSError):
                helpers.extend(_start(missing) for _ in range(int(count)))
        yield
        for routine in reversed(routines):
            routine.compile(wait=False)
        for routine in reversed(routines):
            routine.compile(wait=True)
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()


def _start(names: Sequence[str]) -> subprocess.Popen[bytes]:
    """Whatever it fails to do, the process that needs the code will do and report."""
    paths = os.pathsep.join([str(PACKAGE.parent), *filter(None, [os.environ.get("PYTHONPATH")])])
    nowhere = subprocess.DEVNULL
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *names],
        env=os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
        stdin=nowhere,
        stdout=nowhere,
        stderr=nowhere,
    )


if __name__ == "__main__":
    for name in sys.argv[1:]:
        pkgutil.resolve_name(name).compile(wait=False)
