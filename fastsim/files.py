"""Writing a file so that it appears whole or not at all."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from fastsim.errors import FastsimError, InputError


def file_format(path: str | PathLike[str], formats: Sequence[str]) -> str:
    """The suffix of `path` in lower case and without its dot, which must be one of `formats`."""
    format = Path(path).suffix.lower().removeprefix(".")
    if format not in formats:
        suffixes = " or ".join(f".{name}" for name in formats)
        raise InputError(f"cannot write {path}: its name must end in {suffixes}")
    return format


def is_hdf5(file: BinaryIO) -> bool:
    """Whether a file that has just been opened begins as HDF5 files do."""
    return file.read(8) == b"\x89HDF\r\n\x1a\n"


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` once the block ends without an exception."""
    target = Path(path).resolve()
    _check_replaceable(Path(path))
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        file = partial.open("xb")
    except FileNotFoundError, NotADirectoryError:
        raise InputError(f"cannot write {path}: there is no directory {target.parent}") from None
    except PermissionError:
        raise InputError(f"cannot write {path}: no permission in {target.parent}") from None
    try:
        with file:
            yield file
        partial.replace(target)
    except OSError as error:
        raise FastsimError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)


def _check_replaceable(path: Path) -> None:
    """Figures and exports can be made again and so are replaced; results, by any name, are not."""
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a directory")
    if path.is_file():
        with path.open("rb") as file:
            if is_hdf5(file):
                raise InputError(
                    f"cannot write {path}: it is a store, or another HDF5 file, and those are "
                    "never replaced; choose another name"
                )


def make_directory(path: Path) -> None:
    """Make the directory, and those above it, unless it exists."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"cannot make the directory {path}: {error.strerror}") from None
