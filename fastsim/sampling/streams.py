"""Random bits that depend only on the seed, what is drawn, and the replication.

A stream is 32 SFC64 generators that step together, so that they fill SIMD registers. It lives in
one array: four rows of state, then room for a batch of output.
"""

import hashlib
import json

import numpy as np
from numba.core import types

from fastsim.jit.compiler import helper
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.system import view
from fastsim.jit.vectors import Vector, aligned

Key = tuple[np.uint64, np.uint64]

STREAM = types.uint64[::1]
GENERATORS = 32
BATCH = 512
_STEPS = 4
_STATE = 4 * GENERATORS
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_word = np.uint64


def stream_key(seed: int, *purpose: object) -> Key:
    """128 bits that name a family of streams; `purpose` is plain data that says what is drawn."""
    digest = hashlib.blake2b(json.dumps([seed, *purpose]).encode(), digest_size=16).digest()
    first, second = np.frombuffer(digest, dtype="<u8")
    return first, second


def new_stream() -> Vector:
    """Memory for a stream, to be seeded by `start`."""
    return aligned(_STATE + BATCH, np.uint64)


@helper
def _mix(word: np.uint64) -> np.uint64:
    """SplitMix64's finaliser, a bijection in which every input bit moves every output bit."""
    word = (word ^ (word >> _word(30))) * _word(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> _word(27))) * _word(0x94D049BB133111EB)
    return word ^ (word >> _word(31))


@helper
def start(stream: Vector, key: Key, replication: int) -> None:
    """Seed the stream. The state is a hash, so the generators need no warming up."""
    prefer_whole_registers()
    first = _mix(key[0] + _word(replication) * _GOLDEN)
    second = _mix(key[1] ^ first)
    for i in range(3 * GENERATORS):
        stream[i] = _mix(_mix(first + _word(i) * _GOLDEN) ^ second)
    for i in range(GENERATORS):
        stream[3 * GENERATORS + i] = 1


@helper
def next_words(stream: Vector, count: int) -> None:
    """Put at least `count` fresh words, at most `BATCH`, where `word` reads them."""
    prefer_whole_registers()
    for first in range(0, count, _STEPS * GENERATORS):
        out = stream[_STATE + first :]
        # The size is opaque to the compiler, which would otherwise unroll and not vectorise.
        for i in range(min(GENERATORS, out.size)):
            a, b, c = stream[i], stream[GENERATORS + i], stream[2 * GENERATORS + i]
            counter = stream[3 * GENERATORS + i]
            for step in range(_STEPS):
                out[step * GENERATORS + i] = result = a + b + counter
                a, b, counter = b ^ (b >> _word(11)), c + (c << _word(3)), counter + _word(1)
                c = ((c << _word(24)) | (c >> _word(40))) + result
            stream[i], stream[GENERATORS + i], stream[2 * GENERATORS + i] = a, b, c
            stream[3 * GENERATORS + i] = counter


@helper
def word(stream: Vector, index: int) -> np.uint64:
    """One word of the latest batch."""
    return stream[_word(_STATE + index)]


@helper
def half_word(stream: Vector, index: int) -> np.int32:
    """Half a word of the latest batch; a register holds as many of these as of float32."""
    return view(stream[_STATE:], 2 * BATCH, np.int32)[_word(index)]


@helper
def uniform(bits: np.uint64) -> float:
    """A uniform on (0, 1] from a word's upper 63 bits, so that it resolves down to 2⁻⁶⁴."""
    return (np.int64(bits >> _word(1)) + 0.5) * 2.0**-63


@helper
def sign(bits: np.uint64) -> float:
    """±1 from the bit that `uniform` leaves."""
    return 1.0 if bits & _word(1) else -1.0
