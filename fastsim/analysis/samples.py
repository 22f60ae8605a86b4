"""One cell's stored replications, and what can be asked of them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastsim.analysis.edges import candidates
from fastsim.analysis.estimates import (
    Estimate,
    Mean,
    Sample,
    controlled_mean,
    has_heavy_tail,
    quantile,
    sample_mean,
)
from fastsim.analysis.evidence import cell_tails, limit_from_sample
from fastsim.analysis.measures import CHOSEN, LARGER, Kind, Measure, measure_of, read_metric
from fastsim.analysis.tables import Row
from fastsim.status import Status
from fastsim.store.reader import Store, StoredCell
from fastsim.study.estimator import DEFAULT_LAMS
from fastsim.theory.metrics import in_metric
from fastsim.theory.moments import (
    NO_LIMIT,
    Limit,
    Moments,
    is_bounded,
    is_users_own,
    limit_from_noise,
    risk_limit,
)
from fastsim.theory.sufficiency import (
    PILOT,
    Bulk,
    Response,
    Shortfall,
    bulk_of,
    energy_shortfall,
    greatest,
    intercept_shortfall,
    model_shortfall,
    sample_shortfall,
)
from fastsim.theory.tails import RiskTails

_FAILED = "some fits failed, so there is no mean, and the quantiles count those fits as the {}"
_NOT_FINITE = "a fit has no finite {}, so there is no mean"
_FOLLOWS = "the sample does not show that this estimator resists outliers, and if it does not, {}"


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
    """A metric over one cell's committed replications, or the first `limit`, read when needed."""

    store: Store
    index: int
    metric: str
    limit: int | None = None
    origin: CellSample | None = None  # another metric of the cell, to share its work

    def of(self, metric: str) -> CellSample:
        """Another metric of the same replications, with what the two share worked out once."""
        return self if metric == self.metric else replace(self, metric=metric, origin=self)

    @property
    def cell(self) -> StoredCell:
        """The cell's description and prediction."""
        return self.store.cells[self.index]

    @property
    def measure(self) -> Measure:
        """What is known of the metric."""
        return measure_of(self.metric)

    @cached_property
    def values(self) -> Sample:
        """The metric in each replication, converged or not; NaN where the fit failed."""
        return read_metric(self.store, self.metric, self.index, self.limit)

    @property
    def ranked(self) -> Sample:
        """`values`, in which a fit with no value is the worst, or else the largest."""
        if self._is_finite:
            return self.values
        worst = -np.inf if self.measure.sign == LARGER else np.inf
        return np.where(np.isnan(self.values), worst, self.values)

    @cached_property
    def ordered(self) -> Sample:
        """`ranked` in ascending order."""
        return np.sort(self.ranked)

    @property
    def median(self) -> Estimate:
        """The median, with its interval."""
        return quantile(self.ordered, 0.5)

    @cached_property
    def status(self) -> np.ndarray:
        """How each fit ended."""
        if self.origin:
            return self.origin.status
        return self.store.read("status", self.index, self.limit)

    @cached_property
    def failed(self) -> np.ndarray:
        """Whether the user's estimator gave no coefficients, in each replication."""
        return self.status == Status.FAILED.value

    @cached_property
    def unconverged(self) -> np.ndarray:
        """Whether each replication's solver stopped short."""
        return (self.status != Status.CONVERGED.value) & ~self.failed

    @cached_property
    def applies(self) -> bool:
        """Whether the estimator has the metric at all, as it may not have an intercept."""
        if self._is_finite or self.measure.sign or self.failed.all():
            return True
        return not np.isnan(self.values).all()

    @property
    def theory(self) -> dict[str, float | None]:
        """The columns `predicted` and `floor`."""
        predicted, floor = in_metric(self.cell.prediction, self.cell.description["p"], self.metric)
        return {"predicted": finite(predicted), "floor": finite(floor)}

    @cached_property
    def moments(self) -> Moments:
        """Whether a mean and a standard error mean anything here, by the model and the sample."""
        words = self.measure.words
        if not self.applies:
            return Moments(False, False, f"this estimator has no {words}")
        if self.failed.any():
            end = "worst" if self.measure.sign else "largest"
            return Moments(False, False, _FAILED.format(end))
        if not self._is_finite:
            return Moments(False, False, _NOT_FINITE.format(words))
        return self._limit.moments(words)

    @cached_property
    def tails(self) -> RiskTails:
        """What is known of rare events in this cell."""
        return self.origin.tails if self.origin else cell_tails(self.store, self.index, self.limit)

    @cached_property
    def pilot(self) -> Sample:
        """The first values, in the units of the model's tails: for an error, those of the risk."""
        if not self.measure.is_error:
            return self.values[:PILOT]
        return np.sqrt(self._risks) if self.measure.kind is Kind.NORM else self._risks

    @cached_property
    def bulk(self) -> Bulk:
        """The ordinary values of `pilot`."""
        return bulk_of(self.pilot, self.store.study_data["tol"])

    @cached_property
    def grain(self) -> float:
        """The least step between two values of the metric; 0 if it is continuous."""
        if self.measure.kind is Kind.COUNT or self.metric == "iterations":
            return 1.0
        if self.metric == "lam_position":
            return 1 / (DEFAULT_LAMS - 1)
        chosen = self.metric.startswith(CHOSEN)
        grid = candidates(self.store, self.index, self.metric) if chosen else []
        return float(min(np.diff(grid), default=0.0))

    @cached_property
    def shortfall(self) -> Shortfall | None:
        """What the sample lacks for a standard error, where the law has one."""
        if self.plain_mean is None or self.plain_mean.error is None:
            return None
        return self.shortfall_of(self.plain_mean, self.bulk)

    def shortfall_of(self, mean: Mean, bulk: Bulk) -> Shortfall | None:
        """What this cell's rare events demand of a mean in which it takes part."""
        tails, kind, by_model = self.tails, self.measure.kind, None
        if self.measure.is_error or (kind is Kind.COUNT and self._may_select):
            by_model = model_shortfall(tails, self._response, bulk, mean.size)
        elif kind is Kind.INTERCEPT and tails.law and tails.description["growth"] > 1:
            by_model = intercept_shortfall(tails, bulk, mean.size)
        # A few steps away from a usual value are skewed, but their interval allows for that.
        by_sample = None if self.grain else sample_shortfall(tails, mean.skewness, mean.size)
        return greatest([by_model, by_sample])

    @property
    def caveat(self) -> str:
        """Why the mean or its standard error is withheld; empty if neither is."""
        return self.shortfall.reason if self.shortfall else self.moments.reason

    @cached_property
    def mean(self) -> Mean | None:
        """The plain mean, where there is one, with a standard error if that can be believed."""
        if self.plain_mean and self.shortfall:
            return self.plain_mean._replace(error=None)
        return self.plain_mean

    @property
    def is_precise(self) -> bool:
        """Whether there is a mean with a standard error."""
        return self.mean is not None and self.mean.error is not None

    @cached_property
    def control_shortfall(self) -> Shortfall | None:
        """What the sample lacks for the control variate, where that is all that is withheld."""
        if not self._has_control or self.values.min() == self.values.max():
            return None
        return energy_shortfall(self.tails, bulk_of(self._first("noise_energy")), len(self.values))

    @cached_property
    def controlled_mean(self) -> Mean | None:
        """The mean with the noise energy as a control variate, which suits the squared loss."""
        if not self._has_control or self.control_shortfall:
            return None
        energy = self.store.read("noise_energy", self.index, self.limit)
        mean = controlled_mean(self.values, energy, self.cell.prediction["energy_mean"])
        return mean if mean and mean.value >= 0 else None

    def _first(self, column: str) -> Sample:
        return self.store.read(column, self.index, min(self.limit or PILOT, PILOT))

    @cached_property
    def _risks(self) -> Sample:
        return self.origin._risks if self.origin else self._first("risk")

    @cached_property
    def _is_finite(self) -> bool:
        return bool(np.isfinite(self.values).all())

    @cached_property
    def _limit(self) -> Limit:
        """The metric's tail index."""
        description, kind = self.cell.description, self.measure.kind
        if kind is Kind.SQUARE:
            return self._limit_of_squares()
        if kind is Kind.NORM:
            by_model = self.of("risk")._limit_of_squares().of_root()
        elif kind is Kind.INTERCEPT:
            # No penalty holds an intercept, and no oracle looks at it.
            free = {**self.tails.description, "l2": 0}
            by_model = limit_from_noise(free).of_root()._replace(sure=not is_users_own(description))
        elif self.metric == CHOSEN + "lam" and description.get("default_lams"):
            # A lasso's candidates grow with the largest score, as the error of a ridge does.
            scored = limit_from_noise({**description, "l2": 1}).of_root()
            by_model = scored if description["l1"] > 0 else NO_LIMIT
        else:
            return NO_LIMIT
        if not (is_users_own(description) and len(self.values)):
            return by_model
        distances = np.sort(np.abs(self.values - self.ordered[len(self.values) // 2]))
        return min(by_model, limit_from_sample(distances))

    def _limit_of_squares(self) -> Limit:
        description = self.cell.description
        if is_users_own(description):
            by_noise = limit_from_noise(self.tails.description)
            by_noise = by_noise._replace(cause=_FOLLOWS.format(by_noise.cause), sure=False)
            return min(by_noise, limit_from_sample(self.ordered), key=lambda each: each.tail_index)
        by_model = risk_limit(description)
        if description["growth"] > 1 or description["l2"] > 0 or is_bounded(description):
            return by_model
        # Once one outlier can break a robust fit, its error follows the outlier as a squared
        # loss's does. Only the sample can tell whether that happens often enough to matter.
        if_broken = risk_limit({**description, "growth": 2})
        harmless = if_broken.tail_index > 2 or if_broken.tail_index >= by_model.tail_index
        if harmless or not has_heavy_tail(self.ordered):
            return by_model
        cause = f"single outliers break some of these fits, and {if_broken.cause}"
        return if_broken._replace(cause=cause)

    @cached_property
    def _response(self) -> Response:
        if self.measure.kind is Kind.SQUARE:
            return Response()
        typical = float(np.sort(self._risks)[len(self._risks) // 2])
        if self.measure.kind is Kind.NORM:
            return Response(0.5, typical)
        # A fit that an outlier overwhelms may lose what it had found, and select all that it can.
        most = min(self.cell.description[key] for key in ("n", "p"))
        reach = max(self.pilot.max(), 1) if self.measure.sign == LARGER else most
        return Response(typical=typical, reach=reach)

    @cached_property
    def plain_mean(self) -> Mean | None:
        """The mean, with its standard error if the law has one, however small the sample."""
        if not (len(self.values) and self.moments.has_mean):
            return None
        mean = sample_mean(self.values)._replace(grain=self.grain)
        return mean if self.moments.has_variance else mean._replace(error=None)

    @property
    def _may_select(self) -> bool:
        return bool(self.cell.description.get("procedure") or self.cell.description["l1"] > 0)

    @property
    def _has_control(self) -> bool:
        squared = self.measure.kind is Kind.SQUARE and self.cell.description["growth"] == 2
        known = squared and finite(self.cell.prediction["energy_mean"]) and self.tails.law
        return bool(known and self.is_precise)
