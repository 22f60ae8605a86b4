"""A store's dealings with the file system: one writer, room on the disk, and atomic replacement."""

import errno
import io
import os
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from fastsim.errors import FastsimError, InputError
from fastsim.store.sharing import replace

# Cray's file systems answer with Linux's own 524, which has no name in C.
NO_LOCKS = {errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, 524}
NO_ROOM = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Refuse to go on if another process is writing to `path`, and keep others out meanwhile."""
    check_destination(path)
    sidecar = _beside(path, "lock")
    # A soft lock would outlive a killed job, and bar its resumption on another node.
    lock = filelock.FileLock(sidecar, blocking=False, fallback_to_soft=False)
    with explained_write_errors(path):
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(f"another process is writing to {path}; wait or stop it") from None
        except OSError as error:
            if error.errno not in NO_LOCKS:
                raise
            message = (
                f"the file system of {path} has no locks, so a second writer cannot be noticed"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=1)
    try:
        yield
    finally:
        # The lock still holds, so these can only be ours or a killed run's.
        for leftover in (_beside(path, "building"), sidecar):
            with suppress(OSError):
                leftover.unlink()
        lock.release()


def check_destination(path: Path) -> None:
    """Refuse a path at which no store can be made."""
    if not os.path.isdir(path.parent):  # noqa: PTH112  (Path.is_dir raises on an overlong name)
        raise InputError(f"cannot write {path}: there is no directory {path.parent}")


def check_room(path: Path, needed: int) -> None:
    """Refuse a new file of `needed` bytes that the disk cannot hold."""
    free = free_space(path)
    if needed > free:
        raise FastsimError(
            f"not enough disk space for {path}: it needs {format_bytes(needed)}, and "
            f"{format_bytes(free)} is free. Make room and repeat the command, or store less"
        )


def free_space(path: Path) -> int:
    """The bytes available to a file at `path`."""
    return shutil.disk_usage(path.resolve().parent).free


@contextmanager
def replacement(path: Path) -> Iterator[io.FileIO]:
    """A new file that takes the place of `path` only once the body has made it whole."""
    target, temporary = path.resolve(), _beside(path, "building")
    try:
        with explained_write_errors(path):
            temporary.unlink(missing_ok=True)
            with io.FileIO(temporary, "x+") as file:
                yield file
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            replace(temporary, target)
            _sync_directory(target.parent)
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def explained_write_errors(path: Path) -> Iterator[None]:
    """Turn the operating system's refusal to write into a message."""
    try:
        yield
    except OSError as error:
        advice = ". Nothing committed is lost: make room on the disk and repeat the command"
        message = f"cannot write {path}: {error.strerror or error}"
        raise FastsimError(message + advice * (error.errno in NO_ROOM)) from None


def format_bytes(count: float) -> str:
    """A size such as "2.5 GB"."""
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def _beside(path: Path, purpose: str) -> Path:
    """A hidden companion of the file, the same through any symbolic link to it."""
    target = path.resolve()
    return target.with_name(f".{target.name}.{purpose}")


def _sync_directory(directory: Path) -> None:
    """Make a rename survive a power cut, on the systems that offer a way."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
