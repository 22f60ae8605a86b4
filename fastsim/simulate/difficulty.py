"""How hard a cell is for a first-order solver, from a caricature of its mean field.

The caricature has identity covariance, Gaussian noise and Huber's shape of loss, so that it takes
microseconds. It only chooses between routes that are all exact.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from fastsim.losses import Loss
from fastsim.model.covariance import Covariance
from fastsim.model.noise import NoiseLaw
from fastsim.penalties import Shrinkage
from fastsim.solve.profile import Difficulty, Profile
from fastsim.study import Cell


def profile_of(cell: Cell, tol: float) -> Profile:
    """The cell's fits, as the choice of solvers sees them."""
    model = cell.loss, cell.shrinkage, cell.intercept, tol, difficulty(cell)
    design = cell.entries, cell.covariance, cell.rows_df
    return Profile(cell.n, cell.p + cell.intercept, *model, *design)


def unfitted_intercept(cell: Cell) -> float:
    """The constant in y that the cell's fit has no intercept to take up, and so meets as noise."""
    return 0.0 if cell.intercept else cell.true_intercept


def difficulty(cell: Cell) -> Difficulty:
    """Near the minimiser, which is where the iterations are spent."""
    typical = _typical_size(cell.law) * cell.scale
    # Under a loss that grows faster than linearly, the outliers count too.
    spread = math.sqrt(cell.variance) if math.isfinite(cell.variance) else 10 * typical
    noise = typical ** (2 - cell.loss.growth) * spread ** (cell.loss.growth - 1)
    noise = math.hypot(noise, unfitted_intercept(cell))
    whole, bulk = spread_of(cell.covariance), spread_of(cell.covariance, spikes=False)
    # In units that give the bulk of Σ a mean of 1.
    l1, l2, group_size = cell.shrinkage
    shrinkage = Shrinkage(l1 / math.sqrt(bulk.mean), l2 / bulk.mean, group_size)
    signal, few = _signal(cell) * math.sqrt(bulk.mean), min(cell.p / 10, 30)
    return _settle(cell.loss, shrinkage, cell.n, cell.p, noise, signal)._replace(
        dominated=whole.directions < few,
        spikes=len(cell.covariance.spikes.places) if bulk.directions >= few else 0,
    )


def signal_to_noise(cell: Cell) -> float:
    """The truth's distance from the penalty's centre, over a typical noise draw."""
    return _signal(cell) / (_typical_size(cell.law) * cell.scale + 1e-300)


def allowed_distance(cell: Cell, tol: float) -> float:
    """`Goal.distance`. A solver's estimate of it is less sure the fewer directions count, and
    where heavy-tailed entries upset the mean field.
    """
    directions = min(spread_of(cell.covariance).directions, cell.n)
    trust = 0.3 if cell.entries.heavy_tailed else 1.0
    few = 0.01 + min(cell.n, cell.p) / 110
    return trust * tol * min(2.3, max(math.sqrt(directions) / 14, 0.2), few)


class Spread(NamedTuple):
    """Σ's least, mean and largest eigenvalue, and the effective number of them."""

    least: float
    mean: float
    most: float
    directions: float


@lru_cache(maxsize=64)
def spread_of(covariance: Covariance, spikes: bool = True) -> Spread:
    """With its `spikes`, or with those cut down. Found once, as a sweep asks in every cell."""
    values = np.minimum(covariance.eigenvalues, math.inf if spikes else covariance.spikes.bulk)
    directions = values.sum() ** 2 / (values @ values)
    return Spread(*map(float, (values.min(), values.mean(), values.max(), directions)))


def _signal(cell: Cell) -> float:
    given = cell.settings.get("norm" if cell.centered_at == "origin" else "prior_distance")
    return math.hypot(*cell.settings["beta"]) if given is None else float(given)


@lru_cache(maxsize=256)
def _typical_size(law: NoiseLaw) -> float:
    """The size that a third of draws exceed, as they do one standard deviation of a Gaussian."""
    sizes = 1.1 ** np.arange(-20, 200)
    return float(sizes[np.argmax(law.survival(sizes) < 0.3)])


@lru_cache(maxsize=4096)
def _settle(
    loss: Loss, shrinkage: Shrinkage, n: int, p: int, noise: float, signal: float
) -> Difficulty:
    """Bisect for the prox step b, at which b·v matches the degrees of freedom per row."""
    (l1, l2, _), size = shrinkage, math.hypot(noise, signal / 2) + 1e-100
    lipschitz = loss.growth < 1.05
    reach = loss.score(1e30) if lipschitz else math.inf
    probe = 1e-9 * size if lipschitz else size
    give = probe / max(loss.score(probe), 1e-200)
    if shrinkage.is_absent and p > n:
        return Difficulty(n / p, 1.0, 1.0)
    low, high = 1e-20 * size / min(reach, size), 1e20 * size / min(reach, size)
    for _ in range(20):
        step = math.sqrt(low) * math.sqrt(high)
        zone = min(reach * (give + step) / size, 30.0)
        curved = math.erf(zone / math.sqrt(2))
        curvature = curved / (give + step)
        clipped = zone * zone / (1 + zone * zone) * (size / (give + step)) ** 2
        pull = math.sqrt(clipped / n + (curvature * signal) ** 2 / p) + 1e-300
        free = math.erfc(l1 / pull / math.sqrt(2))
        low, high = (step, high) if step * (curvature + l2) < free * p / n else (low, step)
    share = step / (give + step)
    if not lipschitz:
        share = 1 - (1 - share) * (loss.growth - 1) ** 0.7
    # The fit's own error blurs a kink, and a group's norm is curved across its direction.
    contraction = (share * curvature / (curvature + l2)) ** (2.2 if loss.kinked else 1)
    contraction *= 0.83 + 0.17 / (shrinkage.group_size if l1 > 0 else 1)
    return Difficulty(min(contraction, 1 - 1e-6), curved, free)
