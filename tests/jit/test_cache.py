"""Compiled code is never stale, and a cache that cannot be written costs only time."""

import ctypes
import errno
import shutil
from pathlib import Path

import numba
import numpy as np
import pytest
from numba import types
from numba.core.registry import cpu_target

from fastsim.jit import cache
from fastsim.jit.compiler import Routine, kernel
from fastsim.jit.vectors import level_exceeded_by, typical_size


@pytest.fixture
def package(tmp_path, monkeypatch):
    """A copy of the source, with a cache of its own."""
    copy = shutil.copytree(
        cache.PACKAGE, tmp_path / "fastsim", ignore=shutil.ignore_patterns("__pycache__")
    )
    monkeypatch.setattr(cache, "PACKAGE", copy)
    monkeypatch.setattr(cache, "cache_directory", cache.cache_directory.__wrapped__)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return copy


@pytest.mark.parametrize(
    "name",
    [
        "jit/vectors.py",
        "losses/huber.py",
        "penalties/family.py",
        "sampling/streams.py",
        "designs/covariance.py",
        "metrics/declarations.py",
        "solve/methods/line_search.py",
        "solve/catalogue.py",
        "simulate/replication.py",
        "designs/rounding.py",
        "status.py",
    ],
)
def test_editing_what_a_kernel_is_built_from_changes_the_directory(package, name):
    before = cache.cache_directory()
    assert before == cache.cache_directory()
    (package / name).write_bytes((package / name).read_bytes() + b"EDITED = 1\n")
    assert cache.cache_directory() not in (before, None)


def doubled(x):
    return 2 * x


def test_another_processor_has_another_directory(package, monkeypatch):
    before, codegen = cache.cache_directory(), cpu_target.target_context.codegen()
    triple, name, features = codegen.magic_tuple()
    monkeypatch.setattr(codegen, "magic_tuple", lambda: (triple, name, features + ",-avx2"))
    assert cache.cache_directory() != before


def test_a_kernel_is_loaded_from_the_directory(package):
    first, second = kernel(doubled), kernel(doubled)
    assert (first(2), second(3), second(0.25)) == (4, 6, 0.5)
    assert len(second.stats.cache_hits) == len(second.stats.cache_misses) == 1


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-99], lambda data: data[:900] + b"?" * 9 + data[909:]],
    ids=["empty", "cut short", "overwritten"],
)
def test_a_damaged_file_costs_one_recompile(package, damage):
    kernel(doubled)(2)
    (file,) = cache.cache_directory().iterdir()
    file.write_bytes(damage(file.read_bytes()))
    second, third = kernel(doubled), kernel(doubled)
    assert (second(2), third(3)) == (4, 6)
    assert not second.stats.cache_hits and third.stats.cache_hits


def test_a_kernel_runs_where_the_cache_cannot_be_made(package, tmp_path):
    # Permissions would not stop root, but a file in the folder's place does.
    (tmp_path / "cache").touch()
    uncached = kernel(doubled)
    assert uncached(2) == 4
    assert uncached.stats.cache_path is None


def test_a_kernel_runs_when_the_disk_fills(package, monkeypatch):
    def fill(path, data):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    assert kernel(doubled)(2) == 4
    assert not list(cache.cache_directory().iterdir())


def test_a_routine_that_another_process_has_claimed_is_left_to_it(package):
    routine = Routine(doubled, types.int64(types.int64))
    with cache.CodeCache(doubled).claim(types.int64(types.int64), wait=False):
        routine.compile(wait=False)
        assert not routine.is_ready
    assert ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(routine.address)(4) == 8
    assert Routine(doubled, types.int64(types.int64)).is_ready


def long_sums(x):
    return level_exceeded_by(x, 1) + level_exceeded_by(x[1:], 2) + typical_size(x, 0.5)


def test_a_kernel_shares_no_helper_with_the_rest_of_the_process(package):
    """Sealing rests on Numba's private names, so a new version may silently undo it."""

    def weak_functions(dispatcher):
        assert dispatcher(np.arange(9.0)) > 0
        (compiled,) = dispatcher.overloads.values()
        return [f for f in compiled.library.get_defined_functions() if "odr" in f.linkage.name]

    assert not weak_functions(kernel(long_sums))
    assert weak_functions(numba.njit(long_sums))
