"""Compiling is no part of a fit's time."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numba

from fastsim.jit import stopwatch


def test_the_clock_stands_still_only_on_the_thread_that_compiles(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(stopwatch, "time", SimpleNamespace(perf_counter=lambda: next(ticks)))

    def compile_slowly():
        before = stopwatch.working_seconds()
        with stopwatch.paused():
            numba.njit(lambda: 0)()
            next(itertools.islice(ticks, 1000, None))
        return stopwatch.working_seconds() - before

    before = stopwatch.working_seconds()
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(compile_slowly).result() == 2
    assert stopwatch.working_seconds() - before > 1000
