"""Logarithm, exponential and circular functions as polynomials, which vectorise; libm's do not."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.extending import intrinsic

from fastsim.jit.compiler import ordered

_LN2_HIGH = 0.693147180369123816490
_LN2_LOW = 1.90821492927058770002e-10


@intrinsic
def _horner(typing_context: Any, x: Any, coefficients: Any) -> Any:
    """The polynomial with these coefficients, lowest first, unrolled."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        terms = [builder.extract_value(values[1], i) for i in range(len(coefficients))]
        total = terms.pop()
        for term in reversed(terms):
            product = builder.fmul(total, values[0], flags=["contract"])
            total = builder.fadd(product, term, flags=["contract"])
        return total

    return x(x, coefficients), generate


def _logarithm(real: Any, integer: Any, terms: int) -> Callable[[Any], Any]:
    """log x for normal x > 0, from 2·artanh((m − 1)/(m + 1)) with m within √2 of one."""
    series = tuple(real(2 / (2 * k + 1)) for k in range(terms))
    digits = integer(np.finfo(real).nmant)
    root_half = real(math.sqrt(0.5)).view(integer)
    one, ln2 = real(1), real(math.log(2))

    def logarithm(x: Any) -> Any:
        bits = real(x).view(integer)
        exponent = integer(integer(bits - root_half) >> digits)
        mantissa = integer(bits - integer(exponent << digits)).view(real)
        ratio = (mantissa - one) / (mantissa + one)
        return real(np.int32(exponent)) * ln2 + ratio * _horner(ratio * ratio, series)

    return ordered(logarithm)


def _sine_and_cosine(real: Any, terms: int) -> Callable[[Any], Any]:
    """sin x and cos x for |x| ≤ π/2, by Taylor series."""
    odd = tuple(real((-1) ** k / math.factorial(2 * k + 1)) for k in range(terms))
    even = tuple(real((-1) ** k / math.factorial(2 * k)) for k in range(terms + 1))

    def sine_and_cosine(x: Any) -> Any:
        return x * _horner(x * x, odd), _horner(x * x, even)

    return ordered(sine_and_cosine)


log32 = _logarithm(np.float32, np.int32, 5)
log64 = _logarithm(np.float64, np.int64, 11)
sine_and_cosine32 = _sine_and_cosine(np.float32, 6)
sine_and_cosine64 = _sine_and_cosine(np.float64, 11)

_EXPM1 = tuple(1 / math.factorial(k + 1) for k in range(13))


@ordered
def _split_exponential(x: float) -> tuple[float, float]:
    """A power of two a and a small b with eˣ = a·(1 + b); x is held within ±700."""
    x = min(max(x, -700.0), 700.0)
    power = np.rint(x * (1 / math.log(2)))
    rest = x - power * _LN2_HIGH - power * _LN2_LOW
    bits: Any = np.int64((np.int64(np.int32(power)) + 1023) << 52)
    return bits.view(np.float64), rest * _horner(rest, _EXPM1)


@ordered
def exp64(x: float) -> float:
    """eˣ."""
    power, rest = _split_exponential(x)
    return power + power * rest


@ordered
def expm1_64(x: float) -> float:
    """eˣ − 1, to full precision near zero."""
    power, rest = _split_exponential(x)
    return (power - 1) + power * rest
