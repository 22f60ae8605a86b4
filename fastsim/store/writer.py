"""Creating, extending and filling a store. The caller holds `files.sole_writer`."""

import dataclasses
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

import numpy as np

from fastsim.store.arrays import ArrayFile, checksum
from fastsim.store.block import Block
from fastsim.store.files import check_room, explained_write_errors, replacement
from fastsim.store.header import Header
from fastsim.store.interrupts import interrupts_deferred
from fastsim.store.layout import TILE_BYTES, Layout
from fastsim.store.messages import earliest
from fastsim.store.provenance import timestamp
from fastsim.store.reader import Store
from fastsim.store.sharing import open_to_write
from fastsim.store.skeleton import build_skeleton

COMMIT_SECONDS = 1.0
# On a slow disk commits are spaced out, up to a limit, to take no more than this share of the time.
COMMIT_SHARE = 0.04
LONGEST_COMMIT_SECONDS = 10.0


class Writer:
    """Collects finished blocks, in any order, and commits them about once a second."""

    def __init__(self, arrays: ArrayFile) -> None:
        self.arrays = arrays
        self._waiting: dict[int, Block] = {}
        self._due = time.monotonic() + COMMIT_SECONDS

    def add(self, block: Block) -> None:
        """Queue the whole of one of the layout's blocks."""
        layout = self.arrays.layout
        index = layout.block_of(block.start)
        numbers = layout.numbers_of(index)
        if (block.start, block.columns["risk"].shape) != (
            numbers.start,
            (layout.cells, len(numbers)),
        ):
            raise ValueError(f"block {index} must hold {numbers} for {layout.cells} cells")
        self._waiting[index] = block

    def commit_if_due(self) -> None:
        """Commit if enough time has passed or enough results are waiting."""
        waiting_bytes = len(self._waiting) * self.arrays.layout.block_bytes
        if self._waiting and (time.monotonic() >= self._due or waiting_bytes >= TILE_BYTES):
            self.commit()

    def commit(self) -> None:
        """Write the waiting blocks, sync them, and only then record their checksums."""
        started = time.monotonic()
        with interrupts_deferred():
            waiting, self._waiting = self._waiting, {}
            records = {
                run[0]: self._write(run[0], [waiting[index] for index in run])
                for run in _consecutive(sorted(waiting))
            }
            self.arrays.sync()
            for first, record in records.items():
                self.arrays.write("commits", first, 0, record)
        spacing = min((time.monotonic() - started) / COMMIT_SHARE, LONGEST_COMMIT_SECONDS)
        self._due = started + max(COMMIT_SECONDS, spacing)

    def _write(self, first: int, blocks: list[Block]) -> np.ndarray:
        """Write consecutive blocks together; return the count and checksum of each."""
        layout = self.arrays.layout
        sums = [0] * len(blocks)
        for name, array in layout.fields.items():
            parts = [np.asarray(block.columns[name], array.dtype) for block in blocks]
            sums = list(map(checksum, parts, sums, strict=True))
            self.arrays.write(name, 0, first * layout.block_size, np.concatenate(parts, axis=1))
        if layout.message_count:
            kept = self.arrays.read("messages", *map(range, layout.arrays["messages"].shape))
            self.arrays.write("messages", 0, 0, earliest(kept, *(each.messages for each in blocks)))
        self.arrays.write("seconds", first, 0, np.array([block.seconds for block in blocks]))
        return np.column_stack([[block.replications for block in blocks], sums])


def _consecutive(indices: list[int]) -> Iterator[list[int]]:
    for _, run in groupby(enumerate(indices), lambda pair: pair[1] - pair[0]):
        yield [index for _, index in run]


@contextmanager
def writing(store: Store) -> Iterator[Writer]:
    """A writer for an existing store, which commits what it holds however the body ends."""
    with explained_write_errors(store.path):
        file = open_to_write(store.path)
    with file, explained_write_errors(store.path):
        writer = Writer(ArrayFile(file, store.layout, store.arrays.offsets))
        try:
            yield writer
        finally:
            writer.commit()
            writer.arrays.sync()


@contextmanager
def building(path: Path, header: Header, layout: Layout) -> Iterator[ArrayFile]:
    """An empty store for the body to fill, which appears at `path` when the body has ended."""
    check_room(path, layout.nbytes)
    with replacement(path) as file:
        yield build_skeleton(file, header, layout)


def create(path: Path, header: Header, layout: Layout, blocks: Iterable[Block] = ()) -> Store:
    """A new store that holds `blocks`."""
    with building(path, header, layout) as arrays:
        writer = Writer(arrays)
        for block in blocks:
            writer.add(block)
        writer.commit()
    return Store(path)


def extend(store: Store, replications: int) -> Store:
    """The store with room for more replications; a short last block stays valid as it is."""
    layout = dataclasses.replace(store.layout, replications=replications)
    provenance = store.provenance | {"extended": timestamp()}
    header = dataclasses.replace(store.header, provenance=provenance)
    with building(store.path, header, layout) as arrays:
        for name in layout.arrays:
            for outer, inner in store.arrays.tiles(name):
                arrays.write(name, outer.start, inner.start, store.arrays.read(name, outer, inner))
        store.close()
    return Store(store.path)
