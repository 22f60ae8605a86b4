"""What the compiled loop over replications is told to do, works in, and hands back."""

from enum import IntEnum
from typing import NamedTuple

from fastsim.designs.design import DesignMatrix
from fastsim.jit.vectors import Table, Vector, record_dtype
from fastsim.sampling import streams
from fastsim.sampling.noise import Source


class Start(IntEnum):
    """Where a task's fit begins: at the penalty's centre, at the last fit, at the two parts of a
    linear chain, or at what new Krylov spaces give.
    """

    CENTRE = 0
    WARM = 1
    COMBINED = 2
    NEW_SPACES = 3


class Part(IntEnum):
    """What a task fits: a linear chain's response to the signal or the noise, or a whole cell."""

    SIGNAL = 0
    NOISE = 1
    WHOLE = 2


# One fit, on a `fresh` X or on the last. `source` and `truth` are indices. The `offset` is the
# model's intercept, which a fitted `intercept` takes up exactly and any other fit meets as noise.
TASK = record_dtype(
    part=int,
    fresh=bool,
    start=int,
    last_move=float,
    earlier_move=float,
    spaces=int,
    depth=int,
    source=int,
    truth=int,
    scale=float,
    offset=float,
    loss=int,
    kinked=bool,
    quadratic=bool,
    l1=float,
    l2=float,
    group_size=int,
    intercept=bool,
    distance=float,
)
SOURCE = record_dtype(**Source.__annotations__)


class Tasks(NamedTuple):
    """What the routine `driver` is to fit on each replication of one form of design.

    `ladders` and the losses' `parameters` have a row for each of the `fits`, and `wanted` says
    which metrics to record. `truths` and `weights` have a last entry for an intercept.
    """

    driver: int
    fits: Vector
    ladders: Table
    parameters: Table
    wanted: Vector
    sources: Vector
    truths: Table
    weights: Vector
    kept: Vector
    key: streams.Key
    tol: float


class Memory(NamedTuple):
    """One thread's. `numbers` is for the workspace, and `noise` is the draw's at a task's scale.

    `parts` holds the errors of a linear chain's two parts, and `part_sizes` their norms.
    `history` holds a warm chain's last error but one, and the move that led to it.
    """

    design: DesignMatrix
    numbers: Vector
    spaces: Vector
    noise_stream: Vector
    noise: Vector
    parts: Table
    part_sizes: Vector
    history: Table
    cancelled: Vector


class Records(NamedTuple):
    """Each is [task, replication, …], but `ticks` is [task]. Extras may have length zero."""

    metrics: Table
    traces: Table
    coefs: Table
    errors: Table
    ticks: Vector
