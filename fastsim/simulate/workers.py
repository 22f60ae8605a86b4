"""Computing blocks on this machine's threads, and keeping any pool of workers supplied."""

import queue
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import islice
from typing import NamedTuple

from fastsim.errors import FastsimError
from fastsim.simulate.blas import Libraries
from fastsim.simulate.job import BLOCKS_PER_THREAD, Job
from fastsim.simulate.plan import Plan
from fastsim.simulate.progress import Progress
from fastsim.store.block import Block
from fastsim.store.interrupts import interrupts_recovered
from fastsim.study import Study

POLL_SECONDS = 0.2
# A task that is lost this often, while no other finishes, is itself what kills the workers.
TRIES = 3

Task = Future[list[Block]]


class Workers(NamedTuple):
    """A way to start a task of up to `batch` blocks, and how many tasks to have started at once.

    A task that ends in one of the errors `lost` is started again, as long as others still finish.
    """

    submit: Callable[[list[range]], Task]
    width: int
    batch: int = 1
    lost: tuple[type[Exception], ...] = ()

    def blocks(self, wanted: Iterator[range], count: int) -> Generator[list[Block]]:
        """The `count` blocks as they finish, and none during a long wait. Closing cancels."""
        size = max(1, min(self.batch, count // self.width))
        remaining = iter(lambda: list(islice(wanted, size)), [])
        started: dict[Task, list[range]] = {}
        losses: Counter[int] = Counter()
        finished: queue.SimpleQueue[Task] = queue.SimpleQueue()

        def start(batch: list[range]) -> None:
            started[future := self.submit(batch)] = batch
            future.add_done_callback(finished.put)

        try:
            while True:
                for batch in islice(remaining, self.width - len(started)):
                    start(batch)
                if not started:
                    return
                done: list[Block] = []
                with suppress(queue.Empty):
                    batch = started.pop(future := finished.get(timeout=POLL_SECONDS))
                    losses[batch[0].start] += 1
                    if isinstance(future.exception(), self.lost) and losses[batch[0].start] < TRIES:
                        start(batch)
                    else:
                        done = future.result()
                        losses.clear()
                yield done
        except FastsimError:
            raise
        except Exception as error:  # Each kind of executor has its own way to report a dead worker.
            cause = f"{type(error).__name__}: {error}".removesuffix(": ")
            raise FastsimError(
                f"the workers failed ({cause}). Every finished block is stored: repeat the command "
                "to resume"
            ) from error
        finally:
            for future in started:
                future.cancel()


class BlockMaker:
    """A compiled simulator that computes blocks on one BLAS thread, from any number of threads."""

    def __init__(self, study: Study, blas: Libraries, plan: Plan | None = None) -> None:
        from fastsim.simulate.simulator import Simulator

        self.blas = blas
        self.simulator = Simulator(study, plan)
        self.simulator.compile()

    def __call__(self, batch: list[range]) -> list[Block]:
        self.blas.limit()
        return [self.simulator.run(numbers.start, numbers.stop, numbers.step) for numbers in batch]


@contextmanager
def own_threads(job: Job, threads: int, blas: Libraries, progress: Progress) -> Iterator[Workers]:
    """A pool of threads. Even one thread gets a pool, so that the main one can answer Ctrl-C."""
    from fastsim.jit.cache import cache_directory
    from fastsim.jit.compiler import on_compile

    kept = "later runs reuse them" if cache_directory() else "set NUMBA_CACHE_DIR to keep them"
    # The pool is inside, as the solvers that rescue a hard fit are compiled on first need.
    with (
        progress.counter(f"Compiling the solvers; {kept}.", "functions") as count,
        on_compile(count),
    ):
        with interrupts_recovered():
            maker = BlockMaker(job.study, blas, job.plan)
        pool = ThreadPoolExecutor(threads, thread_name_prefix="fastsim")
        try:
            yield Workers(lambda batch: pool.submit(maker, batch), BLOCKS_PER_THREAD * threads + 2)
        finally:
            maker.simulator.cancel()
            pool.shutdown(cancel_futures=True)
