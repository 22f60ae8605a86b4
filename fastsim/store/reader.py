"""Reading a store, whole or partial, also while a run writes to it."""

# Some types are imported only for checkers, and `inspect.signature` must not look for them.
from __future__ import annotations

import io
import os
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from fastsim.errors import InputError
from fastsim.files import is_hdf5
from fastsim.metrics import METRICS
from fastsim.store.arrays import ArrayFile
from fastsim.store.header import Header, StoredCell, StoredSignal
from fastsim.store.interrupts import interrupts_deferred
from fastsim.store.layout import FORMAT_VERSION, UNCOMMITTED, Layout
from fastsim.store.messages import KINDS, Message, blank_messages
from fastsim.store.metadata import FORMAT_NAME, read_header, read_layout
from fastsim.store.sharing import open_to_read

if TYPE_CHECKING:
    from fastsim.study import Study


class Store:
    """The blocks that were committed, with a valid checksum, when the store was opened.

    It takes no lock, and keeps reading the same file if a run replaces it with a longer one.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        file = _open(self.path)
        self._finalizer = weakref.finalize(self, file.close)
        with _hdf5(file) as hdf5:
            self.format_version = int(hdf5.attrs["format_version"])
            self.layout = read_layout(hdf5)
            self.header: Header = read_header(hdf5)
            self.arrays = ArrayFile(file, self.layout, _offsets(hdf5, self.layout))
        self.refresh()

    def refresh(self) -> None:
        """Take in the blocks committed since the store was opened."""
        # For each block, the number of its replications that can be trusted.
        self.counts, self._damaged_blocks = _verify(self.arrays)
        self._spans = _spans(self.counts, self.layout.block_size)
        vars(self).pop("seconds", None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.path,)

    def close(self) -> None:
        """Release the file now rather than when the object is collected."""
        self._finalizer()

    @property
    def study_data(self) -> dict[str, Any]:
        """The study in its canonical form, which needs no user code."""
        return self.header.study_data

    @property
    def cells(self) -> list[StoredCell]:
        """Every cell, in the order of the arrays' first axis."""
        return self.header.cells

    @property
    def provenance(self) -> dict[str, str]:
        """When, where and with which versions the store was made."""
        return self.header.provenance

    @property
    def fields(self) -> tuple[str, ...]:
        """The names that `read` accepts: the metrics, and then any extras."""
        return (
            *self.metrics,
            *(name for name in ("trace", "coefficients") if name in self.layout.fields),
        )

    @property
    def metrics(self) -> tuple[str, ...]:
        """The columns with one number for each fit, in the order of their declaration."""
        return tuple(
            name for name in {**METRICS, **self.layout.columns} if name in self.layout.columns
        )

    @property
    def replications(self) -> int:
        """The number planned; for a shard, its own share."""
        return self.layout.rows

    @property
    def completed(self) -> int:
        """The number of valid replications."""
        return int(self.counts.sum())

    @property
    def damaged(self) -> list[range]:
        """The replications of each block that fails its checksum, and so is left out."""
        return [self.layout.numbers_of(block) for block in self._damaged_blocks]

    @cached_property
    def seconds(self) -> np.ndarray:
        """Each cell's solver time, summed over the valid replications."""
        total = np.zeros(self.layout.cells)
        for blocks, cells in self.arrays.tiles("seconds"):
            valid = self.counts[blocks.start : blocks.stop] > 0
            total[cells.start : cells.stop] += self.arrays.read("seconds", blocks, cells).sum(
                axis=0, where=valid[:, None]
            )
        return total

    def axes(self, estimator: str) -> dict[str, list[Any]]:
        """An estimator's swept keys with their values; its cells are in C order over them."""
        if estimator not in self.header.axes:
            known = ", ".join(map(repr, self.header.axes))
            raise InputError(f"{self.path} has no estimator {estimator!r}; it has {known}")
        return self.header.axes[estimator]

    def signal(self, cell_index: int) -> StoredSignal:
        """A cell's β* and β₀."""
        if not self.header.signals:
            raise InputError(f"{self.path} holds no β*: its study drew its own in each replication")
        return self.header.signals[self.cells[cell_index].signal]

    def messages(self, kind: str) -> dict[str, Message]:
        """The first "failure", or the first "warning", of each user's estimator that had one."""
        names = [
            name for name, table in self.study_data["estimators"].items() if "function" in table
        ]
        rows = self.message_rows()[KINDS.index(kind) :: len(KINDS)]
        found = zip(names, (Message.decode(row.tobytes()) for row in rows), strict=False)
        return {name: message for name, message in found if message}

    def message_rows(self) -> np.ndarray:
        """All the messages as they are stored."""
        if not self.layout.message_count:
            return blank_messages(0)
        return self.arrays.read("messages", *map(range, self.layout.arrays["messages"].shape))

    def study(self) -> Study:
        """The study itself; a user's own loss, penalty or data must be defined first."""
        from fastsim.study import Study

        return Study.from_data(self.study_data, self.header.covariance)

    def replication_numbers(self) -> np.ndarray:
        """The number of each valid replication, in increasing order."""
        return np.concatenate([self._numbers(rows) for rows in self._spans])

    def read(self, field: str, cell_index: int, limit: int | None = None) -> np.ndarray:
        """One cell's values in the valid replications, or in the first `limit` of them."""
        parts = []
        wanted = self.layout.rows if limit is None else limit
        for span in self._spans:
            parts.append(self.read_rows(field, cell_index, span[:wanted]))
            wanted -= len(parts[-1])
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def chunks(
        self, fields: Iterable[str], max_rows: int
    ) -> Iterator[tuple[int, np.ndarray, dict[str, np.ndarray]]]:
        """Every valid fit, cell by cell, as (cell index, replication numbers, values by field)."""
        fields = tuple(fields)
        for cell_index in range(self.layout.cells):
            for span in self._spans:
                for start in range(0, len(span), max_rows):
                    rows = span[start : start + max_rows]
                    values = {field: self.read_rows(field, cell_index, rows) for field in fields}
                    yield cell_index, self._numbers(rows), values

    def read_rows(self, field: str, cell_index: int, rows: range) -> np.ndarray:
        """One cell's values in consecutive rows, which the caller knows to be valid."""
        if field not in self.layout.fields:
            raise InputError(f"{self.path} holds no {field!r}; it has {', '.join(self.fields)}")
        index = range(self.layout.cells)[cell_index]
        values = self.arrays.read(field, range(index, index + 1), rows)[0]
        return (
            values[:, : self.cells[index].description["p"]] if field == "coefficients" else values
        )

    def row_of(self, replication: int) -> int | None:
        """The row that holds a valid replication, or None."""
        if replication not in self.layout.numbers:
            return None
        row = self.layout.numbers.index(replication)
        block, position = divmod(row, self.layout.block_size)
        return row if position < self.counts[block] else None

    def _numbers(self, rows: range) -> np.ndarray:
        numbers = self.layout.numbers[rows.start : rows.stop]
        return np.arange(numbers.start, numbers.stop, numbers.step)


