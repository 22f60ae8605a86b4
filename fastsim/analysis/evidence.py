"""What the replications show of a cell's tails, where its description leaves that open."""

import math
from typing import Any

import numpy as np

from fastsim.analysis.estimates import Sample, has_heavy_tail
from fastsim.analysis.measures import CHOSEN
from fastsim.store.reader import Store
from fastsim.theory.moments import NO_LIMIT, Limit, is_bounded
from fastsim.theory.sufficiency import PILOT
from fastsim.theory.tails import ProportionalTails, RiskTails

# Against the noise energy, on logarithmic scales, least squares has slope 1 and a robust fit 0. A
# fit resists outliers if its slope is surely below the second of these, and may be below the first.
FLAT, STEEP = 0.15, 0.75
# The estimated shape of a tail never passes 1, so that of a law with no mean is lower.
SHAPE_WITHOUT_MEAN = 0.8


def cell_tails(store: Store, index: int, limit: int | None = None) -> RiskTails:
    """The cell's tails, with its first replications standing in for what the model lacks."""
    cell = store.cells[index]
    description, prediction = dict(cell.description), dict(cell.prediction)

    def pilot(column: str) -> Sample:
        if column not in store.layout.columns:
            return np.empty(0)
        return store.read(column, index, min(limit or PILOT, PILOT))

    given = description, prediction, store.header.covariance
    if description.get("data"):
        return RiskTails(*given)
    if description.get("procedure"):
        follows = not resists_outliers(pilot("risk"), pilot("noise_energy"))
        description |= {"growth": 1 + follows, "l1": 0, "l2": 0}
        return ProportionalTails(*given, follows * _typical(pilot("risk"), pilot("noise_energy")))
    if description.get("default_lams"):
        lam = _quantile(pilot(CHOSEN + "lam"), 0.25, otherwise=1.0)
        description |= {key: lam * description[key] for key in ("l1", "l2")}
    if description.get("k", 0) is None:
        description["k"] = _quantile(pilot(CHOSEN + "k"), 1.0, otherwise=1.0)
    if math.isnan(prediction["degrees_of_freedom"]):
        support = pilot("true_positives") + pilot("false_positives")
        prediction["degrees_of_freedom"] = _degrees(description, support)
    if description.get("default_lams") and description["growth"] > 1:
        # The chosen λ grows with the noise, so no threshold is there for an outlier to pass.
        gain = _typical(pilot("risk"), pilot("noise_energy"))
        bounded = is_bounded(description)
        return ProportionalTails(*given, gain, _null_risk(store, index) if bounded else math.inf)
    return RiskTails(*given)


def resists_outliers(risk: Sample, energy: Sample) -> bool:
    """Whether the noisiest replications show that the risk does not grow with the noise energy."""
    usable = np.flatnonzero(np.isfinite(risk) & np.isfinite(energy) & (energy > 0))
    count = min(len(usable) // 2, round(5 * math.sqrt(len(usable))))
    if count < 5:
        return False
    noisiest = usable[np.argsort(energy[usable])[-count:]]
    x, y = np.log(energy[noisiest]), np.log(np.maximum(risk[noisiest], 1e-300))
    x, y = x - x.mean(), y - y.mean()
    if not x.any():
        return False
    slope = (x @ y) / (x @ x)
    margin = 2 * math.sqrt(np.sum((y - slope * x) ** 2) / (count - 2) / (x @ x))
    return bool(slope - margin < FLAT and slope + margin < STEEP)


def limit_from_sample(ordered: Sample) -> Limit:
    """A tail index that the largest of the sorted values do not rule out."""
    if not has_heavy_tail(ordered):
        return NO_LIMIT
    index = 1 if has_heavy_tail(ordered, SHAPE_WITHOUT_MEAN) else 2
    return Limit(index, "the largest errors in the sample dwarf the others", sure=False)


def _quantile(values: Sample, probability: float, otherwise: float) -> float:
    finite = values[np.isfinite(values)]
    return float(np.quantile(finite, probability)) if finite.size else otherwise


@np.errstate(all="ignore")
def _typical(risk: Sample, energy: Sample) -> float:
    return _quantile(risk / energy, 0.5, otherwise=0.0)


def _degrees(description: dict[str, Any], support: Sample) -> float:
    """The columns that a fit selects, or the trace of a ridge's hat matrix when Σ = I."""
    n, p = description["n"], description["p"]
    support = support[np.isfinite(support)]
    if description["l1"] > 0:
        return min(max(support.sum(), 1) / support.size, n) if support.size else math.nan
    middle = (n + p + n * description["l2"]) / 2
    return n * p / (middle + math.sqrt(max(middle**2 - n * p, 0)))


def _null_risk(store: Store, index: int) -> float:
    """Roughly the risk of the penalty's centre: correlations are left out."""
    beta, prior = store.signal(index)
    error = beta - prior if store.cells[index].description["center"] == "prior" else beta
    given = store.header.covariance
    variances = 1.0 if given is None else given.diagonal() if given.ndim == 2 else given
    return float(np.mean(variances * error**2))
