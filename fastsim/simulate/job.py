"""A checked request to run a study, and what it needs of the store and the machine."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fastsim.errors import InputError
from fastsim.machine import address_space, usable_cores, usable_memory
from fastsim.simulate.plan import DRAWS_VERSION, Plan, direction_bytes, plan_study
from fastsim.simulate.stopping import MINIMUM_REPLICATIONS, check_finite_variance
from fastsim.store.files import check_room, format_bytes
from fastsim.store.header import study_layout, study_signals
from fastsim.store.identity import mismatch
from fastsim.store.layout import Layout, Shard
from fastsim.store.reader import Store
from fastsim.study import Study
from fastsim.study.values import Numbers

THREADS = Numbers(1, 4096, whole=True)
TARGET_MCSE = Numbers(0, 1, strict=True)

# Python, the libraries, the compiled kernels and the store's buffers.
BASE_BYTES = 300_000_000
# The address space that those reserve, and that each thread's stack, heap and BLAS buffer do.
BASE_RESERVED, THREAD_RESERVED = 700_000_000, 110_000_000
# One block being computed and one queued keep a thread busy while the store syncs.
BLOCKS_PER_THREAD = 2


@dataclass(frozen=True)
class Job:
    """A study with the options of one run. Making it checks them, and raises `InputError`."""

    study: Study
    threads: int | None = None
    target_mcse: float | None = None
    shard: Shard = Shard()  # noqa: RUF009  (a tuple, so immutable)

    def __post_init__(self) -> None:
        if self.threads is not None:
            vars(self)["threads"] = THREADS.one("threads", self.threads)
        if self.target_mcse is not None:
            TARGET_MCSE.one("target_mcse", self.target_mcse)
            if self.shard.total > 1:
                raise InputError("target_mcse needs every replication, so a shard cannot use it")
            check_finite_variance(self.study)
        if self.shard.total > self.study.replications:
            raise InputError(
                f"{self.study.replications:,} replications cannot fill {self.shard.total:,} shards"
            )

    @cached_property
    def plan(self) -> Plan:
        """The engine and solver of each cell, with estimates of their cost."""
        return plan_study(self.study)

    @property
    def first_goal(self) -> int:
        """The replications that the run needs whatever their results."""
        cap = self.study.replications
        return min(cap, MINIMUM_REPLICATIONS) if self.target_mcse else cap

    def layout(self, replications: int, block_size: int | None = None) -> Layout:
        """The layout of a new store for so many replications."""
        study = self.study.with_replications(replications)
        return study_layout(study, block_size or self.plan.block_size, self.shard)

    def memory(self, threads: int) -> float:
        """The estimated peak, in bytes, with so many threads at work."""
        return BASE_BYTES + self.plan.escalation_bytes + threads * self._bytes_per_thread

    def thread_count(self) -> int:
        """The threads asked for, or one for each usable core as far as memory allows."""
        affordable = min(
            (usable_memory() - self.memory(0)) / self._bytes_per_thread,
            (address_space() - self._reserved(0)) / self._reserved_per_thread,
        )
        wanted = self.threads or max(1, int(min(usable_cores(), affordable)))
        layout = self.layout(self.study.replications)
        return min(wanted, layout.rows if self.study.code else layout.blocks)

    def check_memory(self, threads: int) -> None:
        """Refuse a run that this machine cannot hold."""
        hard = self.plan.escalation_bytes
        for what, needed, usable in (
            ("memory", self.memory, usable_memory()),
            ("address space, which `ulimit -v` limits,", self._reserved, address_space()),
        ):
            if needed(threads) > usable:
                fewer = "fewer threads or " if needed(1) <= usable else ""
                why = f". Of that, {format_bytes(hard)} is for hard fits, which write X out"
                raise InputError(
                    f"this run needs about {format_bytes(needed(threads))} of {what} on {threads} "
                    f"thread{'s' * (threads > 1)}, and {format_bytes(usable)} is available: "
                    f"use {fewer}a smaller design{why * (hard > needed(threads) / 10)}"
                )

    def check_disk(self, path: Path, store: Store | None) -> None:
        """Refuse a run whose new or extended store the disk cannot hold."""
        if store is None or store.layout.replications < self.first_goal:
            check_room(path, self.layout(self.first_goal).nbytes)

    def existing_store(self, path: Path) -> Store | None:
        """The store at `path`, if any; refuses one that this job cannot continue."""
        if not path.exists():
            return None
        store = Store(path)
        reason = self.mismatch(store)
        if not reason and store.layout.shard != self.shard:
            reason = f"it holds {_share(store.layout.shard)}, not {_share(self.shard)}"
        if reason:
            raise InputError(f"cannot resume {path}: {reason}. Choose another store for a new run")
        return store

    def mismatch(self, store: Store) -> str:
        """Why this job would not reproduce the store's results; "" if it would."""
        routes = [route._asdict() for route in self.plan.routes]
        signals = study_signals(self.study)[0]
        return mismatch(store.header, self.study.to_data(), DRAWS_VERSION, routes, signals)

    def _reserved(self, threads: int) -> float:
        """The address space that the run takes, whether or not it touches it."""
        return BASE_RESERVED + self.plan.escalation_bytes + threads * self._reserved_per_thread

    @cached_property
    def _bytes_per_thread(self) -> float:
        # Each finished block is copied once on its way to the file.
        results = self.layout(self.study.replications).block_bytes
        process = BASE_BYTES * bool(self.study.code)
        return process + self.plan.bytes_per_thread + (BLOCKS_PER_THREAD + 1) * results

    @cached_property
    def _reserved_per_thread(self) -> float:
        """A lazy design reserves room for far more directions than a fit usually reveals."""
        forms = [batch.form for batch in self.plan.batches]
        directions = max((each.capacity * direction_bytes(each) for each in forms), default=0)
        return THREAD_RESERVED + self._bytes_per_thread + directions


def _share(shard: Shard) -> str:
    return f"shard {shard}" if shard.total > 1 else "the whole run"
