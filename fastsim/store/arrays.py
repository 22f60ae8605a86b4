"""Plain file reads and writes at the offsets of contiguous HDF5 datasets.

The HDF5 library never sees these, so its metadata cannot be left half-updated, its locks are not
needed, and a full disk is an ordinary `OSError`.
"""

import io
import os
import threading
import zlib
from collections.abc import Iterator

import numpy as np

from fastsim.errors import InputError
from fastsim.store.layout import BLANK, TILE_BYTES, Layout, pieces


class ArrayFile:
    """An open store, read and written in rectangles of each array's first two axes."""

    def __init__(self, file: io.FileIO, layout: Layout, offsets: dict[str, int]) -> None:
        self.file = file
        self.layout = layout
        self.offsets = offsets
        self._position_lock = threading.Lock()

    def read(self, name: str, outer: range, inner: range) -> np.ndarray:
        """The values at [outer, inner]."""
        array = self.layout.arrays[name]
        values = np.empty((len(outer), len(inner), *array.shape[2:]), array.dtype)
        with self._position_lock:
            for offset, run in self._runs(name, outer.start, inner.start, values):
                self.file.seek(offset)
                while run:
                    if not (count := self.file.readinto(run)):
                        raise InputError(f"{self.file.name} is truncated")
                    run = run[count:]
        return values

    def write(self, name: str, outer: int, inner: int, values: np.ndarray) -> None:
        """Put a rectangle of values with its corner at [outer, inner]."""
        values = np.ascontiguousarray(values, self.layout.arrays[name].dtype)
        for offset, run in self._runs(name, outer, inner, values):
            self.write_bytes(offset, run)

    def write_bytes(self, offset: int, data: memoryview) -> None:
        """Write all of `data`, or raise."""
        self.file.seek(offset)
        while data:
            data = data[self.file.write(data) :]

    def blank(self, name: str) -> None:
        """Mark a whole array as unwritten, which also makes the file system reserve its space."""
        size = self.layout.arrays[name].nbytes
        filler = memoryview(BLANK * min(size, TILE_BYTES))
        for piece in pieces(range(size), 1):
            self.write_bytes(self.offsets[name] + piece.start, filler[: len(piece)])

    def sync(self) -> None:
        """Return once everything written so far is on the disk."""
        os.fsync(self.file.fileno())

    def tiles(self, name: str) -> Iterator[tuple[range, range]]:
        """Rectangles of bounded size that cover an array in file order."""
        array = self.layout.arrays[name]
        for outer in pieces(range(array.shape[0]), array.shape[1] * array.entry_bytes):
            for inner in pieces(range(array.shape[1]), array.entry_bytes):
                yield outer, inner

    def checksums(self, counts: np.ndarray) -> np.ndarray:
        """For each block, the CRC-32 of its first `counts[block]` replications in every field."""
        layout, size = self.layout, self.layout.block_size
        sums = np.zeros(len(counts), np.uint32)
        for name, array in layout.fields.items():
            for blocks in pieces(range(len(counts)), size * array.entry_bytes):
                present = blocks.start + np.flatnonzero(counts[blocks.start : blocks.stop])
                if not present.size:
                    continue
                rows = layout.rows_of(range(present[0], present[-1] + 1))
                for cells in pieces(range(layout.cells), len(rows) * array.entry_bytes):
                    tile = self.read(name, cells, rows)
                    for block in present.tolist():
                        part = tile[:, block * size - rows.start :][:, : counts[block]]
                        sums[block] = checksum(part, int(sums[block]))
        return sums

    def _runs(
        self, name: str, outer: int, inner: int, values: np.ndarray
    ) -> Iterator[tuple[int, memoryview]]:
        """The offset and bytes of each stretch of `values` that is contiguous in the file."""
        array = self.layout.arrays[name]
        stride = array.shape[1] * array.entry_bytes
        corner = self.offsets[name] + outer * stride + inner * array.entry_bytes
        data = values.reshape(-1).view(np.uint8).data
        count = 1 if values.shape[1] == array.shape[1] else len(values)
        for index in range(count):
            length = len(data) // count
            yield corner + index * stride, data[index * length : (index + 1) * length]


def checksum(values: np.ndarray, running: int) -> int:
    """Continue a CRC-32 over an array's bytes in C order."""
    return zlib.crc32(np.ascontiguousarray(values).data, running)
