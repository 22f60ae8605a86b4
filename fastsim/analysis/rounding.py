"""An estimate and its standard error, with the digits that the error justifies."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

# However small the error, no more of the estimate is shown than a solver's tolerance vouches for.
MOST_DIGITS = 6
# Outside these powers of ten, an entry has an exponent.
PLAIN_POWERS = range(-3, 6)

Pair = tuple[float, float | None]


class Rounded(NamedTuple):
    """`value` (`error`) × 10^`power`; the error is empty if there is none."""

    value: str
    error: str
    power: int


def round_column(pairs: Sequence[Pair]) -> list[Rounded]:
    """Estimates with their errors, all to one decimal place as far as that suits them.

    A typical error shows two digits if it starts with 1 or 2, and otherwise one. Every error
    shows from one to three.
    """
    places = [_power(error / 3) for _, error in pairs if error]
    usual = statistics.median_high(places) if places else None
    return [_rounded(value, error, usual) for value, error in pairs]


def _rounded(value: float, error: float | None, usual: int | None) -> Rounded:
    size = max(abs(value), error or 0.0)
    power = _power(size) if size else 0
    if error and usual is not None:
        place = min(max(usual, _power(error) - 2), _power(error))
    elif usual is not None and (not size or value == round(value, -usual)):
        place = usual
    else:
        place = power - 2
    place = max(place, power + 1 - MOST_DIGITS)
    power = 0 if power in PLAIN_POWERS else power

    def digits(number: float) -> str:
        return f"{round(number / 10.0**power, power - place):z.{max(power - place, 0)}f}"

    return Rounded(digits(value), "" if error is None else digits(error), power)


def _power(number: float) -> int:
    return math.floor(math.log10(number))
