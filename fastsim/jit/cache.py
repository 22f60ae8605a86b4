"""Compiled code on disk. A cache that is damaged, full or shared can cost only a recompile.

Each function and signature has one checksummed file, so no index can point at the wrong code. The
folder is named after everything else that the code depends on: the source, Numba and the processor.
"""

import functools
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock
import llvmlite
import numba
import platformdirs
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target

PACKAGE = Path(__file__).parent.parent
_NEVER_COMPILED = {"analysis", "cli", "paper", "store", "study"}
_CHECKSUM_BYTES = 32
# A process that has held a claim for so many seconds may have been suspended.
_LONGEST_WAIT = 180


def source_digest(package: Path) -> str:
    """A hash of the source that kernels may be built from, the compiler and its target."""
    target = cpu_target.target_context.codegen().magic_tuple()
    tools = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, target
    digest = hashlib.sha256(repr(tools).encode())
    for path in sorted(package.rglob("*.py")):
        if path.relative_to(package).parts[0] not in _NEVER_COMPILED:
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@functools.cache
def cache_directory() -> Path | None:
    """The folder for this version and processor, or None where it cannot be made."""
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("fastsim")
    directory = Path(root) / source_digest(PACKAGE)
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
        return directory
    return None


class CodeCache:
    """One function's code, with the methods of Numba's own cache."""

    def __init__(self, function: Any) -> None:
        self._name = f"{function.__module__}.{function.__qualname__}"
        self.cache_path = cache_directory()

    def holds(self, signature: Any) -> bool:
        """Whether there is a file for this signature."""
        return self.cache_path is not None and os.path.exists(self._path(signature))  # noqa: PTH110

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled function, or None if it is absent or damaged."""
        context.refresh()
        try:
            data = self._path(signature).read_bytes() if self.cache_path else b""
        except OSError:
            return None
        checksum, payload = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Keep it if there is room."""
        if self.cache_path is None or compiled.library.has_dynamic_globals:
            return
        payload, partial = serialize.dumps(compiled._reduce()), self.cache_path / uuid.uuid4().hex
        with suppress(OSError):
            try:
                partial.write_bytes(hashlib.sha256(payload).digest() + payload)
                partial.replace(self._path(signature))
            finally:
                partial.unlink(missing_ok=True)

    @contextmanager
    def claim(self, signature: Any, wait: bool) -> Iterator[bool]:
        """Keep other processes from compiling the same; yields False if one of them is at it."""
        if self.cache_path is None or self.holds(signature):
            yield True
            return
        lock = filelock.FileLock(self._path(signature).with_suffix(".lock"), fallback_to_soft=False)
        try:
            lock.acquire(timeout=_LONGEST_WAIT * wait)
            mine = True
        except OSError as error:  # Without locks, the work is only done twice.
            mine = wait or not isinstance(error, filelock.Timeout)
        try:
            yield mine
        finally:
            lock.release()

    def _path(self, signature: Any) -> Path:
        assert self.cache_path is not None
        digest = hashlib.sha256(f"{self._name} {signature}".encode()).hexdigest()[:16]
        return self.cache_path / f"{self._name.rpartition('.')[2]}-{digest}.code"
