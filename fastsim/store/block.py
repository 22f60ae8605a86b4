"""The unit of work: the fits of every cell for a run of replications."""

from typing import NamedTuple

import numpy as np


class Block(NamedTuple):
    """Results from replication `start` on.

    `columns` holds each of the store's fields as [cell, replication, …], and `seconds` each cell's
    time over the whole block.
    """

    start: int
    columns: dict[str, np.ndarray]
    seconds: np.ndarray

    @property
    def replications(self) -> int:
        """How many it holds."""
        return self.columns["risk"].shape[1]
