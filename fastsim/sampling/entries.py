"""Entries of Z: independent, with mean 0 and variance 1, in float32."""

import math

import numpy as np
from numba.core import types

from fastsim.jit.compiler import Interface, helper, in_place_kernel, ordered
from fastsim.jit.elementary import log32, sine_and_cosine32
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.vectors import Vector, assign, padded
from fastsim.sampling import streams
from fastsim.sampling.noise import batched, student_t
from fastsim.sampling.streams import BATCH, STREAM, Key, half_word, next_words

# A sampler fills an array whose size is a multiple of 16; its number is the degrees of freedom.
_SAMPLER = Interface(types.int64, STREAM, types.float64, types.float32[::1])
sample_entries = _SAMPLER.call

_single = np.float32
_student_draws = helper(batched(student_t))


@ordered
def _normal_pair(high: np.int32, low: np.int32) -> tuple[np.float32, np.float32]:
    """Box–Muller with 39 bits of radius, which reaches 7.4 standard deviations, and 24 of angle."""
    coarse, fine = np.int32(high & np.int32(2**31 - 1)), np.int32(low & np.int32(255))
    tail = _single(coarse) * _single(2.0**-31) + (_single(fine) + _single(0.5)) * _single(2.0**-39)
    radius = np.sqrt(_single(-2) * log32(tail))
    turn = _single(np.int32(low >> np.int32(8))) + _single(0.5)
    sine, cosine = sine_and_cosine32(turn * _single(math.pi * 2.0**-24))
    return _single(2) * radius * sine * cosine, radius * (cosine - sine) * (cosine + sine)


@_SAMPLER.routine
def _gaussian(stream: Vector, _: float, out: Vector) -> int:
    prefer_whole_registers()
    for start in range(0, out.size, 2 * BATCH):
        part = out[start : start + 2 * BATCH]
        pairs = part.size // 2
        next_words(stream, pairs)
        partner = part[pairs:]
        for i in range(pairs):
            part[i], partner[i] = _normal_pair(half_word(stream, i), half_word(stream, pairs + i))
    return out.size


@_SAMPLER.routine
def _rademacher(stream: Vector, _: float, out: Vector) -> int:
    prefer_whole_registers()
    for start in range(0, out.size, 32 * BATCH):
        part = out[start : start + 32 * BATCH]
        count = part.size // 16
        next_words(stream, (count + 1) // 2)
        for bit in range(16):
            run, mask = part[bit * count :], np.int32(1 << bit)
            for i in range(count):
                run[i] = _single(1) if np.int32(half_word(stream, i) & mask) else _single(-1)
    return out.size


@_SAMPLER.routine
def _uniform(stream: Vector, _: float, out: Vector) -> int:
    unit = _single(math.sqrt(3) * 2.0**-31)
    for start in range(0, out.size, 2 * BATCH):
        part = out[start : start + 2 * BATCH]
        next_words(stream, part.size // 2)
        for i in range(part.size):
            part[i] = _single(half_word(stream, i)) * unit
    return out.size


@_SAMPLER.routine
def _student_t(stream: Vector, df: float, out: Vector) -> int:
    _student_draws(stream, (df, 0.0, 0.0), out)
    assign(out, math.sqrt(1 - 2 / df), out)
    return out.size


SAMPLERS = {
    "gaussian": _gaussian,
    "rademacher": _rademacher,
    "uniform": _uniform,
    "student_t": _student_t,
}


@in_place_kernel
def _draw(sampler: int, df: float, key: Key, replication: int, stream: Vector, out: Vector) -> None:
    streams.start(stream, key, replication)
    sample_entries(sampler, (stream, df, out))


def draw_entries(name: str, df: float | None, size: int, seed: int, replication: int) -> Vector:
    """`size` entries from one stream, as the designs draw them; for checking and timing."""
    out = np.empty(padded(size), np.float32)
    key = streams.stream_key(seed, "entries", name, df)
    _draw(SAMPLERS[name].address, float(df or 0), key, replication, streams.new_stream(), out)
    return out[:size]
