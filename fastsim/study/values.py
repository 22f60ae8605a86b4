"""Checks on single values and grids, shared by study files and typed objects.

A checked value is a scalar, or a sorted tuple when its key is swept.
"""

import difflib
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from fastsim.errors import InputError
from fastsim.study import limits

type Scalar = float | int | str
type Grid = float | Iterable[float] | Mapping[str, Any]
type Words = str | Iterable[str]

SPACINGS: dict[str, Callable[..., np.ndarray]] = {
    "geomspace": np.geomspace,
    "linspace": np.linspace,
}
# Names from other tools, which no measure of spelling would connect with ours.
SYNONYMS = {
    "normal": "gaussian",
    "t": "student_t",
    "cauchy": "student_t",
    "lambda": "lam",
    "ols": "squared",
    "lad": "absolute",
    "l1": "lasso",
    "l2": "ridge",
    "nu": "df",
    "reps": "replications",
    "toeplitz": "ar1",
    "zero": "origin",
    "exchangeable": "equicorrelated",
    "compound_symmetry": "equicorrelated",
    "nfolds": "folds",
}


@contextmanager
def located(place: object) -> Iterator[None]:
    """Say where bad input was found, ahead of what was wrong with it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def show(value: Any) -> str:
    """A value as a study file would spell it, cut short if it is long."""
    if isinstance(value, str | bool):
        text = json.dumps(value, ensure_ascii=False)
    elif isinstance(value, int) and abs(value) >= 10**300:
        text = "a number of over 300 digits"
    elif isinstance(value, Real):
        text = f"{float(value):.15g}"
    elif isinstance(value, list | tuple):
        text = f"[{', '.join(map(show, value[:30]))}]"
    else:
        text = " ".join(str(value).split())
    return text if len(text) <= 60 else text[:59] + "…"


def refusal(key: str, value: Any, requirement: str) -> InputError:
    """The error for a value that is not allowed."""
    return InputError(f"{key} = {show(value)} is not allowed; it must be {requirement}")


def folded(word: str) -> str:
    """What is left of a word without letter case, spaces and punctuation."""
    return re.sub(r"[\s_\-‐-―()]", "", word).casefold()


def find(word: object, options: Iterable[str]) -> str | None:
    """The option that the word spells, in any letter case and with any separator."""
    if not isinstance(word, str):
        return None
    matches = [option for option in options if folded(option) == folded(word)]
    return word if word in matches else next(iter(matches), None)


def suggestion(word: object, options: Collection[str]) -> str:
    """A "did you mean" to end a message with, if an option is close to the word."""
    typed = str(word)[: limits.NAME_LENGTH].casefold()
    close = difflib.get_close_matches(SYNONYMS.get(typed, typed), options, n=1)
    return f" (did you mean {show(close[0])}?)" if close else ""


def choice(key: str, value: Any, options: Collection[str]) -> str:
    """The option that the value names."""
    found = find(value, options)
    if found is None:
        hint = suggestion(value, options) if isinstance(value, str) else ""
        raise refusal(key, value, f"one of {', '.join(options)}{hint}")
    return found


def choices(key: str, value: Any, options: Collection[str]) -> str | tuple[str, ...]:
    """One option, or a sweep over several."""
    if not is_list(value):
        return choice(key, value, options)
    return sweep(key, value, lambda item: choice(key, item, options))


def flag(key: str, value: Any) -> bool:
    """A truth value."""
    if not isinstance(value, bool | np.bool_):
        raise refusal(key, value, "true or false, without quotes")
    return bool(value)


@dataclass(frozen=True)
class Numbers:
    """The numbers that a key accepts: from `low` to `high`, which `strict` leaves out."""

    low: float = -math.inf
    high: float = math.inf
    strict: bool = False
    whole: bool = False

    def one(self, key: str, value: Any) -> Any:
        """A single number: an int if it must be whole, and otherwise a float."""
        if isinstance(value, np.generic | np.ndarray) and value.ndim == 0:
            value = value.item()
        if isinstance(value, bool) or not isinstance(value, Real):
            raise refusal(key, value, f"{self}{', without quotes' * isinstance(value, str)}")
        if not self._admits(value):
            raise refusal(key, value, str(self))
        return int(value) if self.whole else float(value) + 0.0  # type: ignore[call-overload]

    def grid(self, key: str, value: Any) -> Any:
        """A single number, or a sweep given as a list, an array, a range or a spacing."""
        if isinstance(value, Mapping):
            points = _spaced(key, value)
            value = sorted({round(point) if self.whole else point for point in points})
        if not is_list(value):
            return self.one(key, value)
        return sweep(key, value, lambda item: self.one(key, item))

    def _admits(self, number: Any) -> bool:
        inside = self.low < number < self.high if self.strict else self.low <= number <= self.high
        return inside and abs(number) < 1e300 and not (self.whole and number != int(number))

    def __str__(self) -> str:
        kind = "a whole number" if self.whole else "a number"
        if math.isinf(self.low):
            return kind if self.whole else "a finite number"
        low, high = (f"{end:,}" if self.whole else f"{end:g}" for end in (self.low, self.high))
        return (
            f"{kind} above {low} and below {high}"
            if self.strict
            else f"{kind} from {low} to {high}"
        )


def is_list(value: Any) -> bool:
    """Whether the value holds several items: a list, tuple, range, set, array or series."""
    if isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0:
        return False
    return isinstance(value, Collection)


class Fixed(tuple[float, ...]):
    """Numbers that together are one value, and no grid."""


def swept(settings: Mapping[str, Any]) -> dict[str, tuple[Any, ...]]:
    """The keys that hold grids."""
    return {key: value for key, value in settings.items() if type(value) is tuple}


def points_of(value: Any) -> tuple[Any, ...]:
    """Every value that a checked key takes."""
    return value if isinstance(value, tuple) else (value,)


def sweep(key: str, items: Any, check: Callable[[Any], Any]) -> tuple[Any, ...]:
    """The checked items in order, none of which may repeat."""
    if not 0 < len(items) <= limits.CELLS:
        raise InputError(f"{key} lists {len(items):,} values; it needs from 1 to {limits.CELLS:,}")
    points = Counter(map(check, items))
    point, count = points.most_common(1)[0]
    if count > 1:
        raise InputError(f"{key} lists {show(point)} more than once")
    return tuple(sorted(points))


def _spaced(key: str, table: Mapping[str, Any]) -> list[float]:
    if len(table) != 1:
        raise refusal(key, table, "a number, a list, or { geomspace or linspace = [a, b, count] }")
    ((word, arguments),) = table.items()
    spacing = choice(f"{key}'s spacing", word, SPACINGS)
    name = f"{key}.{spacing}"
    if not is_list(arguments) or len(arguments) != 3:
        raise refusal(name, arguments, "[first, last, count]")
    *ends, count = arguments
    first, last = (Numbers().one(f"an end of {name}", end) for end in ends)
    count = Numbers(1, limits.CELLS, whole=True).one(f"the count of {name}", count)
    if spacing == "geomspace" and min(first, last) <= 0:
        raise refusal(name, arguments, "[first, last, count] with both ends above 0")
    if (count == 1) != (first == last):
        raise refusal(name, arguments, "[first, last, count]: two ends and a count from 2")
    # Dropping the last digits makes 0.3 and 1000 exact, and the grid the same on every machine.
    dust = 1e-14 * abs(last - first) if spacing == "linspace" else 0
    inner = SPACINGS[spacing](first, last, count)[1:-1]
    return [first, *(float(f"{x:.14g}") if abs(x) > dust else 0.0 for x in inner), last]
