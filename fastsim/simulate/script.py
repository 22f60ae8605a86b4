"""What the compiled loop over replications is told to do, works in, and hands back."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from fastsim.designs.design import Design
from fastsim.jit.vectors import Table, Vector
from fastsim.sampling import streams
from fastsim.sampling.noise import Source
from fastsim.solvers.problem import Work


class Start(IntEnum):
    """Where a task's fit begins: at the penalty's centre, at the last fit, at the two parts of a
    linear chain, or at what Krylov spaces give, which may be new.
    """

    CENTRE = 0
    WARM = 1
    COMBINED = 2
    SPACES = 3
    NEW_SPACES = 4


def _record(**fields: Any) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


# One fit. `cell` is its row of the results; where that is negative, the fit is a part of a linear
# chain, and its error is kept in row −1 − cell of `Bench.parts`. `source` and `truth` are indices.
TASK = _record(
    cell=int,
    fresh=bool,
    start=int,
    spaces=int,
    depth=int,
    source=int,
    truth=int,
    scale=float,
    loss=int,
    kinked=bool,
    quadratic=bool,
    l1=float,
    l2=float,
    group_size=int,
    distance=float,
)
# One solver's turn at a task. A step limit of zero ends the ladder, and a `solver` of zero stands
# for one that is not compiled yet.
RUNG = _record(solver=int, step_limit=int, hasty=bool, explicit=bool)
SOURCE = _record(**Source.__annotations__)

# The entries of `Bench.state`.
WRITTEN, SOURCE_DRAWN = range(2)


class Script(NamedTuple):
    """What to fit on each replication of one design. `rungs` and `parameters` follow `tasks`.

    A `turned` design is triangular, and has the noise along its first axis.
    """

    tasks: Vector
    rungs: Table
    parameters: Table
    sources: Vector
    truths: Table
    key: streams.Key
    tol: float
    rounding: float
    turned: bool


class Bench(NamedTuple):
    """One thread's memory. `completion` and `explicit` are the routines for X written out.

    `draws` is the noise at unit scale, and `energy[0]` its mean square.
    """

    design: Design
    work: Work
    completion: int
    explicit: int
    scratch: Vector
    noise_stream: Vector
    draws: Vector
    energy: Vector
    noise: Vector
    parts: Table
    part_sizes: Vector
    krylov: int
    spaces: Table
    state: Vector


class Results(NamedTuple):
    """[cell, replication], but `nanoseconds` is [task] and `coefs` is [task, replication, p]."""

    risk: Table
    l2_error: Table
    noise_energy: Table
    iterations: Table
    status: Table
    trace: Table
    coefs: Table
    nanoseconds: Vector
