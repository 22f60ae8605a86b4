"""Computing blocks on the caller's executor or on a Dask cluster."""

import pickle
import sys
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any, NamedTuple

import cloudpickle

from fastsim.errors import FastsimError, InputError
from fastsim.simulate.blas import Libraries
from fastsim.simulate.job import BLOCKS_PER_THREAD, Job
from fastsim.simulate.plan import DRAWS_VERSION
from fastsim.simulate.progress import Progress
from fastsim.simulate.workers import BlockMaker, Workers
from fastsim.store.block import Block
from fastsim.theory.choice import with_choices
from fastsim.version import __version__

# An executor does not say how many workers it has, so it is offered this many tasks at a time,
# or fewer where each carries a large covariance matrix.
WIDTH, LEAST_WIDTH, QUEUED_BYTES = 256, 8, 10**9
# A task costs the caller some milliseconds, so only long ones can keep hundreds of threads busy.
TASK_SECONDS, TASK_BYTES = 3.0, 2 * 10**6
CONNECT_SECONDS = 30
# A worker may serve a few runs at once, and keeps the simulators of the latest.
KEPT_SIMULATORS = 4

_makers: dict[str, BlockMaker] = {}
_makers_lock = threading.Lock()


class Parcel(NamedTuple):
    """What a worker needs to know about a run."""

    run: str
    version: tuple[str, int]
    study: bytes  # pickled by value, so that a loss defined in a notebook travels too

    @classmethod
    def of(cls, job: Job) -> Parcel:
        """Pack a job's study, with the user's own modules, which a worker may not have."""
        names = set().union(*(each.modules for each in job.study.code.values()))
        names -= {"__main__", *cloudpickle.list_registry_pickle_by_value()}
        modules = [sys.modules[name] for name in names if name in sys.modules]
        try:
            for module in modules:
                cloudpickle.register_pickle_by_value(module)
            study = cloudpickle.dumps(job.study)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"your code cannot be sent to another process ({error})") from None
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)
        return cls(uuid.uuid4().hex, (__version__, DRAWS_VERSION), study)


def compute_blocks(parcel: Parcel, batch: list[range]) -> list[Block]:
    """The task that a worker runs; only its first for a run builds the simulator."""
    if parcel.version != (__version__, DRAWS_VERSION):
        raise FastsimError(
            f"a worker has fastsim {__version__} and the run has {parcel.version[0]}: "
            "install one version everywhere"
        )
    with _makers_lock:
        if parcel.run not in _makers:
            if len(_makers) == KEPT_SIMULATORS:
                del _makers[next(iter(_makers))]
            study, blas = pickle.loads(parcel.study), Libraries()
            blas.limit()  # The last bits of a decomposition depend on the thread count.
            _makers[parcel.run] = BlockMaker(with_choices(study), blas)
        maker = _makers[parcel.run]
    return maker(batch)


@contextmanager
def outside_workers(job: Job, executor: Any, progress: Progress) -> Iterator[Workers]:
    """The workers of an `Executor`, of a Dask `Client`, or of the scheduler at an address."""
    if isinstance(executor, str):
        with _connect(executor) as client, _dask_workers(job, client, progress) as workers:
            yield workers
    elif hasattr(executor, "get_executor"):
        with _dask_workers(job, executor, progress) as workers:
            yield workers
    elif isinstance(executor, Executor):
        yield _executor_workers(job, executor)
    else:
        raise InputError(
            "executor must be a concurrent.futures.Executor or a Dask Client, "
            f"not {type(executor).__name__}"
        )


def _executor_workers(job: Job, executor: Executor) -> Workers:
    parcel = Parcel.of(job)
    width = max(LEAST_WIDTH, min(WIDTH, QUEUED_BYTES // len(parcel.study)))
    return Workers(
        lambda batch: executor.submit(compute_blocks, parcel, batch),
        BLOCKS_PER_THREAD * job.threads if job.threads else width,
        _batch(job),
    )


@contextmanager
def _dask_workers(job: Job, client: Any, progress: Progress) -> Iterator[Workers]:
    from distributed import KilledWorker

    threads = sum(client.nthreads().values())
    if not threads:
        progress.say("The Dask scheduler has no workers yet; the run starts when one joins.")
    # A task's result goes to each worker once and, unlike scattered data, is remade if lost.
    parcel = client.submit(Parcel, *Parcel.of(job), pure=False)
    executor = client.get_executor(pure=False)
    try:
        yield Workers(
            lambda batch: executor.submit(compute_blocks, parcel, batch),
            BLOCKS_PER_THREAD * (job.threads or max(threads, WIDTH)),
            _batch(job),
            # Dask blames a task for the deaths of a few workers, though all were only preempted.
            lost=(KilledWorker,),
        )
    finally:
        executor.shutdown(wait=False)


def _batch(job: Job) -> int:
    """The most blocks in one task."""
    if job.study.code:  # Its blocks may take any time.
        return 1
    layout = job.layout(job.study.replications)
    block_seconds = layout.block_size * job.plan.seconds_per_replication
    return int(min(TASK_SECONDS / block_seconds, TASK_BYTES / layout.block_bytes))


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install 'dask[distributed]'") from None
    # Given no address, Client would start a cluster of its own.
    if not address.strip():
        raise InputError("the scheduler's address is empty")
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{address!r} is not the address of a Dask scheduler: {error}") from None
    except OSError as error:
        raise FastsimError(f"cannot reach a Dask scheduler at {address}: {error}") from None
