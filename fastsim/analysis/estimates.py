"""Means and quantiles of a skewed sample, with intervals that cover as often as they claim."""

import functools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

Sample = NDArray[np.float64]

LEVEL = 0.95
# With fewer, the noise in the fitted slope costs more than the control variate saves.
MIN_CONTROLLED = 20
# A sample understates its law's skewness, and most of all when its mean is low. So the bound on the
# long side moves out by this many times skewness/√size standard errors.
SKEWNESS_MARGIN = 2


class Estimate(NamedTuple):
    """A value and its interval; None stands for what the sample cannot give."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    def columns(self, name: str) -> dict[str, float | None]:
        """The three as the columns `name`, `name_low` and `name_high`."""
        return {name: self.value, f"{name}_low": self.low, f"{name}_high": self.high}


class Mean(NamedTuple):
    """A sample mean, and what its interval needs. `error` is None where it means nothing."""

    value: float
    error: float | None
    skewness: float
    size: int
    degrees: float  # of freedom, in `error`
    grain: float = 0.0  # the step between the values that can occur

    def estimate(self, level: float = LEVEL) -> Estimate:
        """The mean with Student's interval, corrected for skewness by Hall's cubic transformation.

        A low sample mean of a right-skewed risk comes with a low standard error, so the
        symmetric interval misses the truth mostly on one side, and too often.
        """
        if self.error is None:
            return Estimate(self.value)
        critical = float(special.stdtrit(self.degrees, (1 + level) / 2))
        margin = SKEWNESS_MARGIN * self.skewness / math.sqrt(self.size)
        below = self._pivot(critical) - min(margin, 0)
        above = max(margin, 0) - self._pivot(-critical)
        # A sample that never left one value may have missed steps that are this rare.
        least = -math.log((1 - level) / 2) * self.grain / self.size
        below, above = (max(side * self.error, least) for side in (below, above))
        return Estimate(self.value, self.value - below, self.value + above)

    def _pivot(self, quantile: float) -> float:
        """The t that solves t + a·t² + a²·t³/3 + a/2 = quantile, with a = skewness/(3√size)."""
        a = self.skewness / (3 * math.sqrt(self.size))
        shifted = quantile - a / 2
        root = math.cbrt(1 + 3 * a * shifted)
        # (root − 1)/a, in the form that holds at a = 0.
        return 3 * shifted / (root * root + root + 1)


def sample_mean(values: Sample) -> Mean:
    """The mean of finite `values`, with its Monte Carlo standard error."""
    count = len(values)
    least, most = float(values.min()), float(values.max())
    if least == most:
        return Mean(least, 0.0 if count > 1 else None, 0.0, count, count - 1)
    mean = float(values.sum()) / count
    # In units of the range, so that cubes neither overflow nor vanish.
    deviations = values - mean
    deviations /= most - least
    squares = deviations * deviations
    second = float(squares.sum()) / count
    third, fourth = (
        float(np.einsum("i,i", squares, each)) / count for each in (deviations, squares)
    )
    # Satterthwaite's degrees of freedom, which are few when a few values make the variance.
    degrees = min(count - 1, 2 * count * second**2 / fourth)
    error = (most - least) * math.sqrt(second / (count - 1))
    return Mean(mean, error, third / second**1.5, count, degrees)


def ratio_of_means(a: Sample, b: Sample) -> Estimate:
    """mean(a)/mean(b) of positive totals, with the jackknife's interval for its logarithm."""
    ratio = float(a.sum() / b.sum())
    with np.errstate(all="ignore"):
        influence = np.log1p(-b / b.sum()) - np.log1p(-a / a.sum())
    if not np.isfinite(influence).all():
        return Estimate(ratio)
    _, *bounds = sample_mean((len(a) - 1) * influence)._replace(value=0.0).estimate()
    return Estimate(ratio, *(ratio * math.exp(min(log, 700)) for log in bounds if log is not None))


