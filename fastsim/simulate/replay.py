"""Finding one stored fit, and simulating it again to get its data."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fastsim.errors import FastsimError, InputError
from fastsim.machine import usable_memory
from fastsim.simulate.blas import Libraries
from fastsim.simulate.job import Job
from fastsim.store.files import format_bytes
from fastsim.store.reader import Store
from fastsim.study.values import Numbers
from fastsim.theory.choice import with_choices

if TYPE_CHECKING:
    from fastsim.simulate.simulator import Replay


def replay_stored(store: Store, cell_index: int, replication: int) -> Replay:
    """The design, response and coefficients of a stored fit, checked against its stored risk."""
    planned = Numbers(0, store.layout.replications - 1, whole=True)
    replication = planned.one("replication", replication)
    if (row := store.row_of(replication)) is None:
        raise InputError(f"{store.path} holds no valid result for replication {replication}")
    _check_memory(store.cells[cell_index].description)
    with Libraries().limited():
        job = Job(with_choices(store.study()))
        if reason := job.mismatch(store):
            raise InputError(f"cannot replay {store.path}: {reason}")
        from fastsim.simulate.simulator import Simulator

        replay = Simulator(job.study, job.plan).replay(cell_index, replication)
    stored = store.read_rows("risk", cell_index, range(row, row + 1))[0]
    # Another processor may round differently, but both fits lie within tol of the minimiser.
    if not np.isclose(replay.risk, stored, rtol=2 * job.study.tol, atol=0, equal_nan=True):
        raise FastsimError(
            f"the replay gives the risk {replay.risk:.9g} and {store.path} holds {stored:.9g}, so "
            "this is not the stored fit: replay on the machine and versions that `info` shows"
        )
    return replay


def _check_memory(description: Mapping[str, Any]) -> None:
    """Refuse a design that could be simulated only because it was never drawn in full."""
    n, p = description["n"], description["p"]
    needed, usable = 8 * p * (2 * n + p), usable_memory()
    if needed > usable:
        raise InputError(
            f"replaying a {n:,} × {p:,} design needs about {format_bytes(needed)} of memory, and "
            f"{format_bytes(usable)} is available"
        )
