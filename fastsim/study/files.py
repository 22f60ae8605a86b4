"""Explains why one of the user's files cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fastsim.errors import InputError


@contextmanager
def reading(
    path: Path, limit: int, not_text: str = "the file is not UTF-8 text; save it as UTF-8"
) -> Iterator[None]:
    """Refuse a file of over `limit` bytes, and turn a failure to read it into `InputError`."""
    try:
        size = path.stat().st_size
        if size > limit:
            raise InputError(f"the file has {size:,} bytes; the limit is {limit:,}")
        yield
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(not_text) from None
