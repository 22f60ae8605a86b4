"""One cell's stored replications, and what can be asked of them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastsim.analysis.estimates import Mean, Sample, controlled_mean, has_heavy_tail, sample_mean
from fastsim.analysis.tables import Row
from fastsim.status import Status
from fastsim.store.reader import Store, StoredCell
from fastsim.theory.metrics import in_metric
from fastsim.theory.moments import Moments, risk_moments


def identify(cell: StoredCell) -> Row:
    """The columns that begin every row about the cell."""
    sizes = {key: cell.description[key] for key in ("n", "p")}
    return {"estimator": cell.estimator, **sizes, **cell.point}


def finite(number: float | None) -> float | None:
    """The number, or None in place of NaN and infinities."""
    return float(number) if number is not None and math.isfinite(number) else None


def sentence(text: str) -> str:
    """A reason with a capital and a full stop; nothing if it is empty."""
    return text and f"{text[0].upper()}{text[1:].removesuffix('.')}."


@dataclass(frozen=True)
class CellSample:
    """A metric over the committed replications of one cell, read when first needed."""

    store: Store
    index: int
    metric: str

    @property
    def cell(self) -> StoredCell:
        """The cell's description and prediction."""
        return self.store.cells[self.index]

    @cached_property
    def values(self) -> Sample:
        """The metric in each replication, converged or not."""
        if self.metric == "prediction_error":
            return self.store.read("risk", self.index) * self.cell.description["p"]
        return self.store.read(self.metric, self.index)

    @cached_property
    def ordered(self) -> Sample:
        """`values` in ascending order, with NaN last."""
        return np.sort(self.values)

    @cached_property
    def unconverged(self) -> np.ndarray:
        """Whether each replication's fit failed to converge."""
        return self.store.read("status", self.index) != Status.CONVERGED.value

    @property
    def theory(self) -> dict[str, float | None]:
        """The columns `predicted` and `floor`."""
        predicted, floor = in_metric(self.cell.prediction, self.cell.description["p"], self.metric)
        return {"predicted": finite(predicted), "floor": finite(floor)}

    @cached_property
    def moments(self) -> Moments:
        """Whether a mean and a standard error mean anything here, by the model and the sample."""
        description = self.cell.description
        if not np.isfinite(self.values).all():
            return Moments(False, False, "a failed fit has no finite error, so there is no mean")
        by_model = risk_moments(description)
        if description["growth"] > 1 or description["l2"] > 0:
            return by_model
        # Once one outlier can break a robust fit, its error follows the outlier as a squared
        # loss's does. Only the sample can tell whether that happens often enough to matter.
        if_broken = risk_moments({**description, "growth": 2})
        if if_broken[:2] == by_model[:2] or not has_heavy_tail(self.ordered):
            return by_model
        return if_broken._replace(
            reason=f"single outliers break some of these fits, so {if_broken.reason}"
        )

    @cached_property
    def mean(self) -> Mean | None:
        """The plain mean, where there is one."""
        return mean_if_defined(self.values, self.moments)

    @cached_property
    def controlled_mean(self) -> Mean | None:
        """The mean with the noise energy as a control variate, which suits the squared loss."""
        energy_mean = finite(self.cell.prediction["energy_mean"])
        if self.cell.description["growth"] != 2 or not (energy_mean and self.moments.has_variance):
            return None
        energy = self.store.read("noise_energy", self.index)
        return controlled_mean(self.values, energy, energy_mean)


def mean_if_defined(values: Sample, moments: Moments) -> Mean | None:
    """The sample mean if the law has a mean, with a standard error if it has a variance."""
    if not (moments.has_mean and len(values)):
        return None
    mean = sample_mean(values)
    return mean if moments.has_variance else mean._replace(error=None)