def _open(path: Path) -> io.FileIO:
    try:
        if path.exists() and not path.is_file():
            kind = "a directory" if path.is_dir() else "not a regular file"
            raise InputError(f"{path} is not a fastsim store: it is {kind}")
        return open_to_read(path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


@contextmanager
def _hdf5(file: io.FileIO) -> Iterator[h5py.File]:
    """The metadata of a store, with every way of failing to read it turned into one message."""
    if not is_hdf5(file):
        raise InputError(f"{file.name} is not a fastsim store: it is not an HDF5 file")
    try:
        # Through a file object HDF5 takes no lock, and shares nothing with xarray's own handle.
        with interrupts_deferred(), h5py.File(file, "r") as hdf5:
            _check_format(hdf5, file.name)
            yield hdf5
    except InputError:
        raise
    except Exception as error:  # h5py answers a damaged file with half a dozen exception types
        cause = "it is truncated" if "truncated" in str(error) else error
        raise InputError(f"{file.name} is damaged and cannot be read as a store: {cause}") from None


def _check_format(hdf5: h5py.File, name: object) -> None:
    if np.asarray(hdf5.attrs.get("format")).tolist() != FORMAT_NAME.encode():
        raise InputError(f"{name} is not a fastsim store: another program wrote this HDF5 file")
    if (version := hdf5.attrs["format_version"]) > FORMAT_VERSION:
        raise InputError(
            f"{name} has store format {version}, and this fastsim reads formats up to "
            f"{FORMAT_VERSION}: upgrade fastsim"
        )


def _offsets(hdf5: h5py.File, layout: Layout) -> dict[str, int]:
    """Where each array begins, once it is seen to be what the layout says."""
    offsets = {}
    for name, array in layout.arrays.items():
        dataset = hdf5[name]
        offsets[name] = dataset.id.get_offset()
        if (dataset.shape, dataset.dtype) != (array.shape, array.dtype) or offsets[name] is None:
            raise ValueError(f"{name} is not a contiguous {array.dtype} array of {array.shape}")
    return offsets


def _verify(arrays: ArrayFile) -> tuple[np.ndarray, list[int]]:
    """The valid count of each block, and which blocks are damaged."""
    layout = arrays.layout
    claimed, expected = arrays.read("commits", range(layout.blocks), range(2)).T.astype(np.int64)
    counts = np.where(claimed <= layout.block_lengths(), claimed, 0)
    counts[arrays.checksums(counts) != expected] = 0
    return counts, np.flatnonzero((counts == 0) & (claimed != UNCOMMITTED)).tolist()


def _spans(counts: np.ndarray, block_size: int) -> list[range]:
    """The valid rows as few stretches as possible, or as one empty stretch."""
    blocks = np.flatnonzero(counts)
    if not blocks.size:
        return [range(0)]
    starts = blocks * block_size
    stops = starts + counts[blocks]
    gap = starts[1:] != stops[:-1]
    return list(map(range, starts[np.append(True, gap)], stops[np.append(gap, True)], strict=True))
