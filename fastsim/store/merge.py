"""Joining the shards of a run into the store that one machine would have written."""

import dataclasses
import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastsim.errors import InputError
from fastsim.store.arrays import ArrayFile
from fastsim.store.files import sole_writer
from fastsim.store.identity import mismatch
from fastsim.store.layout import Layout, Shard
from fastsim.store.messages import earliest
from fastsim.store.provenance import timestamp
from fastsim.store.reader import Store
from fastsim.store.writer import building


class _Part(NamedTuple):
    """A verified shard, closed: a job array may have more of them than a process can hold open."""

    path: Path
    layout: Layout
    offsets: dict[str, int]
    identity: os.stat_result
    completed: int
    seconds: np.ndarray
    messages: np.ndarray

    def copy_into(self, tile: np.ndarray, name: str, cells: range, numbers: range) -> None:
        """Fill in this shard's columns of a tile that covers the replications `numbers`."""
        number, total = self.layout.shard
        rows = range(*(len(range(number, end, total)) for end in (numbers.start, numbers.stop)))
        with io.FileIO(self.path) as file:
            if not os.path.samestat(os.fstat(file.fileno()), self.identity):
                raise InputError(f"{self.path} was replaced during the merge")
            values = ArrayFile(file, self.layout, self.offsets).read(name, cells, rows)
        tile[:, (number - numbers.start) % total :: total] = values


def merge_shards(paths: Sequence[Path], target: Path) -> Store:
    """Write a new store from one complete copy of every shard, given in any order."""
    if not paths:
        raise InputError("merge needs the shards of a run, and none was given")
    with sole_writer(target):
        if target.exists():
            raise InputError(f"{target} exists, and merge never overwrites: choose another name")
        first = Store(paths[0])
        parts = [_part(Store(path), first) for path in paths]
        _check_whole(parts)
        provenance = first.provenance | {"merged": f"{timestamp()}, from {len(parts)} shards"}
        header = dataclasses.replace(first.header, provenance=provenance)
        with building(target, header, dataclasses.replace(first.layout, shard=Shard())) as arrays:
            _interleave(parts, arrays)
            if first.layout.message_count:
                arrays.write("messages", 0, 0, earliest(*(part.messages for part in parts)))
            _commit_all(arrays, np.sum([part.seconds for part in parts], axis=0))
        return Store(target)


def _part(store: Store, first: Store) -> _Part:
    if reason := _foreign(store, first):
        raise InputError(f"{store.path} and {first.path} are not shards of one run: {reason}")
    identity = os.fstat(store.arrays.file.fileno())
    offsets = store.arrays.offsets
    totals = store.completed, store.seconds, store.message_rows()
    return _Part(store.path, store.layout, offsets, identity, *totals)


def _foreign(store: Store, first: Store) -> str:
    """Why `store` cannot be joined to `first`; "" if it can."""
    routes = [cell.route for cell in store.cells]
    ours, theirs = store.layout, first.layout
    version, signals = store.header.draws_version, store.header.signals
    if reason := mismatch(first.header, store.study_data, version, routes, signals):
        return reason
    if ours.shard.total != theirs.shard.total:
        return f"they are shards {ours.shard} and {theirs.shard}"
    if ours.replications != theirs.replications:
        return (
            f"they share out {ours.replications:,} and {theirs.replications:,} replications; "
            "extend the shorter"
        )
    return ""


def _check_whole(parts: list[_Part]) -> None:
    """Refuse the set, naming every shard that is missing, repeated or unfinished."""
    total = parts[0].layout.shard.total
    copies: dict[Shard, list[str]] = {Shard(number, total): [] for number in range(total)}
    for part in parts:
        copies[part.layout.shard].append(str(part.path))
    missing = [str(shard) for shard, paths in copies.items() if not paths]
    faults = [f"missing shard{'s' * (len(missing) > 1)} {', '.join(missing)}"] if missing else []
    faults += [
        f"shard {shard} is repeated ({', '.join(paths)})"
        for shard, paths in copies.items()
        if len(paths) > 1
    ]
    faults += [
        f"shard {part.layout.shard} ({part.path}) has {part.completed:,} of its "
        f"{part.layout.rows:,} replications, so run it again"
        for part in parts
        if part.completed < part.layout.rows
    ]
    if faults:
        raise InputError(f"cannot merge: {'; '.join(faults)}")


def _interleave(parts: list[_Part], arrays: ArrayFile) -> None:
    for name, array in arrays.layout.fields.items():
        for cells, numbers in arrays.tiles(name):
            tile = np.empty((len(cells), len(numbers), *array.shape[2:]), array.dtype)
            for part in parts:
                part.copy_into(tile, name, cells, numbers)
            arrays.write(name, cells.start, numbers.start, tile)


def _commit_all(arrays: ArrayFile, seconds: np.ndarray) -> None:
    """Checksum every block, and share each cell's solver time out among them."""
    counts = arrays.layout.block_lengths()
    for blocks, cells in arrays.tiles("seconds"):
        shares = np.outer(counts[blocks] / arrays.layout.rows, seconds[cells])
        arrays.write("seconds", blocks.start, cells.start, shares)
    arrays.write("commits", 0, 0, np.column_stack([counts, arrays.checksums(counts)]))
