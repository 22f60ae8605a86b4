"""Draws of each noise law, in float64, each an exact transform of two random words."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numba import types

from fastsim.jit.compiler import VECTOR, Interface, helper, in_place_kernel, ordered
from fastsim.jit.elementary import exp64, expm1_64, log64, sine_and_cosine64
from fastsim.jit.simd import prefer_whole_registers
from fastsim.jit.vectors import Table, Vector
from fastsim.sampling import streams
from fastsim.sampling.streams import BATCH, STREAM, next_words, sign, uniform, word

if TYPE_CHECKING:
    from fastsim.model.noise import NoiseLaw

Word = np.uint64
# A law's parameters in the order of its fields, padded with zeros.
Parameters = tuple[float, float, float]
Transform = Callable[[Word, Word, Parameters], float]

_SAMPLER = Interface(types.int64, STREAM, types.UniTuple(types.float64, 3), VECTOR)
_sample = _SAMPLER.call


@ordered
def _quarter_sine(fraction: float) -> float:
    return sine_and_cosine64(fraction * (math.pi / 2))[0]


@ordered
def _projection(bits: Word) -> float:
    """One coordinate of a uniform point on the unit circle."""
    return sign(bits) * _quarter_sine(uniform(bits))


@ordered
def normal(radial: Word, angular: Word) -> float:
    """Box and Muller's transform."""
    return math.sqrt(-2 * log64(uniform(radial))) * _projection(angular)


@ordered
def _gaussian(radial: Word, angular: Word, _: Parameters) -> float:
    return normal(radial, angular)


@ordered
def student_t(radial: Word, angular: Word, parameters: Parameters) -> float:
    """Bailey's polar method, which needs no rejection."""
    df = parameters[0]
    return math.sqrt(df * expm1_64(-2 / df * log64(uniform(radial)))) * _projection(angular)


@ordered
def _pareto(size: Word, _: Word, parameters: Parameters) -> float:
    return sign(size) * exp64(-log64(uniform(size)) / parameters[0])


@ordered
def _laplace(size: Word, _: Word, __: Parameters) -> float:
    return sign(size) * log64(uniform(size))


@ordered
def _stable(angular: Word, radial: Word, parameters: Parameters) -> float:
    """Chambers, Mallows and Stuck. The tail comes from angles near π/2, so we draw the gap."""
    alpha, gap = parameters[0], uniform(angular)
    turn = alpha * (1 - gap)
    exponential = max(-log64(uniform(radial)), 2.0**-54)
    bent = _quarter_sine(1 - abs(1 - alpha) * (1 - gap))
    exponent = (1 - alpha) * log64(bent / exponential) - log64(_quarter_sine(gap))
    return sign(angular) * _quarter_sine(min(turn, 2 - turn)) * exp64(exponent / alpha)


@ordered
def _contaminated(radial: Word, angular: Word, parameters: Parameters) -> float:
    """The angle's word is split: half decides whether this is an outlier."""
    fraction, scale, shift = parameters
    outlier = uniform(angular << Word(32)) <= fraction and fraction > 0
    angle = angular >> Word(32) << Word(32) | radial & Word(1)
    draw = normal(radial, angle)
    return scale * draw + shift if outlier else draw


@ordered
def _lognormal(radial: Word, angular: Word, parameters: Parameters) -> float:
    """The mean is factored out, so that a small sigma loses no digits."""
    sigma = parameters[0]
    log_mean = sigma * sigma / 2
    return exp64(log_mean) * expm1_64(sigma * normal(radial, angular) - log_mean)


def batched(transform: Transform) -> Callable[[Vector, Parameters, Vector], int]:
    """The loop that fills an array with a transform's draws."""

    def fill(stream: Vector, parameters: Parameters, out: Vector) -> int:
        prefer_whole_registers()
        for start in range(0, out.size, BATCH // 2):
            part = out[start : start + BATCH // 2]
            next_words(stream, 2 * part.size)
            for i in range(part.size):
                part[i] = transform(word(stream, i), word(stream, part.size + i), parameters)
        return out.size

    return fill


_TRANSFORMS = {
    "gaussian": _gaussian,
    "student_t": student_t,
    "pareto": _pareto,
    "laplace": _laplace,
    "stable": _stable,
    "contaminated": _contaminated,
    "lognormal": _lognormal,
}
_SAMPLERS = {name: _SAMPLER.variant(batched(law), name) for name, law in _TRANSFORMS.items()}


class Source(NamedTuple):
    """One law's draws for one n: its sampler and parameters, the clip, and the streams' key."""

    sampler: int
    first: float
    second: float
    third: float
    clip: float
    key_high: Word
    key_low: Word


def noise_source(law: NoiseLaw, n: int, clip: float, seed: int) -> Source:
    """Compiles the law's sampler if need be."""
    values = [float(value) for value in law.parameters.values()]
    key = streams.stream_key(seed, "noise", law.name, values, n)
    first, second, third = [*values, 0.0, 0.0, 0.0][:3]
    return Source(_SAMPLERS[law.name].address, first, second, third, float(clip), *key)


@helper
def sample_noise(source: Source, replication: int, stream: Vector, out: Vector) -> None:
    """A replication's unit-scale noise, clipped."""
    streams.start(stream, (source.key_high, source.key_low), replication)
    _sample(source.sampler, (stream, (source.first, source.second, source.third), out))
    for i in range(out.size):
        out[i] = min(max(out[i], -source.clip), source.clip)


@in_place_kernel
def _draw(source: Source, start: int, step: int, stream: Vector, out: Table) -> None:
    for row in range(out.shape[0]):
        sample_noise(source, start + row * step, stream, out[row])


def draw_noise(
    law: NoiseLaw, n: int, clip: float, seed: int, start: int, stop: int, step: int = 1
) -> Table:
    """Unit-scale noise clipped to ±clip, one row for each replication in the range."""
    out = np.empty((len(range(start, stop, step)), n))
    _draw(noise_source(law, n, clip, seed), start, step, streams.new_stream(), out)
    return out
