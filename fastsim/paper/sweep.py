"""The results behind one of the paper's figures, as plain data that another process can draw."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastsim.analysis.tables import Row, numbers, with_best_mean

Array = NDArray[np.float64]

TRANSFER_RIDGE = "transfer_ridge"
FORMULAS = {"corrected": "predicted", "as printed": "as_printed"}
"""The column that holds each version of the paper's equation (6)."""


class Sweep(NamedTuple):
    """A study of rising noise that includes transfer ridge: its estimators and its summary."""

    settings: dict[str, dict[str, Any]]
    rows: list[Row]

    def rows_of(self, estimator: str) -> list[Row]:
        """One estimator's rows, from the least noise to the most."""
        return [with_best_mean(row) for row in self.rows if row["estimator"] == estimator]

    def column(self, estimator: str, name: str) -> Array:
        """One column of an estimator's rows."""
        return numbers(self.rows_of(estimator), name)

    @property
    def floor(self) -> float:
        """q = ΔᵀΣΔ/p, the risk of the prior itself."""
        return float(self.column(TRANSFER_RIDGE, "floor")[-1])

    def formula_errors(self, version: str) -> Array:
        """How far that formula lies above the simulated risk, relative to it."""
        formula, simulated = (self.column(TRANSFER_RIDGE, k) for k in (FORMULAS[version], "mean"))
        return formula / simulated - 1

    def median_and_largest_error(self, version: str) -> tuple[str, str]:
        """Two sizes of `formula_errors`, as percentages."""
        sizes = np.abs(self.formula_errors(version))
        return f"{np.median(sizes):.2%}", f"{sizes.max():.2%}"
