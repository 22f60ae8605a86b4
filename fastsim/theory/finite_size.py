"""How far the mean error over designs of a finite size may lie from the large-n limit.

Two things vary from design to design: the loss's curvature along one direction, which is a mean
over the rows, and an error that rests on few coefficients. They matter where a few large rows carry
the curvature, or where a small change sets off a jump.
"""

import math
from collections.abc import Callable

from fastsim.theory.fixed_point import Equations, Outcome, PenaltySide, Proxy, State, step_at
from fastsim.theory.roots import Root

# Designs this many standard deviations to either side are tried.
_REACH = 2.5
# A coefficient that noise lifts past its threshold has a nearly exponential size, whose square has
# this second moment over its squared mean.
_SQUARE_VARIATION = 6.0


class Shaking:
    """Estimates that bias in the error at the fixed point `state`, from one source at a time.

    Each gives its relative variance times a second difference of the error, which tends to
    overstate it. `solve` finds the fixed point on another side.
    """

    def __init__(
        self,
        equations: Equations,
        side: PenaltySide,
        state: State,
        solve: Callable[[PenaltySide], tuple[State, Outcome]],
    ) -> None:
        self._side, self._solve, self._n = side, solve, equations.n
        self._proxy = equations.proxy(state)[0]
        self._error, _, self._freedom = side(self._proxy)
        self._unevenness = equations.loss_side.scores(*state, equations.imbalance).unevenness

    def allowed(self, share: float) -> float:
        """That share of the error, and the bias of any finite design."""
        return self._error * (share + ordinary_bias(self._n - self._freedom))

    def by_curvature(self) -> float:
        """Its variance is (3·unevenness − 1)/n, of which the fixed point holds unevenness/n."""
        return self._bias(_with_curvature, min((2 * self._unevenness - 1) / self._n, 1))

    def by_error(self) -> float:
        """It varies as a χ² does, or less where most of it is the penalty's own bias."""
        terms = max(self._freedom, 2, self._error / (2 * self._proxy.noise**2))
        return self._bias(_with_error, 2 / terms)

    def _bias(self, changed: Callable[[PenaltySide, float], PenaltySide], variance: float) -> float:
        factor = math.exp(_REACH * math.sqrt(math.log1p(max(variance, 1e-3))))
        below, above = (
            (self._solve(changed(self._side, each))[1].prediction_error - self._error) / (each - 1)
            for each in (1 / factor, factor)
        )
        return variance * (above - below) / (factor - 1 / factor)


def sparse_shortfall(equations: Equations, step: float, outcome: Outcome, floor: float) -> float:
    """The share of a sparse fit's predicted error that the mean lacks, where few coefficients move.

    If the loss curves only once the error has grown, any that move go about equally far. The error
    then follows a low power of their random pull, which is taken to have a gamma law.
    """
    error, _, freedom = outcome
    if error <= floor:
        return 0.0

    def noise_at(spread: float) -> float:
        root = step_at(equations, lambda _: outcome, spread, Root(math.log(step)), 1e-3)
        return equations.proxy(State(spread, math.exp(root.position)))[0].noise

    moved, spread, stretch = 1 - floor / error, math.sqrt(error), 1.2
    feedback = moved * math.log(noise_at(spread) / noise_at(stretch * spread), stretch)
    power, shape = 1 / (1 + max(feedback, 0.0)), freedom / _SQUARE_VARIATION / moved**2 + 1e-300
    if shape > 1000:
        return 0.0
    return 1 - math.exp(math.lgamma(shape + power) - math.lgamma(shape)) / shape**power


def ordinary_bias(slack: float) -> float:
    """The relative bias that any design may give a fit with so many residual degrees of freedom."""
    return 4 / max(slack, 1)


def _with_curvature(side: PenaltySide, factor: float) -> PenaltySide:
    return lambda at: side(Proxy(at.noise / math.sqrt(factor), at.l1 / factor, at.l2 / factor))


def _with_error(side: PenaltySide, factor: float) -> PenaltySide:
    def scaled(proxy: Proxy) -> Outcome:
        outcome = side(proxy)
        return outcome._replace(prediction_error=factor * outcome.prediction_error)

    return scaled
