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
from fastsim.theory.sufficiency import (
    PILOT,
    Shortfall,
    bulk_of,
    energy_shortfall,
    greatest,
    risk_shortfall,
    sample_shortfall,
)
from fastsim.theory.tails import RiskTails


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
    def tails(self) -> RiskTails:
        """What the model says of rare events in this cell."""
        return RiskTails(self.cell.description, self.cell.prediction, self.store.header.covariance)

    @cached_property
    def pilot(self) -> Sample:
        """The first risks. The model's tails are those of the risk, and serve every metric."""
        return self.store.read("risk", self.index, PILOT)

    @cached_property
    def shortfall(self) -> Shortfall | None:
        """What the sample lacks for a standard error, where the law has one."""
        if self._plain_mean is None or self._plain_mean.error is None:
            return None
        count = len(self.values)
        bulk = bulk_of(self.pilot, self.store.study_data["tol"])
        by_sample = sample_shortfall(self.tails, self._plain_mean.skewness, count)
        return greatest([risk_shortfall(self.tails, bulk, count), by_sample])

    @property
    def caveat(self) -> str:
        """Why the mean or its standard error is withheld; empty if neither is."""
        return self.shortfall.reason if self.shortfall else self.moments.reason

    @property
    def mean(self) -> Mean | None:
        """The plain mean, where there is one, with a standard error if that can be believed."""
        if self._plain_mean and self.shortfall:
            return self._plain_mean._replace(error=None)
        return self._plain_mean

    @cached_property
    def control_shortfall(self) -> Shortfall | None:
        """What the sample lacks for the control variate, where that is all that is withheld."""
        if not self._has_control or self.values.min() == self.values.max():
            return None
        bulk = bulk_of(self.store.read("noise_energy", self.index, PILOT))
        return energy_shortfall(self.tails, bulk, len(self.values))

    @cached_property
    def controlled_mean(self) -> Mean | None:
        """The mean with the noise energy as a control variate, which suits the squared loss."""
        if not self._has_control or self.control_shortfall:
            return None
        energy = self.store.read("noise_energy", self.index)
        mean = controlled_mean(self.values, energy, self.cell.prediction["energy_mean"])
        return mean if mean and mean.value >= 0 else None

    @cached_property
    def _plain_mean(self) -> Mean | None:
        if not (self.moments.has_mean and len(self.values)):
            return None
        mean = sample_mean(self.values)
        return mean if self.moments.has_variance else mean._replace(error=None)

    @property
    def _has_control(self) -> bool:
        suits = self.cell.description["growth"] == 2 and finite(self.cell.prediction["energy_mean"])
        return bool(suits and self.tails.law and self.mean and self.mean.error is not None)
