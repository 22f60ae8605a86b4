"""The first few replications of a study with the user's own code, run before its store is made.

They show a function that never works, and how long those that do take.
"""

from contextlib import closing
from typing import NamedTuple

import numpy as np

from fastsim.errors import InputError
from fastsim.simulate.job import Job
from fastsim.simulate.plan import BLOCK_SECONDS
from fastsim.simulate.workers import Workers
from fastsim.status import Status
from fastsim.store.block import Block
from fastsim.store.header import procedure_names
from fastsim.store.messages import KINDS, Message, earliest
from fastsim.study.values import show

FIRST_FEW = 5


class Trial(NamedTuple):
    """The size of block that suits the run, and any blocks of that size that are done."""

    block_size: int
    blocks: list[Block]


def try_out(job: Job, workers: Workers) -> Trial:
    """Raises `InputError` if one of the user's estimators fails every time."""
    numbers = job.layout(job.first_goal).numbers[:FIRST_FEW]
    singles = (range(number, number + 1) for number in numbers)
    with closing(workers.blocks(singles, len(numbers))) as batches:
        blocks = [block for batch in batches for block in batch]
    statuses = np.hstack([block.columns["status"] for block in blocks])
    owners = np.array([cell.estimator for cell in job.study.cells], object)
    failures = earliest(*(block.messages for block in blocks))[:: len(KINDS)]
    for name, row in zip(procedure_names(job.study), failures, strict=True):
        message = Message.decode(row.tobytes())
        if message and np.all(statuses[owners == name] == Status.FAILED):
            raise InputError(
                f"the estimator {show(name)} failed in each of its first {len(numbers)} "
                f"replications, so nothing was stored. {message.text}"
            )
    seconds = min(float(block.seconds.sum()) for block in blocks)
    size = max(1, min(int(BLOCK_SECONDS / (seconds + 1e-9)), job.plan.block_size))
    return Trial(size, blocks if size == 1 else [])
