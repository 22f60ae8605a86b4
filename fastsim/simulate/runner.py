"""A run from start to finish: open or create the store, and fill in what it lacks."""

from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any

import numpy as np

from fastsim.errors import InputError
from fastsim.simulate.blas import Libraries
from fastsim.simulate.job import Job
from fastsim.simulate.plan import DRAWS_VERSION
from fastsim.simulate.progress import Progress
from fastsim.simulate.stopping import next_count, worst_precision
from fastsim.simulate.trial import try_out
from fastsim.simulate.workers import Workers, own_threads
from fastsim.store.files import sole_writer
from fastsim.store.header import study_header
from fastsim.store.interrupts import termination_as_interrupt
from fastsim.store.overview import describe_damage
from fastsim.store.reader import Store
from fastsim.store.writer import create, extend, writing


def run_job(job: Job, path: Path, executor: Any, progress: Progress) -> Store:
    """Bring the store at `path` up to what the job asks. Every refusal comes before any change."""
    with termination_as_interrupt(), sole_writer(path):
        store = job.existing_store(path)
        if store and not job.target_mcse and _holds(store, job.first_goal):
            progress.say(f"{path} already holds {store.completed:,} replications.")
            return store
        job.check_disk(path, store)
        if store:
            _announce_resumption(store, progress)
        blas = Libraries()
        with blas.limited(), _workers(job, executor, blas, progress) as workers:
            store = store or _new_store(job, path, workers, progress)
            store = _fill(store, job.first_goal, workers, progress)
            if job.target_mcse:
                store = _refine(store, job, job.target_mcse, workers, progress)
        return store


def missing_blocks(store: Store, replications: int) -> np.ndarray:
    """The blocks, among those of the first so many replications, that are not whole and valid."""
    layout = store.layout
    rows = len(range(layout.shard.number, replications, layout.shard.total))
    blocks = np.flatnonzero(store.counts < layout.block_lengths())
    return blocks[blocks * layout.block_size + store.counts[blocks] < rows]


def _holds(store: Store, replications: int) -> bool:
    big_enough = store.layout.replications >= replications
    return big_enough and not missing_blocks(store, replications).size


def _announce_resumption(store: Store, progress: Progress) -> None:
    progress.say(f"Resuming {store.path}, which holds {store.completed:,} replications.")
    if store.damaged:
        progress.say(f"The store is damaged: {describe_damage(store)}, and will be recomputed.")


def _workers(
    job: Job, executor: Any, blas: Libraries, progress: Progress
) -> AbstractContextManager[Workers]:
    if executor is not None:
        from fastsim.simulate.remote import outside_workers

        return outside_workers(job, executor, progress)
    threads = job.thread_count()
    job.check_memory(threads)
    if job.study.code and threads > 1:
        from fastsim.simulate.processes import own_processes
        from fastsim.simulate.remote import Parcel

        try:
            return own_processes(Parcel.of(job), threads)
        except InputError as error:
            progress.say(f"Running on one core: {error}.")
    return own_threads(job, 1 if job.study.code else threads, blas, progress)


def _new_store(job: Job, path: Path, workers: Workers, progress: Progress) -> Store:
    from fastsim.theory.predict import predict_for_run

    block_size, blocks = try_out(job, workers) if job.study.code else (None, [])
    predictions = predict_for_run(job.study.cells, job.study.seed, progress.theory)
    header = study_header(job.study, predictions, job.plan.routes, DRAWS_VERSION)
    return create(path, header, job.layout(job.first_goal, block_size), blocks)


def _fill(store: Store, replications: int, workers: Workers, progress: Progress) -> Store:
    """The store with at least its first so many replications, extended if they need the room."""
    if store.layout.replications < replications:
        store = extend(store, replications)
    missing = missing_blocks(store, replications)
    if not missing.size:
        return store
    # A block left short by an extension is computed afresh, so that one checksum covers it.
    done = store.completed - int(store.counts[missing].sum())
    total = done + int(store.layout.block_lengths()[missing].sum())
    wanted = map(store.layout.numbers_of, missing)
    with (
        closing(workers.blocks(wanted, missing.size)) as batches,
        progress.bar(done, total) as advance,
        writing(store) as writer,
    ):
        for blocks in batches:
            for block in blocks:
                writer.add(block)
            advance(sum(block.replications for block in blocks))
            writer.commit_if_due()
    store.refresh()
    return store


def _refine(store: Store, job: Job, target: float, workers: Workers, progress: Progress) -> Store:
    """Add replications until every mean is precise enough or the study's cap is reached."""
    count, cap = job.first_goal, job.study.replications
    precision = worst_precision(store, count)
    if precision.obstacle and count < cap:
        progress.say(f"The run cannot stop yet: {precision.obstacle}.")
    while not precision.meets(target) and count < cap:
        count = min(cap, next_count(count, precision, target))
        store = _fill(store, count, workers, progress)
        precision = worst_precision(store, count)
    progress.say(precision.outcome(target, count))
    return store
