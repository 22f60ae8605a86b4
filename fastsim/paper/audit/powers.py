"""Which losses tolerate which tails: Definition 2.4, the "only if" of Theorem 2.5, Remark 2.7."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.optimize import brentq

from fastsim.analysis.plots import curves
from fastsim.analysis.plots.style import GUIDE_COLOUR, series_look
from fastsim.losses import Absolute, Huber, LogCosh, Power, Quantile, Squared
from fastsim.model.noise import StudentT
from fastsim.paper.audit.finding import FAILS, FLAT, HOLDS, Finding, growth, listed, near, positive
from fastsim.paper.audit.lab import Curves, Lab, draw_errors
from fastsim.paper.audit.model import HUBER, SIZES, TAIL_INDEX, design, noise, study
from fastsim.penalties import Ridge
from fastsim.study import Estimator, Noise
from fastsim.theory.exact_side import RidgeSide
from fastsim.theory.fixed_point import Equations, Search, State
from fastsim.theory.loss_side import LossSide

_EXPONENTS = (1.6, 1.8, 2.0)
_TAIL_INDICES = (1.2, 1.35, 1.5, 1.65, 1.8)
_VAST = (10**9, 10**13, 10**17)


def conjugate_domain(lab: Lab) -> Iterator[Finding]:
    """The conjugate's domain is the range of the score, so the score says whether it is bounded."""
    losses = [Squared(), Power(1.5), Huber(1.5), Absolute(), Quantile(0.8), LogCosh()]
    at_least_linear = [loss for loss in losses if loss.value(1e12) / 1e12 > 1e-3]
    unbounded = [loss.name for loss in at_least_linear if loss.score(1e12) > 2 * loss.score(1e6)]
    yield Finding(
        "Definition 2.4",
        "The conjugate's domain is bounded exactly when the loss grows at least linearly.",
        f"{len(at_least_linear)} of {len(losses)} losses grow at least linearly; those among them "
        f"with an unbounded domain are: {', '.join(unbounded) or 'none'}.",
        FAILS if unbounded else HOLDS,
    )


def threshold(lab: Lab) -> Iterator[Finding]:
    """Power losses, simulated to n = 100,000 and followed by the fixed point to n = 1e17."""
    estimators = {f"r = {r:g}": Estimator(Power(r), Ridge(), lam=0.1) for r in _EXPONENTS}
    found = lab.run("powers", study(design(SIZES), noise(), estimators, 24))
    thresholds = [_critical_exponent(alpha) for alpha in _TAIL_INDICES]
    _draw(lab, found, thresholds)
    errors = {r: [_far_error(r, TAIL_INDEX, n) for n in _VAST] for r in (1.6, 1.8)}
    largest = found["r = 1.6"][-1]
    yield Finding(
        "Theorem 2.5",
        "Only a loss with a bounded conjugate domain keeps the error bounded.",
        f"|t|^1.6 with a ridge has error {largest['mean']:.3g} at n = {largest['n']}, against a "
        f"predicted {largest['predicted']:.3g}. At n = {listed(_VAST, '.0e')} the prediction is "
        f"{listed(errors[1.6])}, while that of |t|^1.8 is {listed(errors[1.8])}.",
        positive(errors[1.6][-1] / errors[1.6][-2] - 1, 0.05),
    )
    yield Finding(
        "Remark 2.7",
        "The loss |t|^r keeps the error bounded exactly when r is at most the tail index alpha.",
        f"For alpha = {listed(_TAIL_INDICES)} the predicted error starts to diverge at "
        f"r = {listed(thresholds, '.3f')}; 1 + alpha/2 is "
        f"{listed((1 + alpha / 2 for alpha in _TAIL_INDICES), '.3f')}.",
        near(np.subtract(thresholds, _TAIL_INDICES), 0, 0.02),
    )


def no_moments(lab: Lab) -> Iterator[Finding]:
    """Huber under unclipped noise that has no mean."""
    indices: Any = [0.5, 1.0]
    unclipped = Noise(StudentT(indices))
    rows = lab.run("no_moments", study(design(SIZES[1:]), unclipped, {"Huber": HUBER}, 24))["Huber"]
    by_index = [[row for row in rows if row["df"] == index] for index in indices]
    powers = [growth(curve, "n") for curve in by_index]
    yield Finding(
        "Remark 2.7",
        "Huber needs noise with a finite mean, that is a tail index above 1.",
        f"With unclipped noise of tail index {listed(indices)} its error at n = {SIZES[-1]} is "
        f"{listed(curve[-1]['mean'] for curve in by_index)}, and grows like n to the powers "
        f"{listed(powers, 'z.3f')}.",
        positive(powers, FLAT),
    )


def _far_error(power: float, tail_index: float, n: int) -> float:
    """The fixed point at a size that no design can have: at a given γ, n only sets the clipping."""
    estimator = Estimator(Power(power), Ridge(), lam=0.1)
    cell = study(design(2000), noise(tail_index), {"power": estimator}).plain_cells[0]
    loss_side = LossSide(dataclasses.replace(cell, clip=cell.law.clip_level(n)))
    equations = Equations(loss_side, cell.n, cell.shrinkage)
    search = Search(RidgeSide(cell.covariance, cell.delta))
    return search.solve(equations, State(1.0, 1.0), 1e-9)[1].prediction_error


def _critical_exponent(tail_index: float) -> float:
    """The r at which the error's increments, over equal factors of n, stop shrinking."""

    def acceleration(power: float) -> float:
        earlier, later = np.diff([_far_error(power, tail_index, n) for n in _VAST])
        return math.log(max(later, 1e-12) / max(earlier, 1e-6))

    return float(brentq(acceleration, 1.05, 2, xtol=1e-3))


def _draw(lab: Lab, found: Curves, thresholds: list[float]) -> None:
    sizes = [2 * 10**power for power in range(2, 18)]
    with lab.figure("powers", 3) as (simulated, far, critical):
        draw_errors(simulated, found, "n", r"Loss $|t|^r$ with a ridge, $\alpha = 1.5$")
        for index, name in enumerate(found):
            errors = [_far_error(float(name.split()[-1]), TAIL_INDEX, n) for n in sizes]
            far.loglog(np.array(sizes, dtype=float), errors, color=series_look(index)["color"])
        far.set(xlabel=curves.axis_label("n"), title="The prediction, far beyond simulation")
        alphas = np.array([1.0, 2.0])
        critical.plot(alphas, alphas, "--", color=GUIDE_COLOUR, label=r"claimed: $r = \alpha$")
        critical.plot(alphas, 1 + alphas / 2, ":", color="black", label=r"$r = 1 + \alpha/2$")
        critical.plot(_TAIL_INDICES, thresholds, "k*", markersize=8, label="computed threshold")
        critical.set(xlabel=curves.axis_label("alpha"), ylabel="exponent $r$")
        critical.set(title="Where the error starts to diverge")
