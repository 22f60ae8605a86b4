"""A digest of a user's code, with the values and the other code of theirs that it reaches.

Pickles will not do: theirs hold line numbers and paths, and name a module's function without its
code. An installed library's functions and classes count by name alone.
"""

import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

_ATOMS = (type(None), bool, int, float, complex, str, bytes)
_BOOKKEEPING = {
    "__annotate_func__",
    "__doc__",
    "__module__",
    "__firstlineno__",
    "__dict__",
    "__weakref__",
    "_abc_impl",
}


class Fingerprint(NamedTuple):
    """The digest, and the names of the user's own modules that went into it."""

    digest: str
    modules: frozenset[str]


def fingerprint(value: Any) -> Fingerprint:
    """It is the same in every process, and does not change with comments or layout."""
    walk = _Walk()
    return Fingerprint(walk.digest(value).hex()[:16], frozenset(walk.modules))


class _Walk:
    def __init__(self) -> None:
        self.modules: set[str] = set()
        # Each object is kept, so that no later one can take its id.
        self._seen: dict[int, tuple[Any, bytes]] = {}

    def digest(self, value: Any) -> bytes:
        if isinstance(value, _ATOMS):
            return hashlib.sha256(ascii(value).encode()).digest()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"under way"
            parts = b"".join(map(self.digest, self._parts(value)))
            self._seen[id(value)] = value, hashlib.sha256(parts).digest()
        return self._seen[id(value)][1]

    def _parts(self, value: Any) -> Iterator[Any]:
        if isinstance(value, ModuleType):
            yield value.__name__
        elif isinstance(value, type | FunctionType):
            yield from self._definition(value)
        elif isinstance(value, CodeType):
            yield from (value.co_code, value.co_names, value.co_consts)
        elif isinstance(value, property | staticmethod | classmethod):
            yield getattr(value, "fget", None) or value.__func__  # type: ignore[union-attr]
        elif type(value) is np.ndarray and not value.dtype.hasobject:
            yield from (value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest())
        elif isinstance(value, set | frozenset):
            yield from sorted(map(self.digest, value))
        elif isinstance(value, list | tuple | Mapping):
            yield from value.items() if isinstance(value, Mapping) else value
        elif hasattr(value, "__wrapped__"):  # such as a function under Numba's jit
            yield value.__wrapped__
        else:
            yield from (type(value), _state(value))

    def _definition(self, value: Any) -> Iterator[Any]:
        if not self._is_users(value.__module__):
            yield from (value.__module__, value.__qualname__)
        elif isinstance(value, type):
            yield value.__bases__
            yield {name: item for name, item in vars(value).items() if _is_behaviour(name, item)}
        else:
            yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
            yield from self._named(value.__globals__, sorted(_names(value.__code__)), set())
        for cell in getattr(value, "__closure__", None) or () if callable(value) else ():
            yield _contents(cell)

    def _named(self, space: Mapping[str, Any], names: list[str], above: set[str]) -> Iterator[Any]:
        """What these names may mean in a namespace, or in the user's modules that it holds."""
        for item in (space[name] for name in names if name in space and name[:2] != "__"):
            yield item
            module = item.__name__ if isinstance(item, ModuleType) else None
            if module and module not in above and self._is_users(module):
                yield from self._named(vars(item), names, above | {module})

    def _is_users(self, module: str | None) -> bool:
        if _is_installed(module or ""):
            return False
        self.modules.add(module or "")
        return True


def _is_behaviour(name: str, item: Any) -> bool:
    return name not in _BOOKKEEPING and (not name.startswith("__") or callable(item))


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has no value yet.
        return None


def _names(code: CodeType) -> set[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*inner)


def _state(value: Any) -> Any:
    """What a pickle would hold; nothing for a lock, an open file and the like."""
    try:
        if hasattr(value, "get_params"):  # A fitted scikit-learn object is still the same method.
            return value.get_params(deep=False)
        recipe = value.__reduce_ex__(4)
    except Exception:
        return None
    return (
        recipe if isinstance(recipe, str) else [*recipe[:3], *map(list, filter(None, recipe[3:5]))]
    )


@cache
def _is_installed(module: str) -> bool:
    if module.partition(".")[0] in {"fastsim", *sys.stdlib_module_names} - {"__main__"}:
        return True
    file = getattr(sys.modules.get(module), "__file__", None)
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return module != "__main__" and bool(file) and any(map(Path(str(file)).is_relative_to, folders))
