"""The functions that scripts and the command line call. Each imports only what it needs."""

# Some types are imported only for checkers, and `inspect.signature` must not look for them.
from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastsim.errors import InputError

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from pandas import DataFrame

    from fastsim.analysis.results import Results
    from fastsim.simulate.dry_run import DryRun
    from fastsim.simulate.job import Job
    from fastsim.simulate.simulator import Replay
    from fastsim.store.reader import Store
    from fastsim.study import Study

type FilePath = str | PathLike[str]


def run(
    study: Study | FilePath,
    path: FilePath,
    *,
    replications: int | None = None,
    threads: int | None = None,
    target_mcse: float | None = None,
    shard: str | tuple[int, int] | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Results:
    """Simulate a study, or a study file, into the store at `path`, and return its results.

    An existing store of the same study is resumed, or extended if `replications` (by default the
    study's own) is larger. The results do not depend on how the work is split or interrupted.
    Ctrl-C and SIGTERM commit the finished blocks and raise `KeyboardInterrupt`.

    `threads` defaults to the usable cores. `target_mcse` stops once every cell's mean risk has
    that relative standard error, with `replications` as the cap. `shard="I/N"` runs one part for
    `merge`. `executor` (any `concurrent.futures.Executor`, or a Dask `Client`) or `scheduler` (the
    address of a Dask scheduler) does the computing elsewhere; `threads` then says how many
    workers to keep supplied. The first failure and the first warning of each of your own
    estimators are passed on as Python warnings.
    """
    from fastsim.analysis.failures import passed_on
    from fastsim.analysis.results import Results
    from fastsim.simulate.progress import Progress
    from fastsim.simulate.runner import run_job

    if executor is not None and scheduler is not None:
        raise InputError("give an executor or a scheduler, not both")
    job = _job(study, replications, threads, target_mcse, shard, progress)
    elsewhere = scheduler if executor is None else executor
    store = run_job(job, _path("path", path), elsewhere, Progress(progress))
    for message in passed_on(store):
        warnings.warn(message, stacklevel=2)
    return Results(store)


def dry_run(
    study: Study | FilePath,
    path: FilePath | None = None,
    *,
    replications: int | None = None,
    threads: int | None = None,
    target_mcse: float | None = None,
    shard: str | tuple[int, int] | None = None,
) -> DryRun:
    """The cells that `run` would simulate, with its time, memory and file size; writes nothing."""
    from fastsim.simulate.dry_run import DryRun

    job = _job(study, replications, threads, target_mcse, shard)
    return DryRun(job, None if path is None else _path("path", path))


def load(path: FilePath) -> Results:
    """The results committed to a store so far; it may be partial, or still being written."""
    from fastsim.analysis.results import Results

    return Results(_store(path))


def info(path: FilePath) -> dict[str, str]:
    """A store's study, progress and provenance, as labelled lines of text."""
    from fastsim.store.overview import overview

    return overview(_store(path))


def merge(shards: Iterable[FilePath], path: FilePath) -> Results:
    """Join every shard of a run, in any order, into a new store at `path`."""
    from fastsim.analysis.results import Results
    from fastsim.store.merge import merge_shards

    given = [shards] if isinstance(shards, str | PathLike) else shards
    return Results(merge_shards([_path("shard", each) for each in given], _path("path", path)))


def predict(study: Study | FilePath, metric: str = "risk", *, progress: bool = True) -> DataFrame:
    """Each cell's predicted "risk", "prediction_error" or "l2_error", without simulating."""
    from fastsim.analysis.tables import as_frame
    from fastsim.simulate.progress import Progress
    from fastsim.theory.predict import prediction_rows

    return as_frame(prediction_rows(_study(study), metric, Progress(progress).theory))


def tune(
    study: Study | FilePath, over: Sequence[str] = ("k", "lam"), *, progress: bool = True
) -> DataFrame:
    """The Huber threshold, the penalty's weight or both that give the least predicted risk."""
    from fastsim.analysis.tables import as_frame
    from fastsim.simulate.progress import Progress
    from fastsim.theory import tune as tuning

    return as_frame(tuning.tune(_study(study), over, Progress(progress).theory))


def replay(
    store: Results | FilePath,
    estimator: str,
    replication: int,
    at: Mapping[str, Any] | None = None,
) -> Replay:
    """The data and coefficients of one stored fit, simulated again and checked against its risk.

    `at` gives a value for each key that the estimator sweeps.
    """
    from fastsim.analysis.results import Results
    from fastsim.analysis.selection import select, swept_values
    from fastsim.simulate.replay import replay_stored

    opened = store.store if isinstance(store, Results) else _store(store)
    indices = select(opened, estimator, at or {})
    if open_keys := [key for key, grid in swept_values(opened, indices).items() if len(grid) > 1]:
        raise InputError(
            f"{estimator!r} has {len(indices):,} such cells: choose one with a value of "
            f"{' and '.join(open_keys)}, as in --at {open_keys[0]}="
            f"{opened.cells[indices[0]].point[open_keys[0]]}"
        )
    return replay_stored(opened, indices[0], replication)


def _job(
    study: Study | FilePath,
    replications: int | None,
    threads: int | None,
    target_mcse: float | None,
    shard: str | tuple[int, int] | None,
    progress: bool = True,
) -> Job:
    from fastsim.simulate.job import Job
    from fastsim.simulate.progress import Progress
    from fastsim.store.layout import Shard
    from fastsim.theory.choice import with_choices

    study = with_choices(_study(study), Progress(progress).theory)
    if replications is not None:
        study = study.with_replications(replications)
    return Job(study, threads, target_mcse, Shard.parse(shard))


def _study(given: Study | FilePath) -> Study:
    from fastsim.study import Study

    return given if isinstance(given, Study) else Study.from_toml(_path("study", given))


def _store(path: FilePath) -> Store:
    from fastsim.store.reader import Store

    return Store(_path("path", path))


def _path(argument: str, given: FilePath) -> Path:
    if not isinstance(given, str | PathLike):
        raise InputError(f"{argument} must be the name of a file, not a {type(given).__name__}")
    return Path(given).expanduser()
