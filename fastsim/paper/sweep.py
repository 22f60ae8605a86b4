"""The results behind one of the paper's figures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fastsim.analysis.tables import Row
from fastsim.study import Study
from fastsim.theory.printed import ridge_as_printed

Array = NDArray[np.float64]

TRANSFER_RIDGE = "transfer_ridge"


@dataclass(frozen=True)
class Sweep:
    """A study of rising noise that includes transfer ridge, with its summary rows."""

    study: Study
    rows: list[Row]

    def rows_of(self, estimator: str) -> list[Row]:
        """One estimator's rows, from the least noise to the most."""
        return [row for row in self.rows if row["estimator"] == estimator]

    def column(self, estimator: str, name: str) -> Array:
        """One column of an estimator's rows."""
        return np.array([row[name] for row in self.rows_of(estimator)], dtype=float)

    @property
    def floor(self) -> float:
        """q = ΔᵀΣΔ/p, the risk of the prior itself."""
        return float(self.column(TRANSFER_RIDGE, "floor")[-1])

    @cached_property
    def formulas(self) -> dict[str, Array]:
        """The risk of transfer ridge by each version of the paper's equation (6)."""
        cells = [cell for cell in self.study.cells if cell.estimator == TRANSFER_RIDGE]
        return {
            "corrected": self.column(TRANSFER_RIDGE, "predicted"),
            "as printed": np.array([ridge_as_printed(cell) / cell.p for cell in cells]),
        }

    def formula_errors(self, version: str) -> Array:
        """How far that formula lies above the simulated risk, relative to it."""
        return self.formulas[version] / self.column(TRANSFER_RIDGE, "mean") - 1

    def median_error(self, version: str) -> float:
        """The median size of `formula_errors`."""
        return float(np.median(np.abs(self.formula_errors(version))))
