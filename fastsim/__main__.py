"""The process behind `fastsim` and `python -m fastsim`."""

import gc

from fastsim.cli import main

# Importing Numba and SciPy makes over 100,000 lasting objects. Searching them for garbage, again
# and again and once more at exit, would be a quarter of a small run.
OBJECTS_BETWEEN_COLLECTIONS = 100_000


def launch() -> None:
    """Run the command line, and exit."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        main(prog_name="fastsim")
    finally:
        gc.freeze()


if __name__ == "__main__":
    launch()
