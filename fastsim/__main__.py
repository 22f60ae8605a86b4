"""The process behind `fastsim` and `python -m fastsim`."""

import gc
import io
import os
import sys

from fastsim.cli import main

# Importing Numba and SciPy makes over 100,000 lasting objects. Searching them for garbage, again
# and again and once more at exit, would be a quarter of a small run.
OBJECTS_BETWEEN_COLLECTIONS = 100_000


def launch() -> None:
    """Run the command line, and exit."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    # Before macOS 15, Apple's BLAS can be held to one thread only before it is loaded.
    os.environ.setdefault("VECLIB_MAXIMUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would give a file or a pipe a code page that has no Greek letters.
            stream.reconfigure(
                encoding=None if stream.isatty() else "utf-8", errors="backslashreplace"
            )
    try:
        main(prog_name="fastsim")
    finally:
        gc.freeze()


if __name__ == "__main__":
    launch()
