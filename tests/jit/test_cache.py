"""Compiled code is never stale, and a cache that cannot be written costs only time."""

import shutil

import numba
import pytest

from fastsim.jit import cache
from fastsim.jit.compiler import kernel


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


def test_a_kernel_is_loaded_from_the_directory_and_leaves_numbas_setting_alone(package):
    numba.config.reload_config()
    theirs = numba.config.CACHE_DIR
    first, second = kernel(doubled), kernel(doubled)
    assert (first(2), second(3)) == (4, 6)
    assert second.stats.cache_hits
    assert list(cache.cache_directory().rglob("*doubled*"))
    assert theirs == numba.config.CACHE_DIR


def test_a_kernel_runs_where_the_cache_cannot_be_written(package, tmp_path):
    # Permissions would not stop root, but a file in the folder's place does.
    (tmp_path / "cache").touch()
    uncached = kernel(doubled)
    assert uncached(2) == 4
    assert uncached.stats.cache_path is None
