"""The unit of work: the fits of every cell for a run of replications."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Block:
    """Results from replication `start` on; arrays are [cell, replication] unless noted."""

    start: int
    risk: np.ndarray
    l2_error: np.ndarray
    noise_energy: np.ndarray
    iterations: np.ndarray
    status: np.ndarray
    seconds: np.ndarray  # [cell], summed over the block
    trace: np.ndarray | None = None  # [cell, replication, trace_length]
    coefficients: list[np.ndarray] | None = None  # for each cell, [replication, p]

    @property
    def count(self) -> int:
        """The number of replications."""
        return self.risk.shape[1]

    def values(self, field: str) -> np.ndarray:
        """One field as a single array; coefficients are padded with NaN to the largest p."""
        if field != "coefficients" or self.coefficients is None:
            return getattr(self, field)
        width = max(fits.shape[1] for fits in self.coefficients)
        padded = np.full((len(self.coefficients), self.count, width), np.nan)
        for row, fits in zip(padded, self.coefficients, strict=True):
            row[:, : fits.shape[1]] = fits
        return padded
