"""The unit of work: the fits of every cell for a run of replications."""

from typing import NamedTuple

import numpy as np


class Block(NamedTuple):
    """Results from replication `start` on.

    `columns` holds each of the store's fields as [cell, replication, …], and `seconds` each cell's
    time over the whole block. `messages` has the rows that `store.messages` describes.
    """

    start: int
    columns: dict[str, np.ndarray]
    seconds: np.ndarray
    messages: np.ndarray = np.empty((0, 0), np.uint8)

    @property
    def replications(self) -> int:
        """How many it holds."""
        return self.columns["risk"].shape[1]
