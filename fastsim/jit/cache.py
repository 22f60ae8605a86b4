"""Where compiled code is kept.

Numba notices an edit to a cached function's own file but not to its callees', so the directory is
named after all the source that can be compiled.
"""

import functools
import hashlib
import os
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numba
import platformdirs

PACKAGE = Path(__file__).parent.parent
# Kernels take code or constants from these without their importing the compiler.
_COMPILED_IN = {"jit", "losses", "penalties", "metrics", "solve", "status"}
_redirecting = threading.RLock()


def source_digest(package: Path) -> str:
    """A hash of the files under `package` that kernels are built from."""
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(package.rglob("*.py")):
        source = path.read_bytes()
        if b"fastsim.jit" in source or {path.parent.name, path.stem} & _COMPILED_IN:
            digest.update(source)
    return digest.hexdigest()[:16]


@functools.cache
def cache_directory() -> Path | None:
    """This version's directory, or None where it cannot be written."""
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("fastsim")
    directory = Path(root) / source_digest(PACKAGE)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        return None
    return directory


@contextmanager
def caching(variant: str) -> Iterator[bool]:
    """Send functions decorated inside the block to our directory; yields whether there is one.

    Each variant of a function has a folder to itself, because two processes that add signatures to
    one Numba index at once can leave it pointing at each other's code.
    """
    directory = cache_directory()
    with _redirecting:
        theirs = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(directory / variant) if directory else theirs
        try:
            yield directory is not None
        finally:
            numba.config.CACHE_DIR = theirs
