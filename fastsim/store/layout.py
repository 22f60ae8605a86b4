"""Which arrays a store has, and which replication each of their rows holds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastsim.errors import InputError

FORMAT_VERSION = 2
# Later formats list their own columns.
FORMAT_1_COLUMNS = {
    "noise_energy": "<f8",
    "l2_error": "<f8",
    "iterations": "<i4",
    "risk": "<f8",
    "status": "u1",
}

# The most that reading, copying or buffering results holds in memory at a time.
TILE_BYTES = 8 << 20

# All bits set reads as NaN in a float, -1 in `iterations` and 255 in `status`.
BLANK = b"\xff"
UNCOMMITTED = 0xFFFFFFFF
MESSAGE_BYTES = 4096


class Shard(NamedTuple):
    """Part `number` (from 0) of `total`: replications number, number + total, and so on."""

    number: int = 0
    total: int = 1

    @classmethod
    def parse(cls, given: str | tuple[int, int] | None) -> Shard:
        """Read "I/N" or (I, N); None is the whole run."""
        if given is None:
            return cls()
        try:
            parts = given.split("/") if isinstance(given, str) else given
            number, total = (int(str(part)) for part in parts)
        except TypeError, ValueError:
            number = total = 0
        if not 0 <= number < total:
            raise InputError(f"shard must be I/N with I from 0 to N − 1, such as 0/4, not {given}")
        return cls(number, total)

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


class Array(NamedTuple):
    """The type and named axes of one dataset."""

    dtype: str
    axes: dict[str, int]

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple(self.axes.values())

    @property
    def entry_bytes(self) -> int:
        """The size of everything at one position on the first two axes."""
        return np.dtype(self.dtype).itemsize * math.prod(self.shape[2:])

    @property
    def nbytes(self) -> int:
        """The size of the whole."""
        return self.entry_bytes * math.prod(self.shape[:2])


@dataclass(frozen=True)
class Layout:
    """The sizes that fix a store's arrays. An extra that is not recorded has length 0.

    `columns` gives the type of each metric, in the order in which they are written. Traces are
    `timed` from format 2 on.
    """

    cells: int
    replications: int  # of the whole run, all shards together
    block_size: int
    columns: dict[str, str]
    trace_length: int = 0
    coefficient_count: int = 0
    shard: Shard = Shard()  # noqa: RUF009  (a tuple, so immutable)
    message_count: int = 0
    timed: bool = True

    @property
    def numbers(self) -> range:
        """The replication in each row."""
        return range(self.shard.number, self.replications, self.shard.total)

    @property
    def rows(self) -> int:
        """The number of replications that this file holds when complete."""
        return len(self.numbers)

    @property
    def blocks(self) -> int:
        """The number of blocks; the last may be short."""
        return -(-self.rows // self.block_size)

    def block_lengths(self) -> np.ndarray:
        """The number of rows in each block."""
        return np.minimum(self.block_size, self.rows - self.block_size * np.arange(self.blocks))

    def rows_of(self, blocks: range) -> range:
        """The rows of consecutive blocks."""
        return range(self.rows)[blocks.start * self.block_size : blocks.stop * self.block_size]

    def numbers_of(self, block: int) -> range:
        """The replications of one block."""
        return self.numbers[block * self.block_size : (block + 1) * self.block_size]

    def block_of(self, replication: int) -> int:
        """The block that holds a replication."""
        return self.numbers.index(replication) // self.block_size

    @cached_property
    def fields(self) -> dict[str, Array]:
        """The per-fit results, in the order in which they are written and checksummed."""
        fits = {"cell": self.cells, "replication": self.rows}
        fields = {
            "coefficients": Array("<f8", fits | {"coefficient": self.coefficient_count}),
            "trace": Array("<f8", fits | {"iteration": self.trace_length}),
            "trace_seconds": Array("<f8", fits | {"iteration": self.trace_length * self.timed}),
            **{name: Array(dtype, fits) for name, dtype in self.columns.items()},
        }
        return {name: array for name, array in fields.items() if array.entry_bytes}

    @cached_property
    def arrays(self) -> dict[str, Array]:
        """Every dataset that a run fills in."""
        messages = Array("u1", {"message": self.message_count, "byte": MESSAGE_BYTES})
        return self.fields | {
            **({"messages": messages} if self.message_count else {}),
            "seconds": Array("<f8", {"block": self.blocks, "cell": self.cells}),
            "commits": Array("<u4", {"block": self.blocks, "commit_field": 2}),
        }

    @property
    def block_bytes(self) -> int:
        """The size of one full block's results."""
        per_fit = sum(array.entry_bytes for array in self.fields.values())
        return per_fit * self.cells * min(self.block_size, self.rows)

    @property
    def nbytes(self) -> int:
        """The size of the results and their replication numbers."""
        return sum(array.nbytes for array in self.arrays.values()) + 8 * self.rows


def pieces(whole: range, bytes_each: int) -> Iterator[range]:
    """Cut a range into pieces of at most `TILE_BYTES`, or of one item if that is larger."""
    size = max(1, TILE_BYTES // max(1, bytes_each))
    return (whole[start : start + size] for start in range(0, len(whole), size))
