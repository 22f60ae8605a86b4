"""Sharing a store between its readers and its writer, on Windows as elsewhere.

Windows lets nothing replace a file that is open, unless each reader has allowed that. And its locks
are binding, so the one that HDF5 takes to read a file would stop every commit.
"""

import io
import os
import sys
from pathlib import Path

from fastsim.errors import InputError

if sys.platform == "win32":
    import _winapi
    import ctypes
    import msvcrt

    _SHARE_EVERYTHING = 0x7
    # No store is this long, so the lock is in no one's way but that of HDF5's, which covers all.
    _FAR_BEYOND_THE_END = 1 << 42

    def _open_shared(name: str, flags: int) -> int:
        access = _winapi.GENERIC_READ, _SHARE_EVERYTHING, _winapi.NULL, _winapi.OPEN_EXISTING
        handle = _winapi.CreateFile(os.fspath(name), *access, 0, _winapi.NULL)
        return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)

    def open_to_read(path: Path) -> io.FileIO:
        """The file, which goes on showing the same bytes if it is replaced."""
        return io.FileIO(path, opener=_open_shared)

    def open_to_write(path: Path) -> io.FileIO:
        """The file, with readers that would lock it kept out."""
        file = io.FileIO(path, "r+")
        try:
            file.seek(_FAR_BEYOND_THE_END)
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        except PermissionError:
            file.close()
            raise _held_open(path) from None
        except OSError:  # The file system has no such locks.
            pass
        return file

    def replace(new: Path, target: Path) -> None:
        """Put the new file in the target's place."""
        try:
            new.replace(target)
        except PermissionError:
            kernel = ctypes.WinDLL("kernel32", use_last_error=True)
            # With a backup's name, a failure half way leaves both files where they were.
            backup = new.with_name(f".{os.urandom(8).hex()}.replaced")
            if not kernel.ReplaceFileW(str(target), str(new), str(backup), 0, None, None):
                if backup.exists() and not target.exists():
                    backup.rename(target)
                raise _held_open(target) from None
            backup.unlink(missing_ok=True)

else:

    def open_to_read(path: Path) -> io.FileIO:
        """The file, which goes on showing the same bytes if it is replaced."""
        return io.FileIO(path)

    def open_to_write(path: Path) -> io.FileIO:
        """The file."""
        return io.FileIO(path, "r+")

    def replace(new: Path, target: Path) -> None:
        """Put the new file in the target's place."""
        new.replace(target)


def _held_open(path: Path) -> InputError:
    return InputError(
        f"cannot write {path}: another program, such as xarray or h5py, has it open. Close it "
        "there and repeat the command; nothing is lost"
    )