def controlled_mean(values: Sample, control: Sample, control_mean: float) -> Mean | None:
    """The mean of `values`, made more precise by a `control` whose exact mean is known.

    Each value is adjusted with the regression slope of all the others. That slope is independent
    of the value's own control, so the estimate is exactly unbiased, and the adjusted values are
    out-of-sample residuals, so their spread does not flatter it. Each residual counts by its
    weight in the regression, which brings in the error of the slope.
    """
    count = len(values)
    if count < MIN_CONTROLLED:
        return None
    if values.min() == values.max():
        return sample_mean(values)
    adjusted = _slopes_of_the_others(control, values)
    adjusted *= control_mean - control
    adjusted += values
    if not np.isfinite(adjusted).all():
        return None
    value = float(adjusted.mean())
    adjusted -= value
    adjusted *= _regression_weights(control, control_mean)
    return sample_mean(adjusted)._replace(value=value)


def _regression_weights(x: Sample, at: float) -> Sample:
    """Each point's pull on the fitted line at `at`, relative to its pull on a plain mean."""
    deviations = x - x.mean()
    others = deviations**2
    others *= -len(x) / (len(x) - 1)
    others += deviations @ deviations
    deviations *= len(x) * (at - x.mean())
    deviations /= others
    deviations += 1
    return deviations


def _slopes_of_the_others(x: Sample, y: Sample) -> Sample:
    """The least-squares slope of y on x with each point left out in turn.

    Leaving a point out takes count/(count − 1) times its own term from each centred sum. The work
    is done in place, because a sample can be a good part of the memory.
    """
    squares, products = x - x.mean(), y - y.mean()
    products *= squares
    squares *= squares
    for terms in (squares, products):
        terms -= terms.sum() * (len(x) - 1) / len(x)
    with np.errstate(all="ignore"):
        return np.divide(products, squares, out=products)


def quantile(ordered: Sample, probability: float) -> Estimate:
    """A quantile of the sorted sample, with an interval that assumes nothing about its law."""
    positions = _quantile_positions(len(ordered), probability)
    return Estimate(*(_order_statistic(ordered, position) for position in positions))


def standard_error(estimate: Estimate) -> float | None:
    """The error that a quantile's interval implies, by McKean and Schrader's rule."""
    if estimate.low is None or estimate.high is None:
        return None
    return (estimate.high - estimate.low) / (2 * float(special.ndtri((1 + LEVEL) / 2)))


@functools.cache
def _quantile_positions(count: int, probability: float) -> tuple[float, float, float]:
    """Where the estimate and its bounds lie in the sorted sample; NaN if beyond it.

    The number of values below the true quantile is binomial. Inverting its distribution function
    between whole numbers (Hutson's fractional order statistics) avoids over-coverage.
    """
    tail = (1 - LEVEL) / 2

    def lower(share: float) -> float:
        within_sample = (1 - share) ** count <= tail
        return float(special.bdtrik(tail, count, share)) if within_sample else math.nan

    return probability * (count - 1), lower(probability), count - 1 - lower(1 - probability)


def _order_statistic(ordered: Sample, position: float) -> float | None:
    if not 0 <= position <= len(ordered) - 1:
        return None
    below, above = float(ordered[math.floor(position)]), float(ordered[math.ceil(position)])
    value = below + (above - below) * (position % 1)
    return value if math.isfinite(value) else None


def has_heavy_tail(ordered: Sample, least_shape: float = 0.5) -> bool:
    """Whether the largest of the sorted values look drawn from a law with no variance.

    The measure is the generalised Pareto shape of the upper tail, from its L-moments: 0 for an
    exponential tail, 1/2 where the variance ends, and near 1 when one value dwarfs the others.
    """
    size = min(len(ordered) // 3, round(3 * math.sqrt(len(ordered))))
    if size < 10 or ordered[-1] == ordered[-size - 1]:
        return False
    excesses = ordered[-size:] - ordered[-size - 1]
    shape = 2 - excesses.sum() / (excesses @ np.linspace(-1, 1, size))
    standard_error_if_exponential = math.sqrt(4 / (3 * size))
    return bool(shape > min(0.9, max(least_shape, 3.5 * standard_error_if_exponential)))
