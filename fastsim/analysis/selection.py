"""Finding cells by estimator and by the values of swept keys."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from fastsim.analysis.tables import display
from fastsim.errors import InputError
from fastsim.store.reader import Store
from fastsim.study.values import choice, is_list, refusal

# Tables print four digits, and a value copied from one should be found.
_MATCH_TOLERANCE = 1e-3

Sweep = dict[str, list[Any]]
Point = tuple[tuple[str, Any], ...]


def estimator_names(store: Store) -> list[str]:
    """Every estimator, in the store's order."""
    return list(store.header.axes)


def estimator_name(store: Store, name: str) -> str:
    """The store's spelling of an estimator that the user named."""
    return choice("estimator", name, estimator_names(store))


def estimator_cells(store: Store, name: str) -> list[int]:
    """The indices of one estimator's cells."""
    return [index for index, cell in enumerate(store.cells) if cell.estimator == name]


def own_keys(store: Store, name: str) -> Collection[str]:
    """The keys that belong to an estimator, and not to the model."""
    table = store.study_data["estimators"][name]
    return table["arguments"] if "function" in table else table


def model_point(store: Store, index: int) -> Point:
    """The swept keys of a cell that bear on its data."""
    cell = store.cells[index]
    own = own_keys(store, cell.estimator)
    return tuple(item for item in cell.point.items() if item[0] not in own)


def method_point(store: Store, index: int) -> Point:
    """A cell's estimator, and the keys of its own that it sweeps."""
    cell = store.cells[index]
    own = own_keys(store, cell.estimator)
    return (("estimator", cell.estimator), *(item for item in cell.point.items() if item[0] in own))


def point_label(point: Iterable[tuple[str, Any]]) -> str:
    """Keys and their values in words; the name of an estimator or a noise speaks for itself."""
    named = ("estimator", "noise")
    return ", ".join(
        value if key in named and isinstance(value, str) else f"{key} = {display(value)}"
        for key, value in point
    )


def is_categorical(grid: Iterable[Any]) -> bool:
    """Whether the values are words or truth values, which have no scale."""
    return any(isinstance(value, str | bool) for value in grid)


def swept_values(store: Store, indices: Iterable[int]) -> Sweep:
    """Each key that any of these cells sweeps, with the sorted values that they give it."""
    values = defaultdict(set)
    for index in indices:
        for key, value in store.cells[index].point.items():
            values[key].add(value)
    # Two of the user's estimators may give one key words and numbers.
    return {
        key: sorted(found, key=lambda value: (isinstance(value, str), value))
        for key, found in values.items()
    }


def select(
    store: Store, estimators: str | Iterable[str] | None, at: Mapping[str, Any]
) -> list[int]:
    """The cells of these estimators, by default all, that lie `at` a value or values of each key.

    A key does not restrict an estimator that does not sweep it.
    """
    given = estimator_names(store) if estimators is None else listed(estimators)
    names = dict.fromkeys(estimator_name(store, name) for name in given)
    indices = [index for name in names for index in estimator_cells(store, name)]
    axes = swept_values(store, indices)
    for word, wanted in at.items():
        key = swept_key("at", word, axes)
        indices = restrict(
            store, indices, key, [_on_grid(key, v, axes[key]) for v in listed(wanted)]
        )
    if not indices:
        raise InputError("no cell matches the estimators and values that were asked for")
    return indices


def restrict(store: Store, indices: Iterable[int], key: str, values: Iterable[Any]) -> list[int]:
    """Those cells that give the key one of the values, or do not sweep it."""
    allowed = {*values, None}
    return [index for index in indices if store.cells[index].point.get(key) in allowed]


def swept_key(argument: str, word: str, axes: Sweep) -> str:
    """The swept key that the user named."""
    if not axes:
        raise refusal(argument, word, "a swept key, and these estimators sweep none")
    return choice(argument, word, axes)


def listed(given: Any) -> list[Any]:
    """The items of a list, or the one thing given in its place."""
    return list(given) if is_list(given) else [given]


def _on_grid(key: str, value: Any, grid: Sequence[Any]) -> Any:
    if is_categorical(grid):
        words = {each if isinstance(each, str) else display(each): each for each in grid}
        return words[choice(key, value if isinstance(value, str) else display(value), words)]
    try:
        number = float(value)
    except TypeError, ValueError:
        number = math.nan
    nearest = min(grid, key=lambda point: abs(point - number))
    if not math.isclose(nearest, number, rel_tol=_MATCH_TOLERANCE):
        shown = ", ".join(map(display, grid[:30])) + ", …" * (len(grid) > 30)
        raise refusal(key, value, f"one of the values swept: {shown}")
    return nearest
