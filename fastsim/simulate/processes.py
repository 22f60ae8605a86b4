"""Computing blocks in processes of this machine, as the user's Python code holds the GIL."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import loky

from fastsim.simulate.job import BLOCKS_PER_THREAD
from fastsim.simulate.remote import Parcel, compute_blocks
from fastsim.simulate.workers import Workers
from fastsim.store.block import Block

# A worker whose run was killed leaves once it has been idle for so long.
_IDLE_SECONDS = 10
# A library that is loaded in the middle of a fit must not start threads of its own either.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)

_parcels: list[Parcel] = []


@contextmanager
def own_processes(parcel: Parcel, count: int) -> Iterator[Workers]:
    """A pool whose workers get the study once each. They never run the user's script again."""
    pool = loky.ProcessPoolExecutor(
        count, timeout=_IDLE_SECONDS, initializer=_receive, initargs=(parcel,), env=_ONE_THREAD
    )
    try:
        yield Workers(lambda batch: pool.submit(_compute, batch), BLOCKS_PER_THREAD * count)
    finally:
        pool.shutdown(kill_workers=True)


def _receive(parcel: Parcel) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the run to answer.
    _parcels.append(parcel)


def _compute(batch: list[range]) -> list[Block]:
    return compute_blocks(_parcels[0], batch)
